"""Spatiotemporal co-attention: the transformer paper's equations 4 and 5."""

from dataclasses import dataclass
from typing import Annotated

from torch import Tensor, nn

from ...registry import Axis, Between
from ...registry.nn import Block


class CoAttentionBlocks(nn.Module):
    def __init__(self, own: Block, joint: Block) -> None:
        super().__init__()
        self.own, self.joint = own, joint

    def forward(self, tokens: Tensor, memory: Tensor) -> Tensor:
        return self.joint(self.own(tokens), memory)


@dataclass(frozen=True)
class CoAttention:
    """A self-attention block, then a block whose keys and values are the encoder's output."""

    heads: Annotated[int, Between(1, 64)] = 8

    version = 1

    def build(self, axis: Axis, width: int, hidden: int, dropout: float) -> nn.Module:
        return CoAttentionBlocks(
            own=Block(width, self.heads, hidden, dropout, axis),
            joint=Block(width, self.heads, hidden, dropout),
        )
