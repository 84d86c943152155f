"""DeepFMRI: a shared encoder of each ROI's series, and a network that compares each pair."""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor, nn

from ...registry import Network, Parts, Recipe, Shape
from ...registry.nn import Batch, ConvolveLeaky, NormPrelu, compute
from ._dense import Classifier

CHANNELS, NORMED, POOLED = (1, 32, 64, 96, 64, 64), (0, 1, 2), (0, 1, 4)
BINS, FEATURES = 21, 32  # 172 frames, pooled three times, leave 21


class Layer(nn.Module):
    """On a list of (series, frame, channel), one for each length."""

    def __init__(self, index: int) -> None:
        super().__init__()
        size, self.pool = CHANNELS[index + 1], 2 if index in POOLED else 1
        self.conv = nn.Conv2d(CHANNELS[index], size, (1, 3), bias=index not in NORMED)
        self.after = NormPrelu(size) if index in NORMED else None

    def forward(self, groups: list[Tensor]) -> list[Tensor]:
        weight, bias = self.conv.weight[:, :, 0], self.conv.bias
        pool = self.pool if self.after is None else 1
        groups = [compute(ConvolveLeaky(one, weight, bias, pool, 1, True)) for one in groups]
        if self.after is None:
            return groups
        # Over all the batch's frames at once: apart, each length would be a site's statistics.
        frames = [group.flatten(0, 1) for group in groups]
        normed = self.after(torch.cat(frames) if frames[1:] else frames[0])
        parts = normed.split([len(own) for own in frames]) if frames[1:] else [normed]
        return [self.pooled(own.view_as(one)) for own, one in zip(parts, groups, strict=True)]

    def pooled(self, series: Tensor) -> Tensor:
        if self.pool == 1:
            return series
        return F.max_pool2d(series[:, None].permute(0, 3, 1, 2), (1, self.pool)).squeeze(2).mT


class PairSimilarity(nn.Module):
    """From a batch to a logit for each pair of ROIs, in the order of `connectivity.edges`."""

    pairs: Tensor

    def __init__(self, rois: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*map(Layer, range(5)))
        self.dense = nn.Linear(CHANNELS[-1] * BINS, FEATURES)
        # A layer on two joined vectors is the sum of a layer on each, which no pair need repeat.
        self.one, self.other = nn.Linear(FEATURES, 32), nn.Linear(FEATURES, 32, bias=False)
        self.compare = nn.Sequential(nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1))
        self.register_buffer("pairs", torch.tril_indices(rois, rois, -1), persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        pattern = "subject frame roi -> (subject roi) frame 1"
        groups = self.layers([rearrange(piece.series, pattern) for piece in batch.unpadded()])
        rows = (group[:, None].permute(0, 3, 1, 2) for group in groups)
        binned = torch.cat([F.adaptive_avg_pool2d(own, (1, BINS)) for own in rows])
        rois = self.dense(binned.flatten(1)).unflatten(0, (len(batch), -1))
        first, second = self.pairs
        joined = self.one(rois).index_select(1, first) + self.other(rois).index_select(1, second)
        return self.compare(joined).squeeze(2)


class DeepFmri(Network):
    """Learned connectivity between every pair of ROIs, then three dense layers."""

    version = 1
    recipe = Recipe(crop=None)
    reads = "series"
    citation = "Riaz et al. 2020"
    decided = (
        f"The original needs 172 frames. Here the last feature maps are averaged into {BINS} "
        "stretches of time, so any length works. Convolutions keep the length.",
        "The pair network and the classifier use ReLU, and one logit stands for two outputs.",
        "It is trained end to end from random weights, on this project's default recipe.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        pairs = shape.rois * (shape.rois - 1) // 2
        return nn.Sequential(
            PairSimilarity(shape.rois), nn.Sigmoid(), Classifier([pairs, 100, 50, 50], nn.ReLU)
        )
