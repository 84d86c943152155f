"""Networks that score every frame, and average over time."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn

from ...registry import Between, Network, Parts, Rate, Recipe, Shape
from ...registry.nn import Batch, Dropout, Lstm, PreNorm, ReluDropout, in_float32

Width = Annotated[int, Between(1, 4096)]
CITATION = "Popov et al. 2024"


class FrameMlp(nn.Module):
    def __init__(self, rois: int, width: int, dropout: float) -> None:
        super().__init__()
        self.frame = nn.Sequential(nn.Linear(rois, width), PreNorm(width), ReluDropout(dropout))
        self.out = nn.Linear(width, 1)

    def forward(self, batch: Batch) -> Tensor:
        # The last layer is linear, so this is the mean of the frames' logits.
        features = batch.mean_over_time(self.frame(batch.series))
        with in_float32(features):
            return self.out(features).squeeze(1)


class TwoWayLstm(nn.Module):
    def __init__(self, rois: int, width: int, dropout: float) -> None:
        super().__init__()
        self.onward, self.back = Lstm(rois, width), Lstm(rois, width)
        self.drop, self.out = Dropout(dropout), nn.Linear(2 * width, 1)

    def forward(self, batch: Batch) -> Tensor:
        # Each series is reversed within its own length, so both ways meet the padding last.
        present = batch.present
        mirror = (present.sum(1, keepdim=True) - present.cumsum(1))[..., None]
        backwards = batch.series.gather(1, mirror.expand_as(batch.series))
        outputs = self.onward(batch.series), self.back(backwards)
        features = torch.cat([batch.mean_over_time(one) for one in outputs], 1)
        with in_float32(features):
            return self.out(self.drop(features)).squeeze(1)


@dataclass(frozen=True, kw_only=True)
class MeanMlp(Network):
    """A two-layer perceptron on each frame, with the logits averaged over time."""

    width: Width = 160
    dropout: Rate = 0.49

    version = 1
    recipe = Recipe(
        optimizer="adam", lr=5e-3, weight_decay=0, batch_size=64, epochs=200, patience=30, crop=None
    )
    reads = "series"
    least_chunk = 32
    citation = CITATION
    decided = ("The learning rate is constant, and there is no weight decay.",)

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        return FrameMlp(shape.rois, self.width, self.dropout)


@dataclass(frozen=True, kw_only=True)
class MeanLstm(Network):
    """One bidirectional LSTM layer, with its outputs averaged over time."""

    width: Width = 210  # each way
    dropout: Rate = 0.5

    version = 1
    recipe = Recipe(optimizer="adam", lr=4e-5, weight_decay=0, crop=None)
    reads = "series"
    least_chunk = 16
    citation = CITATION
    decided = (
        "Dropout is on the averaged outputs, and there is no weight decay.",
        "The batch size, epochs and patience are this project's defaults.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        return TwoWayLstm(shape.rois, self.width, self.dropout)
