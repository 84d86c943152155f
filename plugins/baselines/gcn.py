"""NeuroGraph's residual graph network. With so few nodes, the adjacency is a dense matrix."""

import torch
from torch import Tensor, nn

from ...registry import Network, Parts, Recipe, Shape
from ...registry.nn import Batch
from ._dense import Classifier

WIDTH, LAYERS, KEPT, DROPOUT = 64, 2, 0.05, 0.5


def adjacency(correlations: Tensor, edges: Tensor) -> Tensor:
    """D^-½ (A + I) D^-½, where A has the strongest of each subject's positive `edges`."""
    wanted = ((edges > 0).sum(1, keepdim=True) * KEPT).ceil().long().clamp(min=1)
    strongest = edges.topk(int(KEPT * edges.shape[1]) + 1).values
    least = strongest.gather(1, wanted - 1).clamp(min=1e-6)[..., None]
    linked = (correlations >= least).to(correlations.dtype)  # as the diagonal always is
    scale = linked.sum(2).clamp(min=1).rsqrt()
    return linked * scale[:, :, None] * scale[:, None]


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
        neighbours, pooled = adjacency(nodes.detach(), edges.detach()), [edges]
        for convolution in self.convolutions:
            nodes = (neighbours @ convolution(nodes)).tanh()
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
