"""On CUDA, what follows a linear layer or a convolution, in one pass over its products."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....registry.nn import ConvolveGelu, LinearGelu
from .launch import SUMMERS, TILE, TritonKernel, blocks, launch, power_of_two, readable


class TritonGelu(TritonKernel):
    """Bias, GELU and pooling in Triton, after cuBLAS's products or cuDNN's."""

    operations = ("gelu", "convolution")

    def supports(self, call: LinearGelu | ConvolveGelu) -> bool:
        small = call.input.shape[:-1].numel() * len(call.bias) < 2**31
        if isinstance(call, ConvolveGelu) and call.pool > call.input.shape[1]:
            return False
        return small and readable(call.input, call.weight, call.bias)

    def run(self, call: LinearGelu | ConvolveGelu) -> Tensor:
        bias = call.bias.contiguous()
        if isinstance(call, LinearGelu):
            products = F.linear(call.input, call.weight)
            return _Gelu.apply(products.reshape(-1, 1, len(bias)), bias, 1).view_as(products)
        convolve = _convolve_one_channel if call.input.shape[2] == 1 else _convolve
        return _Gelu.apply(convolve(call.input, call.weight).contiguous(), bias, call.pool)


def _convolve(series: Tensor, weight: Tensor) -> Tensor:
    """As images of one row, which cuDNN reads and writes with the channels last, as they are."""
    images, filters = series[:, None].permute(0, 3, 1, 2), weight[:, :, None]
    products = F.conv2d(images, filters.to(memory_format=torch.channels_last), padding="same")
    return products.permute(0, 2, 3, 1).flatten(1, 2)


def _convolve_one_channel(series: Tensor, weight: Tensor) -> Tensor:
    """As a matrix product, with the taps padded to eight. cuDNN takes many times as long."""
    taps = weight.shape[2]
    before, padded = (taps - 1) // 2, 8 * blocks(taps, 8)
    windows = F.pad(series[..., 0], (before, padded - 1 - before)).unfold(1, padded, 1)
    return F.linear(windows, F.pad(weight[:, 0], (0, padded - taps)))


class _Gelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bias: Tensor, pool: int) -> Tensor:
        from . import gelu_programs as programs

        (series, frames, width), sizes = x.shape, _sizes(x)
        out, rows = x.new_empty(series, frames // pool, width), series * (frames // pool)
        tiles = blocks(rows, sizes["ROWS"]) * blocks(width, sizes["COLUMNS"])
        launch(programs.forward, tiles, x, bias, out, rows, frames, pool, **sizes)
        ctx.save_for_backward(x, bias)
        ctx.pool = pool
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        from . import gelu_programs as programs

        x, bias = ctx.saved_tensors
        (series, frames, width), sizes = x.shape, _sizes(x)
        across = blocks(width, sizes["COLUMNS"])
        down = min(blocks(series * frames, sizes["ROWS"]), blocks(SUMMERS, across))
        out, parts = torch.empty_like(x), x.new_empty(down, width, dtype=torch.float32)
        launch(
            programs.backward, down * across, x, bias, gradient.contiguous(), out, parts,
            series * frames, frames, ctx.pool, **sizes,
        )  # fmt: skip
        return out, parts.sum(0), None


def _sizes(x: Tensor) -> dict[str, int]:
    columns = min(power_of_two(x.shape[2]), 256)
    return {"WIDTH": x.shape[2], "ROWS": TILE // columns, "COLUMNS": columns}
