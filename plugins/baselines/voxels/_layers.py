"""The 3-D convolutions that the voxel models are made of."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from einops import rearrange
from torch import Tensor, nn

from ....registry import Network, Parts, Shape
from .._dense import Classifier

CHANNELS, DROPOUT = (16, 32, 32), 0.3


@dataclass(frozen=True)
class Built(Network):
    """A network of one module, whose sizes its estimator knows."""

    make: Callable[[Shape], nn.Module]

    replayable = False  # which would hold a second step's memory, to save little

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        return self.make(shape)


class Cnn3d(nn.Module):
    """From (subject, channel, voxel) to a logit, by convolutions that each halve the grid."""

    def __init__(self, channels: int, grid: tuple[int, ...]) -> None:
        super().__init__()
        self.grid, self.layers = grid, nn.Sequential()
        for given, made in zip((channels, *CHANNELS), CHANNELS, strict=False):
            self.layers.extend([nn.Conv3d(given, made, 3, 2, 1), nn.GroupNorm(1, made), nn.ReLU()])
            grid = tuple(-(-size // 2) for size in grid)
        self.classifier = Classifier([CHANNELS[-1] * math.prod(grid), 64], nn.ReLU, DROPOUT)

    def features(self, maps: Tensor) -> Tensor:
        volumes = maps.unflatten(2, self.grid).contiguous(memory_format=torch.channels_last_3d)
        return self.layers(volumes).flatten(1)

    def forward(self, maps: Tensor) -> Tensor:
        return self.classifier(self.features(maps))


class ClipScores(nn.Module):
    """From (subject, frame, voxel) to a logit for each clip. A clip's frames are its channels."""

    def __init__(self, frames: int, grid: tuple[int, ...]) -> None:
        super().__init__()
        self.frames, self.cnn = frames, Cnn3d(frames, grid)

    def forward(self, series: Tensor) -> Tensor:
        clips = rearrange(series.unfold(1, self.frames, self.frames), "s clip v f -> (s clip) f v")
        # With a row for each subject, dropout draws from their keys, and chunks run side by side.
        return self.cnn.classifier.each(self.cnn.features(clips).unflatten(0, (len(series), -1)))
