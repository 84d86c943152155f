"""The Brain Network Transformer: attention over correlation rows, then a clustering readout."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import Network, Parts, Recipe, Shape
from ...registry.nn import Attention, Batch, Residual
from ._dense import Classifier

HEADS, HIDDEN, CLUSTERS, DROPOUT = 4, 1024, 100, 0.1


class PostNormBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = Attention(width, HEADS, "roi")
        self.feed_forward = nn.Sequential(
            nn.Linear(width, HIDDEN), nn.ReLU(inplace=True), nn.Linear(HIDDEN, width)
        )
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.add = Residual(DROPOUT)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = self.attention_norm(self.add(tokens, self.attention(tokens)))
        return self.feed_forward_norm(self.add(tokens, self.feed_forward(tokens)))


class ClusteredRows(nn.Module):
    """The rows of the correlation matrix go through `blocks`, and are pooled into clusters."""

    centres: Tensor

    def __init__(
        self, blocks: nn.Module, rois: int, clusters: int, padding: int = 0, squared: bool = False
    ) -> None:
        super().__init__()
        self.blocks, self.padding, width = blocks, padding, rois + padding
        self.squared, clusters = squared, min(clusters, width)
        self.register_buffer("centres", nn.init.orthogonal_(torch.empty(width, clusters)))
        self.reduce = nn.Sequential(nn.Linear(width, 8), nn.LeakyReLU())
        self.classifier = Classifier([8 * clusters, 256, 32], nn.LeakyReLU)

    def forward(self, batch: Batch) -> Tensor:
        tokens = self.blocks(F.pad(batch.connectivity, (0, self.padding)))
        projections = tokens @ self.centres
        assignment = (projections.square() if self.squared else projections).softmax(2)
        return self.classifier(self.reduce(assignment.mT @ tokens))


class Bnt(Network):
    """A transformer over the rows of the correlation matrix, pooled into orthonormal clusters."""

    version = 1
    recipe = Recipe(optimizer="adam", lr=1e-4, decay_to=0.1, batch_size=16, mixup=1.0, crop=None)
    reads = "connectivity"
    takes = ("masks",)
    least_chunk = 4
    citation = "Kan et al. 2022"
    decided = (
        "Rows are zero-padded to a multiple of the heads. Below 100 ROIs, there are as many "
        "clusters as a row is wide.",
        "Dropout of 0.1 is on each sub-layer's output, and mixup draws its share uniformly.",
        "The epochs and patience are this project's defaults, and the cosine spans the 60 epochs.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        padding = -shape.rois % HEADS
        blocks = nn.Sequential(*(PostNormBlock(shape.rois + padding) for _ in range(2)))
        return ClusteredRows(blocks, shape.rois, CLUSTERS, padding)
