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
class RectifyDropout:
    """`rectified`, then dropout. The result is in float32 at least."""

    name: ClassVar[str] = "dropout"
    input: Tensor
    slope: float
    shift: float
    rate: float
    draws: Draws

    def as_residual(self) -> AddDropout:
        zeros = torch.zeros_like(self.input, dtype=torch.float32)
        active = rectified(self.input, self.slope, self.shift)
        return AddDropout(zeros, active, self.rate, self.draws)

    def reference(self) -> Tensor:
        return self.as_residual().reference()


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


@dataclass(frozen=True)
class ConvolveLeaky:
    """A convolution over time, the largest of each `pool` frames, then LeakyReLU."""

    name: ClassVar[str] = "leaky_convolution"
    input: Tensor  # (series, frame, channel)
    weight: Tensor  # (out, in, tap)
    bias: Tensor | None
    pool: int
    slope: float  # below zero. 1 is no activation.
    padded: bool  # whether the convolution keeps the length

    def reference(self) -> Tensor:
        # Rows of an image with its channels last are what torch's convolutions are fastest on.
        rows, filters = self.input[:, None].permute(0, 3, 1, 2), self.weight[:, :, None]
        out = F.conv2d(rows, filters, self.bias, padding="same" if self.padded else 0)
        out = F.max_pool2d(out, (1, self.pool)) if self.pool > 1 else out
        return rectified(out, self.slope, 0).squeeze(2).mT


@dataclass(frozen=True)
class BatchNormPrelu:
    """Batch normalisation of (row, channel), then PReLU. Training moves the running statistics."""

    name: ClassVar[str] = "batch_norm"
    input: Tensor
    weight: Tensor
    bias: Tensor
    slope: Tensor  # one, for all channels
    mean: Tensor  # these two are the running statistics
    variance: Tensor
    training: bool
    momentum: float = 0.1
    eps: float = 1e-5

    def reference(self) -> Tensor:
        normed = F.batch_norm(
            self.input, self.mean, self.variance, self.weight, self.bias,
            self.training, self.momentum, self.eps,
        )  # fmt: skip
        return F.prelu(normed, self.slope.to(normed.dtype))


@dataclass(frozen=True)
class FilterEdges:
    """Edge (i, j) is LeakyReLU(rows[i] + columns[j]). A linear layer reads each i's edges."""

    name: ClassVar[str] = "edges"
    rows: Tensor  # each (subject, ROI, channel)
    columns: Tensor
    weight: Tensor  # (out, ROI × channel)
    bias: Tensor
    slope: float

    def reference(self) -> Tensor:
        edges = F.leaky_relu(self.rows[:, :, None] + self.columns[:, None], self.slope)
        return F.linear(edges.flatten(2), self.weight, self.bias)


@dataclass(frozen=True)
class KthLargest:
    """Each row's k-th largest value, with no gradient."""

    name: ClassVar[str] = "largest"
    values: Tensor  # (row, value)
    k: Tensor  # one for each row, from 1
    most: int  # that any k can be, so that no device has to be asked

    def reference(self) -> Tensor:
        return self.values.detach().topk(self.most).values.gather(1, self.k[:, None] - 1)[:, 0]


@dataclass(frozen=True)
class ConvolveGraph:
    """tanh(D^-½ A D^-½ nodes), where A links the pairs whose strength is `least` or more."""

    name: ClassVar[str] = "graph"
    nodes: Tensor  # (subject, node, feature)
    strengths: Tensor  # (subject, node, node)
    least: Tensor  # (subject,)

    def adjacency(self) -> Tensor:
        exact = torch.promote_types(self.nodes.dtype, torch.float32)
        linked = (self.strengths >= self.least[:, None, None]).to(exact)
        scale = linked.sum(2).clamp(min=1).rsqrt()
        return linked * scale[:, :, None] * scale[:, None]

    def reference(self) -> Tensor:
        return (self.adjacency().to(self.nodes.dtype) @ self.nodes).tanh()


@dataclass(frozen=True)
class Recur:
    """One LSTM layer, from a state of zeros. The result is its output at every frame."""

    name: ClassVar[str] = "lstm"
    input: Tensor  # (subject, frame, feature)
    input_weight: Tensor  # these four as in `nn.LSTM`
    hidden_weight: Tensor
    input_bias: Tensor
    hidden_bias: Tensor

    def reference(self) -> Tensor:
        zeros = self.input.new_zeros(1, len(self.input), self.hidden_weight.shape[1])
        weights = [self.input_weight, self.hidden_weight, self.input_bias, self.hidden_bias]
        return torch.lstm(
            self.input, [zeros, zeros], weights, has_biases=True, num_layers=1, dropout=0.0,
            train=torch.is_grad_enabled(), bidirectional=False, batch_first=True,
        )[0]  # fmt: skip


def rectified(input: Tensor, slope: float, shift: float) -> Tensor:
    """LeakyReLU, plus `shift`. A slope of 0 is ReLU, −1 the absolute value, and 1 no change."""
    active = input if slope == 1 else F.leaky_relu(input, slope)
    return active + shift if shift else active


def product_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which a matrix product would read `tensor`, given autocast."""
    device = tensor.device.type
    cast = torch.is_autocast_enabled(device) and tensor.dtype != torch.float64
    return torch.get_autocast_dtype(device) if cast else tensor.dtype
