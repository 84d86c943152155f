"""The attention layer, and how masks find their place in a network."""

import copy
from collections.abc import Mapping

from einops import rearrange
from torch import Tensor, nn

from ..errors import BenchError
from ..protocols import Axis
from .dispatch import compute
from .draws import Draws
from .masks import Mask
from .operations import Attend


class Maskable(nn.Module):
    """A layer in which the tokens of one axis attend to each other. With no axis it takes none."""

    def __init__(self, axis: Axis | None) -> None:
        super().__init__()
        self.axis = axis
        self.masks: tuple[Mask, ...] = ()

    def draws(self, tokens: Tensor) -> Draws | None:
        # Taken with or without masks, so that adding one moves no later layer's dropout.
        return Draws.take(tokens) if self.training else None


class Attention(Maskable):
    def __init__(self, width: int, heads: int, axis: Axis | None = None) -> None:
        super().__init__(axis)
        if width % heads:
            raise BenchError(f"{heads} heads do not divide a width of {width}.")
        self.heads = heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(
        self, tokens: Tensor, memory: Tensor | None = None, present: Tensor | None = None
    ) -> Tensor:
        """Keys and values come from `memory`, if given. `present` is False for padded keys."""
        source = tokens if memory is None else memory
        query, key, value = (
            rearrange(t, "subject token (head d) -> subject head token d", head=self.heads)
            for t in (self.query(tokens), self.key(source), self.value(source))
        )
        mixed = compute(Attend(query, key, value, self.masks, present, self.draws(tokens)))
        return self.out(rearrange(mixed, "subject head token d -> subject token (head d)"))


def place_masks(network: nn.Module, masks: Mapping[str, Mask], owner: str, seed: int = 0) -> None:
    """Give each mask to its layers, counted in the order that the network declares them."""
    for name, mask in masks.items():
        layers = [m for m in network.modules() if isinstance(m, Maskable) and m.axis == mask.axis]
        chosen = layers if mask.layer == "all" else layers[mask.layer - 1 : mask.layer]
        if not chosen:
            has = f"only {len(layers)}" if layers else "none"
            raise BenchError(
                f"{name} needs self-attention layer {mask.layer} on the {mask.axis} axis, "
                f"and {owner} has {has}."
            )
        for layer in chosen:
            own = copy.copy(mask)
            object.__setattr__(own, "seed", (seed + layers.index(layer)) % 2**32)
            layer.masks += (own,)
