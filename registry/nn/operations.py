"""The operations that a kernel may speed up. Each holds its inputs, and defines its own result."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from .draws import Draws
from .masks import Mask, Pairs


@dataclass(frozen=True)
class Attend:
    """softmax(q·k / √d) v over the keys that are kept. A query that keeps none gives zeros."""

    query: Tensor  # each (subject, head, token, dimension)
    key: Tensor
    value: Tensor
    masks: tuple[Mask, ...] = ()
    present: Tensor | None = None  # (subject, key), False where a key is padding
    draws: Draws | None = None  # None in evaluation

    @property
    def name(self) -> str:
        """`dense`; a lone mask's own operation, such as `local` or `rank`; or else `masked`."""
        if not self.masks:
            return "dense"
        return (len(self.masks) == 1 and self.masks[0].operation) or "masked"

    @property
    def uniform(self) -> bool:
        """Whether the three inputs agree in type, subjects, heads and dimension."""
        subjects, heads, _, size = self.query.shape
        shaped = self.key.shape == self.value.shape == (subjects, heads, self.key.shape[2], size)
        return shaped and self.query.dtype == self.key.dtype == self.value.dtype

    @property
    def pairs(self) -> Pairs:
        subjects, heads, queries, _ = self.query.shape
        shape = (subjects, heads, queries, self.key.shape[2])
        return Pairs(shape, self.query.device, self.scores, self.present, self.draws)

    def scores(self) -> Tensor:
        exact = torch.promote_types(self.query.dtype, torch.float32)
        with torch.autocast(self.query.device.type, enabled=False):
            return self.query.to(exact) @ self.key.to(exact).mT * self.query.shape[-1] ** -0.5

    def weights(self) -> Tensor:
        scores = self.scores()
        if (keep := self.pairs.kept_by(self.masks)) is not None:
            scores = scores.masked_fill(~keep, -math.inf)
        empty = scores.isneginf().all(-1, keepdim=True)
        return scores.masked_fill(empty, 0).softmax(-1).masked_fill(empty, 0)

    def reference(self) -> Tensor:
        return self.weights().to(self.value.dtype) @ self.value


@dataclass(frozen=True)
class AttendAdditively:
    """Σ sigmoid(weight · tanh(query + key) + bias) value, over kept keys. There is no softmax."""

    name: ClassVar[str] = "additive"
    query: Tensor  # each (subject, token, unit), already projected
    key: Tensor
    value: Tensor  # (subject, token, feature)
    weight: Tensor  # (unit,)
    bias: Tensor  # a scalar
    masks: tuple[Mask, ...] = ()
    present: Tensor | None = None
    draws: Draws | None = None

    @property
    def uniform(self) -> bool:
        """Whether queries, keys and weight agree in subjects and units, with no broadcasting."""
        expected = (len(self.query), *self.weight.shape)
        return self.query.shape[::2] == self.key.shape[::2] == expected

    def products(self) -> Tensor:
        """weight · tanh(query + key), as (subject, query, key)."""
        exact = torch.promote_types(self.query.dtype, torch.float32)
        hidden = (self.query.to(exact)[:, :, None] + self.key.to(exact)[:, None]).tanh()
        return (hidden * self.weight).sum(-1)

    def kept(self, products: Callable[[], Tensor]) -> Tensor | None:
        """What the masks keep of (subject, query, key). Only one that ranks calls `products`."""
        shape = (len(self.query), 1, self.query.shape[1], self.key.shape[1])
        pairs = Pairs(
            shape, self.query.device, lambda: (products() + self.bias)[:, None],
            self.present, self.draws,
        )  # fmt: skip
        keep = pairs.kept_by(self.masks)
        return None if keep is None else keep[:, 0]

    def gates(self, products: Tensor) -> Tensor:
        scores, keep = products + self.bias, self.kept(products.detach)
        return (scores if keep is None else scores.masked_fill(~keep, -math.inf)).sigmoid()

    def mix(self, products: Tensor) -> Tensor:
        return self.gates(products).to(self.value.dtype) @ self.value

    def reference(self) -> Tensor:
        return self.mix(self.products())


@dataclass(frozen=True)
class AddDropout:
    """A residual connection: the stream, plus a sub-layer's output after dropout."""

    name: ClassVar[str] = "residual"
    stream: Tensor
    update: Tensor
    rate: float
    draws: Draws

    def reference(self) -> Tensor:
        dropped = self.draws.dropped(self.update.shape, self.rate)
        return self.stream.add(self.update.masked_fill(dropped, 0), alpha=1 / (1 - self.rate))


@dataclass(frozen=True)
class Normalize:
    """Layer normalisation over the last dimension, for a matrix product to read next."""

    name: ClassVar[str] = "norm"
    input: Tensor
    weight: Tensor
    bias: Tensor
    eps: float

    def reference(self) -> Tensor:
        normed = F.layer_norm(self.input, self.weight.shape, self.weight, self.bias, self.eps)
        return normed.to(product_dtype(self.input))


@dataclass(frozen=True)
class LinearGelu:
    """A linear layer, then the exact GELU."""

    name: ClassVar[str] = "gelu"
    input: Tensor
    weight: Tensor
    bias: Tensor

    def reference(self) -> Tensor:
        return F.gelu(F.linear(self.input, self.weight, self.bias))


@dataclass(frozen=True)
class ConvolveGelu:
    """A convolution over time that keeps the length, GELU, then the mean of each `pool` frames."""

    name: ClassVar[str] = "convolution"
    input: Tensor  # (series, frame, channel)
    weight: Tensor  # (out, in, tap)
    bias: Tensor
    pool: int

    def reference(self) -> Tensor:
        active = F.gelu(F.conv1d(self.input.mT, self.weight, self.bias, padding="same"))
        return F.avg_pool1d(active, self.pool).mT


def product_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which a matrix product would read `tensor`, given autocast."""
    device = tensor.device.type
    cast = torch.is_autocast_enabled(device) and tensor.dtype != torch.float64
    return torch.get_autocast_dtype(device) if cast else tensor.dtype
