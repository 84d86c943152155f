"""Batch normalisation and PReLU in training, in two passes each way."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....registry.nn import BatchNormPrelu
from . import batch_norm_loops as loops
from .tensors import LANES, CpuKernel, array, in_parallel, readable

BLOCK = 4096  # rows that are summed in float32. The blocks' sums are added in float64.


class FusedBatchNorm(CpuKernel):
    """Batch normalisation and the PReLU after it, in numba."""

    operations = ("batch_norm",)

    def supports(self, call: BatchNormPrelu) -> bool:
        whole = call.input.ndim == 2 and len(call.input) > 1 and len(call.weight) % LANES == 0
        return (
            call.training and whole and len(call.slope) == 1 and readable(call.input, call.weight)
        )

    def run(self, call: BatchNormPrelu) -> Tensor:
        x, count = call.input.contiguous(), len(call.input)
        given, near = array(x), x.detach()[:: -(-count // 256)].float().mean(0)
        sums = _summed(lambda rows, out: loops.moments(given[rows], array(near), out), x) / count
        mean, variance = (near + sums[0]).float(), (sums[1] - sums[0] ** 2).clamp(min=0).float()
        call.mean.lerp_(mean, call.momentum)
        call.variance.lerp_(variance * count / (count - 1), call.momentum)
        inverse = (variance + call.eps).rsqrt()
        return _Normalize.apply(x, call.weight, call.bias, call.slope, mean, inverse)


class _Normalize(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        slope: Tensor,
        mean: Tensor,
        inverse: Tensor,
    ) -> Tensor:
        ctx.save_for_backward(x)
        ctx.settings = array(torch.stack([mean, inverse, weight, bias])), slope.item()
        given, out = array(x), array(result := torch.empty_like(x))
        in_parallel(lambda a, b: loops.forward(given[a:b], *ctx.settings, out[a:b]), len(x))
        return result

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x,), settings = ctx.saved_tensors, ctx.settings
        g, given, out = map(array, (gradient.contiguous(), x, result := torch.empty_like(x)))
        sums = _summed(
            lambda rows, out: loops.parameter_gradients(g[rows], given[rows], *settings, out), x
        ).float()
        means = array(sums / len(x))
        in_parallel(
            lambda a, b: loops.backward(g[a:b], given[a:b], *settings, means, out[a:b]), len(x)
        )
        return result, sums[0], sums[1], sums[2].sum()[None], None, None


def _summed(add: Callable[[slice, Any], None], x: Tensor) -> Tensor:
    """Up to three sums over the rows, which are the same for any number of threads."""
    parts = array(sums := torch.zeros(-(-len(x) // BLOCK), 3, x.shape[1], dtype=torch.float32))

    def work(start: int, stop: int) -> None:
        for block in range(start, stop):
            add(slice(block * BLOCK, (block + 1) * BLOCK), parts[block])

    in_parallel(work, len(parts))
    return sums.sum(0, dtype=torch.float64)
