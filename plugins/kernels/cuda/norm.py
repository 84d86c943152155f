"""Layer normalisation on CUDA that writes the type which the next matrix product reads."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....registry.nn import Normalize, product_dtype
from .launch import SUMMERS, TILE, TritonKernel, blocks, launch, power_of_two, readable

MAX_WIDTH = 4096


class TritonNorm(TritonKernel):
    """Layer normalisation and the cast after it in one pass, in Triton."""

    operations = ("norm",)

    def supports(self, call: Normalize) -> bool:
        whole = call.weight.shape == call.input.shape[-1:] and len(call.weight) <= MAX_WIDTH
        return whole and readable(call.input, call.weight, call.bias)

    def run(self, call: Normalize) -> Tensor:
        inputs = (t.contiguous() for t in (call.input, call.weight, call.bias))
        return _Norm.apply(*inputs, call.eps)


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
        from . import norm_programs as programs

        out, (rows, tiles, sizes) = torch.empty_like(x, dtype=product_dtype(x)), _tiling(x)
        launch(programs.forward, tiles, x, weight, bias, out, rows, eps, **sizes)
        ctx.save_for_backward(x, weight)
        ctx.eps = eps
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        from . import norm_programs as programs

        x, weight = ctx.saved_tensors
        out, (rows, tiles, sizes) = torch.empty_like(x), _tiling(x)
        parts = x.new_empty(min(tiles, SUMMERS), 2, len(weight), dtype=torch.float32)
        launch(
            programs.backward, len(parts), x, weight, gradient.contiguous(), out, parts,
            rows, ctx.eps, **sizes,
        )  # fmt: skip
        return out, *parts.sum(0), None


def _tiling(x: Tensor) -> tuple[int, int, dict[str, int]]:
    """The number of rows, the number of tiles, and a tile's sizes."""
    rows, columns = x.shape[:-1].numel(), power_of_two(x.shape[-1])
    down = max(TILE // columns, 1)
    return rows, blocks(rows, down), {"WIDTH": x.shape[-1], "ROWS": down, "COLUMNS": columns}
