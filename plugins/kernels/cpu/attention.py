"""Fused attention on the CPU: dense, under any mask, or with the rank mask's selection inside."""

import functools
import threading
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....registry.nn import Attend, Mask, Pairs
from ....registry.nn.draws import threshold
from . import attention_loops as loops
from .products import ROWS
from .simd import MULTIPLIES_PAIRS, call_strided
from .tensors import LANES, CpuKernel, array, in_parallel, readable


class FusedAttention(CpuKernel):
    """Scores, selection, softmax and values in one pass, in numba."""

    operations = ("dense", "local", "rank", "masked")

    def supports(self, call: Attend) -> bool:
        return call.uniform and readable(call.query, call.key)

    def run(self, call: Attend) -> Tensor:
        pairs, size = call.pairs, call.query.shape[-1]
        k, rate, masks = 0, 0.0, call.masks
        if call.name == "rank":
            rank: Any = call.masks[0]
            k, rate, masks = rank.k, rank.dropout if call.draws else 0.0, ()
        if call.name == "masked":
            words = _pack(pairs.kept_by(masks), pairs.shape)
        else:
            words = _fixed_words(masks, *pairs.shape[2:])
            if call.present is not None:
                words = words & _pack(pairs.kept_by(()), pairs.shape)
        words = np.broadcast_to(words, pairs.shape[:2] + words.shape[2:]).copy()
        keys = array(call.draws.keys) if call.draws else np.zeros(pairs.shape[0], np.int32)
        inputs = (_whole_vectors(t) for t in (call.query, call.key, call.value))
        mixed = _Attention.apply(*inputs, words, size**-0.5, k, keys, threshold(rate))
        return mixed if size % LANES == 0 else mixed[..., :size]


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key: Tensor, value: Tensor, words: Any, scale: float, *rank: Any
    ) -> Tensor:
        ctx.save_for_backward(query, key, value)
        ctx.words, ctx.scale = words, scale
        out = _token_major(query)
        inputs = (*map(array, (query, key, value)), words, array(out), scale, *rank)
        _over_heads(loops.forward, inputs, key)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        results = [_token_major(t) for t in saved]
        gradients = map(array, (_whole_vectors(gradient), *results))
        _over_heads(
            loops.backward, (*map(array, saved), ctx.words, *gradients, ctx.scale), saved[1]
        )
        return *results, None, None, None, None, None


def _over_heads(loop: Any, inputs: tuple[Any, ...], key: Tensor) -> None:
    subjects, heads, keys, size = key.shape

    def work(start: int, stop: int) -> None:
        scratch = _scratch(keys + -keys % ROWS, size, key.dtype, threading.get_ident())
        call_strided(loop, *inputs, scratch, start, stop)

    in_parallel(work, subjects * heads)


@functools.lru_cache(maxsize=32)
def _scratch(keys: int, size: int, dtype: torch.dtype, thread: int) -> loops.Scratch:
    """Kept between calls. `thread` is in the cache's key so that no two threads share one."""
    pairs = MULTIPLIES_PAIRS and dtype == torch.bfloat16
    token, word = (torch.int16, torch.int32) if pairs else (torch.float32, torch.float32)

    def empty(rows: int, columns: int, dtype: torch.dtype = torch.float32) -> NDArray[Any]:
        return torch.empty(rows, columns, dtype=dtype).numpy()  # which starts on a cache line

    across = empty(size // 2 if pairs else size, LANES, word)
    operands = [empty(rows, size, token) for rows in (keys, keys, LANES)]
    shapes = [(keys, size)] * 3 + [(LANES, size)] * 3 + [(keys, LANES)] * 2
    return loops.Scratch._make(
        [
            *(loops.Operand(tokens, tokens.view(across.dtype)) for tokens in operands),
            across,
            *(empty(*shape) for shape in shapes),
            empty(keys, LANES, torch.int32),
            empty(max(keys, LANES) // ROWS, 2, torch.int32),
        ]
    )


@functools.lru_cache(maxsize=64)
def _fixed_words(masks: tuple[Mask, ...], queries: int, keys: int) -> NDArray[np.uint32]:
    """For masks that look only at positions."""
    pairs = Pairs((1, 1, queries, keys), torch.device("cpu"), lambda: torch.empty(0))
    return _pack(pairs.kept_by(masks), pairs.shape)


def _pack(keep: Tensor | None, shape: tuple[int, ...]) -> NDArray[np.uint32]:
    """Booleans as words, (subject, head, tile, key). Padded queries and keys keep nothing."""
    queries, keys = shape[2:]
    keep = torch.ones(1, 1, 1, 1, dtype=torch.bool) if keep is None else keep
    padded = F.pad(keep.expand(-1, -1, queries, keys), (0, -keys % ROWS, 0, -queries % LANES))
    tiles = padded.unflatten(2, (-1, LANES)).mT.contiguous().numpy()
    words = np.packbits(tiles, axis=-1, bitorder="little").view(f"<u{LANES // 8}")
    return words[..., 0].astype(np.uint32)


def _whole_vectors(tensor: Tensor) -> Tensor:
    if missing := -tensor.shape[-1] % LANES:
        tensor = F.pad(tensor, (0, missing))
    return tensor if tensor.stride(-1) == 1 else tensor.contiguous()


def _token_major(like: Tensor) -> Tensor:
    """Laid out so that joining the heads again costs no copy."""
    subjects, heads, tokens, size = like.shape
    return like.new_empty(subjects, tokens, heads, size).transpose(1, 2)
