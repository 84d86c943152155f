"""Additive attention: the SC-CNN paper's equations 1 to 3."""

from dataclasses import dataclass
from typing import Annotated

from torch import Tensor, nn

from ...registry import Axis, Between
from ...registry.nn import AttendAdditively, Maskable, compute


class Gates(Maskable):
    def __init__(self, axis: Axis, width: int, units: int) -> None:
        super().__init__(axis)
        self.query, self.key = nn.Linear(width, units), nn.Linear(width, units, bias=False)
        self.gate = nn.Linear(units, 1)

    def forward(self, tokens: Tensor, memory: Tensor | None) -> Tensor:
        projected = self.query(tokens), self.key(tokens)
        gate = self.gate.weight[0], self.gate.bias[0]
        return compute(
            AttendAdditively(*projected, tokens, *gate, self.masks, draws=self.draws(tokens))
        )


@dataclass(frozen=True)
class Additive:
    """Each token becomes a sum of all tokens, each behind a sigmoid gate. There is no softmax."""

    units: Annotated[int, Between(1, 1024)] = 32

    version = 1
    reads_encoder = False
    decided = (
        "The paper gives no number of hidden units for the gates. Its re-implementations have 64.",
        "A mask selects before the sigmoid, and a dropped gate is 0.",
    )

    def build(self, axis: Axis, width: int, hidden: int, dropout: float) -> nn.Module:
        return Gates(axis, width, self.units)
