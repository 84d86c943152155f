"""Small layers whose arithmetic goes through kernel dispatch."""

import typing

import torch
from torch import Tensor, nn

from .dispatch import compute
from .draws import Draws
from .operations import (
    AddDropout,
    BatchNormPrelu,
    ConvolveGelu,
    LinearGelu,
    Normalize,
    RectifyDropout,
    Recur,
    rectified,
)


class PreNorm(nn.LayerNorm):
    """Layer normalisation before a linear layer. Under autocast it returns the narrow type."""

    def forward(self, input: Tensor) -> Tensor:
        return compute(Normalize(input, self.weight, self.bias, self.eps))


class GeluLinear(nn.Linear):
    """A linear layer, then GELU."""

    def forward(self, input: Tensor) -> Tensor:
        return compute(LinearGelu(input, self.weight, self.bias))


class GeluConv(nn.Conv1d):
    """Convolution, GELU and average pooling of (series, frame, channel). `pool=None` pools all."""

    def __init__(self, channels_in: int, channels_out: int, taps: int, pool: int | None) -> None:
        super().__init__(channels_in, channels_out, taps, padding="same")
        self.pool = pool

    def forward(self, input: Tensor) -> Tensor:
        assert self.bias is not None
        return compute(ConvolveGelu(input, self.weight, self.bias, self.pool or input.shape[1]))


class NormPrelu(nn.Sequential):
    """Batch normalisation of (row, channel), then PReLU."""

    def __init__(self, channels: int) -> None:
        super().__init__(nn.BatchNorm1d(channels), nn.PReLU())

    def forward(self, input: Tensor) -> Tensor:
        norm, prelu = typing.cast(tuple[typing.Any, ...], self)
        state = norm.running_mean, norm.running_var, self.training
        return compute(BatchNormPrelu(input, norm.weight, norm.bias, prelu.weight, *state))


class Residual(nn.Module):
    """Adds a sub-layer's output, after dropout, to the stream."""

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout

    def forward(self, stream: Tensor, update: Tensor) -> Tensor:
        if not (self.training and self.dropout):
            return stream + update
        return compute(AddDropout(stream, update, self.dropout, Draws.take(update)))


class Dropout(nn.Module):
    """Dropout by hashed draws. Torch's own would make a batch's chunks run one after another."""

    slope, shift = 1.0, 0.0

    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.dropout):
            return rectified(input, self.slope, self.shift)
        draws = Draws.take(input)
        return compute(RectifyDropout(input, self.slope, self.shift, self.dropout, draws))


class ReluDropout(Dropout):
    """ReLU, then dropout. `slope` is for values below zero, and `shift` is added to all."""

    def __init__(self, dropout: float, slope: float = 0.0, shift: float = 0.0) -> None:
        super().__init__(dropout)
        self.slope, self.shift = slope, shift


class Lstm(nn.LSTM):
    """One LSTM layer over (subject, frame, feature). It returns only its outputs."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__(features, width, batch_first=True)

    def forward(self, input: Tensor) -> Tensor:  # type: ignore[override]
        return compute(Recur(input, *self.parameters()))


def in_float32(like: Tensor) -> torch.autocast:
    """For last layers: they cost nothing, and subjects differ by less than bfloat16 can tell."""
    return torch.autocast(like.device.type, enabled=False)
