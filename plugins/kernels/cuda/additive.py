"""Additive attention on CUDA, without its tokens × tokens × units tensor."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....registry.nn import AttendAdditively
from .launch import TritonKernel, blocks, launch, readable

FORWARD = {"DEEP": 8, "ROWS": 16, "COLUMNS": 32, "num_warps": 4}
BACKWARD = {"DEEP": 8, "ROWS": 2, "COLUMNS": 32, "num_warps": 1}


class TritonAdditive(TritonKernel):
    """Additive scores summed over their units on the spot, and their sigmoid, in Triton."""

    operations = ("additive",)

    def supports(self, call: AttendAdditively) -> bool:
        small = call.query.shape[:2].numel() * call.key.shape[1] < 2**31
        return small and call.uniform and readable(call.query, call.key, call.weight, call.value)

    def run(self, call: AttendAdditively) -> Tensor:
        inputs = (t.contiguous() for t in (call.query, call.key, call.weight, call.bias))
        gates = _Gates.apply(*inputs, call.value.dtype)
        keep = call.kept(call.products)
        return torch.bmm(gates if keep is None else gates.where(keep, 0), call.value)


class _Gates(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype
    ) -> Tensor:
        from . import additive_programs as programs

        (subjects, queries, units), keys = query.shape, key.shape[1]
        gates = query.new_empty(subjects, queries, keys, dtype=dtype)
        tiles = subjects * blocks(queries, FORWARD["ROWS"]) * blocks(keys, FORWARD["COLUMNS"])
        launch(
            programs.forward, tiles, query, key, weight, bias, gates, queries, keys,
            UNITS=units, **FORWARD,
        )  # fmt: skip
        ctx.save_for_backward(query, key, weight, gates)
        return gates

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        from . import additive_programs as programs

        query, key, weight, gates = ctx.saved_tensors
        (subjects, queries, units), keys = query.shape, key.shape[1]
        results = torch.empty_like(query), torch.empty_like(key)
        down = subjects * blocks(max(queries, keys), BACKWARD["ROWS"])
        parts = query.new_empty(down, units + 1, dtype=torch.float32)
        launch(
            programs.backward, down * blocks(units, BACKWARD["COLUMNS"]),
            query, key, weight, gates, gradient.contiguous(), *results, parts, queries, keys,
            UNITS=units, **BACKWARD,
        )  # fmt: skip
        totals = parts.sum(0).to(weight.dtype)
        return *results, totals[:-1], totals[-1], None
