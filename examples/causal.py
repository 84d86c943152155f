from dataclasses import dataclass

from boldbench.registry import register
from boldbench.registry.nn import Mask


@register("masks", "causal")
@dataclass(frozen=True)
class Causal(Mask):
    """Each frame attends to the past, and to `ahead` frames of the future."""

    ahead: int = 0

    def keep(self, pairs):
        return pairs.key <= pairs.query + self.ahead
