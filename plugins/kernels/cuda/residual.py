"""Dropout and the residual addition on CUDA, with the draws that the CPU makes."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....registry.nn import AddDropout, RectifyDropout
from ....registry.nn.draws import threshold
from .launch import TILE, TritonKernel, blocks, launch, readable


class TritonResidual(TritonKernel):
    """Counter-based dropout and the residual addition in one pass, in Triton."""

    operations = ("residual", "dropout")

    def supports(self, call: AddDropout | RectifyDropout) -> bool:
        if isinstance(call, RectifyDropout):
            return readable(call.input)
        alike = call.stream.shape == call.update.shape and call.stream.dtype == torch.float32
        return alike and readable(call.stream, call.update)

    def run(self, call: AddDropout | RectifyDropout) -> Tensor:
        if isinstance(call, RectifyDropout):
            call = call.as_residual()
        return _Residual.apply(call.stream.contiguous(), call.update, call.draws.keys, call.rate)


class _Residual(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, stream: Tensor, update: Tensor, keys: Tensor, rate: float) -> Tensor:
        ctx.rest = update.dtype, keys, rate
        return _drop(update, stream, stream.dtype, keys, rate)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return gradient, _drop(gradient, None, *ctx.rest), None, None


def _drop(
    update: Tensor, stream: Tensor | None, dtype: torch.dtype, keys: Tensor, rate: float
) -> Tensor:
    from . import residual_programs as programs

    out, each = update.new_empty(update.shape, dtype=dtype), update.shape[1:].numel()
    launch(
        programs.drop, len(update) * blocks(each, TILE), update.contiguous(), stream, out, keys,
        each, threshold(rate), 1 / (1 - rate), TILE=TILE,
    )  # fmt: skip
    return out
