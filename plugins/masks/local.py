"""Local temporal attention: the transformer paper's equations 6 to 9."""

from dataclasses import dataclass
from typing import Annotated

from torch import Tensor

from ...registry import Between
from ...registry.nn import Mask, Pairs


@dataclass(frozen=True)
class Local(Mask):
    """Each query keeps the keys within `window` positions on either side."""

    window: Annotated[int, Between(0, 100_000)] = 20

    version = 1
    operation = "local"
    decided = ("The window is the one-sided l of the paper's equation, whose i+1 we read as i+l.",)

    def keep(self, pairs: Pairs) -> Tensor:
        return (pairs.query - pairs.key).abs() <= self.window
