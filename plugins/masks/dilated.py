"""Attention that skips."""

from dataclasses import KW_ONLY, dataclass

from torch import Tensor

from ...registry import Count
from ...registry.nn import Mask, Pairs


@dataclass(frozen=True)
class Dilated(Mask):
    """Each query keeps itself and every `step`-th key, up to `window` of them on either side."""

    step: Count = 2
    _: KW_ONLY
    window: Count | None = None

    version = 1
    surveyed = False

    def keep(self, pairs: Pairs) -> Tensor:
        distance = (pairs.query - pairs.key).abs()
        within = self.window is None or distance <= self.step * self.window
        return (distance % self.step == 0) & within
