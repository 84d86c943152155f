"""Fused attention on CUDA: dense, local, under any mask, or under the rank mask's selection."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....registry.nn import Attend
from ....registry.nn.draws import threshold
from .launch import TritonKernel, blocks, launch, power_of_two, readable

MAX_SIZE, MAX_RANKED_KEYS = 128, 4096
MAX_SCORED_KEYS = 256  # whose scores the selection computes itself, and holds in registers
WORD = 64

# A program holds ROWS tokens, and meets the others STEP at a time. These were fastest on an H100.
SELECT = {"ROWS": 16, "num_warps": 2}
STORED = 512  # scores for each warp, where the selection reads them
FORWARD = {"ROWS": 64, "STEP": 64, "num_warps": 4, "num_stages": 2}
BACKWARD = {"ROWS": 64, "STEP": 64, "num_warps": 4, "num_stages": 1}
LOCAL_FORWARD = {"ROWS": 32, "STEP": 16, "num_warps": 2, "num_stages": 2}
LOCAL_BACKWARD = {"ROWS": 64, "STEP": 16, "num_warps": 4, "num_stages": 2}
WIDE = {"ROWS": 32, "STEP": 32, "num_warps": 4, "num_stages": 2}  # for float32


class TritonAttention(TritonKernel):
    """Flash attention in Triton. The rank mask's selection is a pass of its own, kept as bits."""

    operations = ("dense", "local", "rank", "masked")

    def supports(self, call: Attend) -> bool:
        (*rows, size), keys = call.query.shape, call.key.shape[2]
        small = size <= MAX_SIZE and math.prod(rows) * keys < 2**31
        rankable = call.name != "rank" or keys <= MAX_RANKED_KEYS
        return small and rankable and call.uniform and readable(call.query, call.key)

    def run(self, call: Attend) -> Tensor:
        query, key, pairs, name = _dense(call.query), _dense(call.key), call.pairs, call.name
        mask: Any = call.masks[0] if call.masks else None
        keep = pairs.kept_by(call.masks if name == "masked" else ())
        keep = None if keep is None else keep.view(torch.int8).expand(pairs.shape)
        if name == "rank" and mask.k < key.shape[2]:
            keep = _selection(call, query, key, keep)
        window = min(mask.window, sum(pairs.shape[2:])) if name == "local" else None
        return _Attention.apply(query, key, _laid_out_as(call.value, key), keep, window)


def _selection(call: Attend, query: Tensor, key: Tensor, keep: Tensor | None) -> Tensor:
    """The keys that the rank mask chooses among those in `keep`, as the bits of int64 words."""
    from . import selection_programs as programs

    mask: Any = call.masks[0]
    (subjects, heads, queries, size), keys = query.shape, key.shape[2]
    chosen = query.new_empty(subjects, heads, blocks(keys, WORD), queries, dtype=torch.int64)
    draws = call.draws.keys if call.draws else query.new_zeros(subjects, dtype=torch.int32)
    if keys <= MAX_SCORED_KEYS and query.dtype != torch.float32:
        scores, tiling = None, SELECT | {"COLUMNS": WORD, "TILES": blocks(keys, WORD)}
    else:
        scores, columns = call.pairs.scores.contiguous(), power_of_two(keys, WORD)
        tiling = {"ROWS": blocks(STORED, columns), "COLUMNS": columns, "TILES": 1}
        tiling["num_warps"] = blocks(columns, STORED)
    launch(
        programs.select, subjects * heads * blocks(queries, tiling["ROWS"]),
        query, key, scores, keep, chosen, draws, *_strides(query, key, keep),
        heads, queries, keys, mask.k, threshold(mask.dropout if call.draws else 0.0), size**-0.5,
        SIZE=size, D=power_of_two(size), **tiling,
    )  # fmt: skip
    return chosen


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key: Tensor, value: Tensor, keep: Tensor | None, window: int | None
    ) -> Tensor:
        from . import attention_programs as programs

        (subjects, heads, queries, size), keys = query.shape, key.shape[2]
        out = torch.empty_like(query)
        norms = query.new_empty(subjects, heads, 2, queries, dtype=torch.float32)
        bits = keep is not None and keep.dtype == torch.int64
        ctx.sizes = (
            *_strides(query, key, keep), heads, queries, keys, window, size**-0.5,
            size, power_of_two(size), bits,
        )  # fmt: skip
        ctx.local = window is not None and max(queries, keys) > WORD
        tiling = WIDE if query.dtype == torch.float32 else LOCAL_FORWARD if ctx.local else FORWARD
        launch(
            programs.forward, subjects * heads * blocks(queries, tiling["ROWS"]),
            query, key, value, out, norms, keep, *ctx.sizes, **tiling,
        )  # fmt: skip
        ctx.save_for_backward(query, key, value, out, norms, keep)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        from . import attention_programs as programs

        query, key, value, *_ = saved = ctx.saved_tensors
        subjects, heads, queries, _ = query.shape
        results = [torch.empty_like(t) for t in (query, key, value)]
        tiling = WIDE if query.dtype == torch.float32 else LOCAL_BACKWARD if ctx.local else BACKWARD
        down = blocks(max(queries, key.shape[2]), tiling["ROWS"])
        launch(
            programs.backward, subjects * heads * down,
            *saved, _laid_out_as(gradient, query), *results, *ctx.sizes, **tiling,
            ALONE=down == 1,
        )  # fmt: skip
        return *results, None, None


def _strides(query: Tensor, key: Tensor, keep: Tensor | None) -> tuple[int, ...]:
    return *query.stride()[:3], *key.stride()[:3], *((0,) * 4 if keep is None else keep.stride())


def _dense(tensor: Tensor) -> Tensor:
    """Head-major or token-major with no gaps, so that `empty_like` gives the same strides."""
    laid_out = tensor.is_contiguous() or tensor.transpose(1, 2).is_contiguous()
    return tensor if laid_out else tensor.contiguous()


def _laid_out_as(tensor: Tensor, model: Tensor) -> Tensor:
    return tensor if tensor.stride() == model.stride() else torch.empty_like(model).copy_(tensor)
