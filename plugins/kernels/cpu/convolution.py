"""Convolution, activation and pooling, as matrix products between two passes in numba."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....registry.nn import ConvolveGelu, ConvolveLeaky, product_dtype
from ....registry.nn.workers import even_slices, workers
from . import convolution_loops as loops
from .tensors import LANES, CpuKernel, array, readable

BLOCK = 512  # tiles to a matrix product, so that its planes stay in the cache


class After(NamedTuple):
    """What follows the products."""

    pool: int
    skip: int = 0  # frames at either end, where the convolution is not padded
    slope: float | None = None  # of a LeakyReLU after max-pooling. None is GELU, then the mean.

    def frames(self, given: int) -> int:
        return (given - 2 * self.skip) // self.pool


class FusedConvolution(CpuKernel):
    """Three-tap convolutions by Winograd's F(3,3), fused with their activation and pooling."""

    operations = ("convolution", "leaky_convolution")

    def supports(self, call: ConvolveGelu | ConvolveLeaky) -> bool:
        (channels_out, channels_in, taps), after = call.weight.shape, _after(call)
        whole = channels_in % LANES == 0 or (channels_in == 1 and not call.input.requires_grad)
        shaped = taps == 3 and channels_out % LANES == 0 and after.frames(call.input.shape[1]) > 0
        pooled = after.slope is None or after.pool <= 2
        narrow = product_dtype(call.input) != torch.float16
        return whole and shaped and pooled and narrow and readable(call.input, call.weight)

    def run(self, call: ConvolveGelu | ConvolveLeaky) -> Tensor:
        dtype, weight, after = product_dtype(call.input), call.weight.float(), _after(call)
        bias = weight.new_zeros(len(weight)) if call.bias is None else call.bias.float()
        with torch.autocast("cpu", enabled=False):
            if weight.shape[1] == 1:
                padded = F.pad(call.input[..., 0].float(), [1 - after.skip] * 2).contiguous()
                taps = torch.cat([weight[:, 0].T, bias[None]]).contiguous()
                return _FirstLayer.apply(padded, taps, after, dtype)
            mixed = torch.einsum("pt,oit->poi", weight.new_tensor(loops.TAP_MIX), weight)
            return _Winograd.apply(call.input.to(dtype).contiguous(), mixed, bias, after)


def _after(call: ConvolveGelu | ConvolveLeaky) -> After:
    if isinstance(call, ConvolveGelu):
        return After(call.pool)
    return After(call.pool, 0 if call.padded else 1, float(call.slope))


class _FirstLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, padded: Tensor, taps: Tensor, after: After, dtype: torch.dtype) -> Tensor:
        ctx.save_for_backward(padded, taps)
        ctx.after, frames = after, (padded.shape[1] - 2) // after.pool
        out = torch.empty(len(padded), frames, taps.shape[1], dtype=dtype)
        if after.slope is None:
            loops.first_layer(array(padded), array(taps), after.pool, array(out))
        else:
            loops.first_leaky(array(padded), array(taps), after.pool, after.slope, array(out))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (padded, taps), after = ctx.saved_tensors, ctx.after
        out, inputs = torch.zeros_like(taps), map(array, (gradient.contiguous(), padded, taps))
        if after.slope is None:
            loops.first_layer_backward(*inputs, after.pool, array(out))
        else:
            loops.first_leaky_backward(*inputs, after.pool, after.slope, array(out))
        return None, out, None, None


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mixed: Tensor, bias: Tensor, after: After) -> Tensor:
        mixed, frames = mixed.detach().to(x.dtype), after.frames(x.shape[1])
        out = x.new_empty(len(x), frames, len(bias))
        slopes = x.new_empty(len(x), after.skip + frames * after.pool, len(bias))

        def convolve(block: slice) -> None:
            given = array(_multiply(_spread(x[block]), mixed.mT)), array(bias)
            results = array(slopes[block]), array(out[block])
            if after.slope is None:
                loops.finish(*given, after.pool, *results)
            else:
                loops.finish_leaky(*given, *after, *results)

        list(_over_blocks(convolve, x))
        ctx.save_for_backward(x, mixed, slopes)
        ctx.pooling = after.pool, after.skip, 1 / after.pool if after.slope is None else 1.0
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, mixed, slopes = ctx.saved_tensors
        gradient, x_gradient = gradient.contiguous(), torch.empty_like(x)
        to_mixed = torch.zeros(mixed.shape, dtype=torch.float32)
        to_bias = to_mixed.new_zeros(mixed.shape[1])

        def convolve(block: slice) -> tuple[Tensor, Tensor]:
            inputs = _spread(x[block])  # cheaper to make again than to fetch from memory
            planes = x.new_empty(*inputs.shape[:3], mixed.shape[1])
            given, bias = (array(gradient[block]), array(slopes[block])), torch.zeros_like(to_bias)
            loops.finish_backward(*given, *ctx.pooling, array(planes), array(bias))
            loops.spread_backward(array(_multiply(planes, mixed)), array(x_gradient[block]))
            return torch.bmm(planes.flatten(1, 2).mT, inputs.flatten(1, 2)), bias

        for own_mixed, own_bias in _over_blocks(convolve, x):
            to_mixed += own_mixed
            to_bias += own_bias
        return x_gradient, to_mixed, to_bias, None


def _tiles(x: Tensor) -> int:
    return -(-x.shape[1] // 3)


def _over_blocks[T](work: Callable[[slice], T], x: Tensor) -> Iterator[T]:
    """In order. A batch that is not cut into chunks has its blocks shared between the cores."""
    count = -(-len(x) // max(BLOCK // _tiles(x), 1))
    blocks = even_slices(len(x), count)
    if count == 1 or torch.get_num_threads() == 1:
        yield from map(work, blocks)
    else:
        with workers() as pool:
            yield from pool.map(work, blocks)


def _spread(x: Tensor) -> Tensor:
    planes = x.new_empty(5, len(x), _tiles(x), x.shape[2])
    loops.spread(array(x), array(planes))
    return planes


def _multiply(planes: Tensor, matrices: Tensor) -> Tensor:
    return torch.bmm(planes.flatten(1, 2), matrices).unflatten(1, planes.shape[1:3])
