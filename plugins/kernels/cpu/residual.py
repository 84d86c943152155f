"""Dropout in one pass with the residual addition after it, or with the ReLU before it."""

import functools
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....registry.nn import AddDropout, RectifyDropout
from ....registry.nn.draws import threshold
from . import residual_loops as loops
from .tensors import LANES, CpuKernel, array, in_parallel, readable

WORTH_THREADS = 2**18  # elements. Fewer take less time than waking another thread.


class FusedResidual(CpuKernel):
    """Counter-based dropout, in one pass with a residual addition or a ReLU, in numba."""

    operations = ("residual", "dropout")

    def supports(self, call: AddDropout | RectifyDropout) -> bool:
        if isinstance(call, RectifyDropout):
            return call.input.shape[1:].numel() >= LANES and readable(call.input)
        alike = call.stream.shape == call.update.shape and call.stream.dtype == torch.float32
        wide = call.update.shape[1:].numel() >= LANES
        return alike and wide and readable(call.stream, call.update)

    def run(self, call: AddDropout | RectifyDropout) -> Tensor:
        draws = array(call.draws.keys), threshold(call.rate), 1 / (1 - call.rate)
        if isinstance(call, RectifyDropout):
            return _Rectify.apply(call.input, float(call.slope), float(call.shift), draws)
        return _Residual.apply(call.stream, call.update, draws)


class _Residual(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, stream: Tensor, update: Tensor, draws: tuple[Any, ...]) -> Tensor:
        ctx.draws, ctx.dtype = draws, update.dtype
        return _drop(update, None, stream, 1.0, 0.0, draws, stream.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return gradient, _drop(gradient, None, None, 1.0, 0.0, ctx.draws, ctx.dtype), None


class _Rectify(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, slope: float, shift: float, draws: tuple[Any, ...]) -> Tensor:
        ctx.save_for_backward(x)
        ctx.slope, ctx.draws = slope, draws
        return _drop(x, x, None, slope, shift, draws, torch.float32)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x,) = ctx.saved_tensors
        return _drop(gradient, x, None, ctx.slope, 0.0, ctx.draws, x.dtype), None, None, None


def _drop(
    values: Tensor,
    signs: Tensor | None,
    stream: Tensor | None,
    slope: float,
    shift: float,
    draws: tuple[Any, ...],
    dtype: torch.dtype,
) -> Tensor:
    out = torch.empty(values.shape, dtype=dtype)
    matrices = [None if t is None else _by_subject(t) for t in (values, signs, stream, out)]
    work = functools.partial(loops.drop, *matrices, slope, shift, *draws)
    if out.numel() < WORTH_THREADS:
        work(0, len(out))
    else:
        in_parallel(work, len(out))
    return out


def _by_subject(tensor: Tensor) -> Any:
    return array(tensor.contiguous()).reshape(len(tensor), -1)
