"""The SC-CNN paper's fully connected comparison."""

from torch import Tensor, nn

from ...registry import Axis
from ...registry.nn import GeluLinear


class EachToken(GeluLinear):
    def forward(self, tokens: Tensor, memory: Tensor | None) -> Tensor:  # type: ignore[override]
        return super().forward(tokens)


class Dense:
    """One fully connected layer."""

    version = 1
    reads_encoder = False
    decided = ("The layer is shared by all tokens, keeps their width, and ends in a GELU.",)

    def build(self, axis: Axis, width: int, hidden: int, dropout: float) -> nn.Module:
        return EachToken(width, width)
