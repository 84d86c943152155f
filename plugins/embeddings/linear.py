"""The transformer's default embedding."""

from torch import nn

from ...registry import Axis
from ...registry.nn import initialize


class Linear:
    """One linear layer from a token's values."""

    version = 1
    axes: tuple[Axis, ...] = ("time", "roi")

    def build(self, features: int, width: int) -> nn.Module:
        layer = nn.Linear(features, width)
        initialize(layer, width)
        return layer
