"""The Brain Quadratic Network: products of entries in place of attention or message passing."""

import torch.nn.functional as F
from torch import Tensor, nn

from ...registry import Network, Parts, Recipe, Shape
from ...registry.nn import Dropout
from .bnt import ClusteredRows

LAYERS, CLUSTERS, DROPOUT = 3, 4, 0.1


class QuadraticLayers(nn.Module):
    def __init__(self, rois: int) -> None:
        super().__init__()
        self.gates = nn.ModuleList(nn.Linear(rois, rois) for _ in range(LAYERS))
        self.squares = nn.ModuleList(nn.Linear(rois, rois) for _ in range(LAYERS))
        self.drop = Dropout(DROPOUT)

    def forward(self, correlations: Tensor) -> Tensor:
        rows = correlations
        for gate, square in zip(self.gates, self.squares, strict=True):
            rows = self.drop(F.leaky_relu(rows * gate(correlations) + square(rows * rows)))
        return rows


class Bqn(Network):
    """Three quadratic layers on the correlation matrix, then BNT's readout with four clusters."""

    version = 1
    recipe = Recipe(
        optimizer="adam", lr=1e-4, batch_size=16, mixup=1.0, epochs=200, patience=20, crop=None
    )
    reads = "connectivity"
    citation = "The Brain Quadratic Network, ICML 2025"
    decided = (
        "Mixup draws its share uniformly, and training stops after 20 epochs without a better "
        "validation loss.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        return ClusteredRows(QuadraticLayers(shape.rois), shape.rois, CLUSTERS)
