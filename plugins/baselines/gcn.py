"""NeuroGraph's residual graph network."""

import torch
from torch import Tensor, nn

from ...registry import Network, Parts, Recipe, Shape
from ...registry.nn import Batch, ConvolveGraph, KthLargest, compute
from ._dense import Classifier

WIDTH, LAYERS, KEPT, DROPOUT = 64, 2, 0.05, 0.5


def weakest_link(edges: Tensor) -> Tensor:
    """The least correlation among the strongest of each subject's positive `edges`."""
    wanted = ((edges > 0).sum(1) * KEPT).ceil().long().clamp(min=1)
    return compute(KthLargest(edges, wanted, int(KEPT * edges.shape[1]) + 1)).clamp(min=1e-6)


class ResidualGraph(nn.Module):
    below: Tensor

    def __init__(self, rois: int) -> None:
        super().__init__()
        rows, columns = torch.tril_indices(rois, rois, -1)
        self.register_buffer("below", rows * rois + columns, persistent=False)
        sizes = [rois] + [WIDTH] * (LAYERS - 1)
        self.convolutions = nn.ModuleList(nn.Linear(size, WIDTH) for size in sizes)
        self.norm = nn.BatchNorm1d(features := len(rows) + LAYERS * WIDTH)
        self.classifier = Classifier([features, WIDTH, WIDTH // 2, WIDTH // 2], nn.ReLU, DROPOUT)

    def forward(self, batch: Batch) -> Tensor:
        nodes = batch.connectivity
        edges = nodes.flatten(1).index_select(1, self.below)
        least, pooled = weakest_link(edges), [edges]
        for convolution in self.convolutions:  # the diagonal of ones links each node to itself
            nodes = compute(ConvolveGraph(convolution(nodes), batch.connectivity, least))
            pooled.append(nodes.mean(1, dtype=edges.dtype))
        return self.classifier(self.norm(torch.cat(pooled, 1)))


class Gcn(Network):
    """Two graph convolutions over the strongest correlations, joined with all the correlations."""

    version = 1
    recipe = Recipe(optimizer="adam", lr=1e-4, batch_size=16, epochs=100, patience=20, crop=None)
    reads = "connectivity"
    citation = "NeuroGraph's residual network, as Han et al. 2025 ran it"
    decided = (
        "The dense layers have 64, 32, 32 and 1 units, and the pooled nodes are batch-normalised "
        "with the correlations. A convolution's bias is added before the neighbours are mixed.",
        "The rate is 1e-4, and training stops after 20 epochs without a better validation loss.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        return ResidualGraph(shape.rois)
