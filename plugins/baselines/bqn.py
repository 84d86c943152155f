"""The Brain Quadratic Network: products of entries in place of attention or message passing."""

from typing import ClassVar

from torch import Tensor, nn

from ...registry import Network, Parts, Recipe, Shape
from ...registry.nn import ReluDropout
from .._development import DEVELOPMENT
from .bnt import ClusteredRows

LAYERS, CLUSTERS, DROPOUT, BOTTLENECK = 3, 4, 0.1, 32


class QuadraticLayers(nn.Module):
    def __init__(self, rois: int) -> None:
        super().__init__()
        self.gates = nn.ModuleList(nn.Linear(rois, rois) for _ in range(LAYERS))
        self.squares = nn.ModuleList(nn.Linear(rois, rois) for _ in range(LAYERS))
        self.activate = ReluDropout(DROPOUT, slope=0.01)

    def forward(self, correlations: Tensor) -> Tensor:
        rows = correlations
        for gate, square in zip(self.gates, self.squares, strict=True):
            rows = self.activate(rows * gate(correlations) + square(rows * rows))
        return rows


def encoder(rois: int) -> nn.Module:
    """The readout's own. No other layer can give each edge a weight of its own."""
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(rois * rois, BOTTLENECK),
        nn.LeakyReLU(),
        nn.Linear(BOTTLENECK, BOTTLENECK),
        nn.LeakyReLU(),
        nn.Linear(BOTTLENECK, rois * rois),
        nn.Unflatten(1, (rois, rois)),
    )


class Bqn(Network):
    """Three quadratic layers on the correlation matrix, then BNT's readout with four clusters."""

    version = 1
    recipe = Recipe(lr=1e-4, batch_size=16, mixup=1.0, epochs=200, patience=20, crop=None)
    developed_on: ClassVar = DEVELOPMENT
    reads = "connectivity"
    interacts = True  # only so that its large layers are read once for a batch, not for each chunk
    citation = "The Brain Quadratic Network, ICML 2025"
    decided = (
        "As in the authors' code, the readout first passes all rows through a bottleneck of "
        f"{BOTTLENECK} units, and assigns them to clusters by their squared projections.",
        "A departure: weight decay is decoupled, as in AdamW. Added to the gradient, it swamps the "
        "first layers' small gradients, and the output stays constant.",
        "Mixup draws its share uniformly, and training stops after 20 epochs without a better "
        "validation loss.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        layers = nn.Sequential(QuadraticLayers(shape.rois), encoder(shape.rois))
        return ClusteredRows(layers, shape.rois, CLUSTERS, squared=True)
