"""Tiles of tokens, for the attention and selection programs.

A tensor's last axis is contiguous. Those shaped like the queries share the `q_` strides, those
shaped like the keys share the `k_` strides, and the mask has the `m_` strides, which may be 0.
"""

# mypy: disallow-untyped-decorators=False

import triton
import triton.language as tl
from triton.language import tensor as Block
from triton.language import tensor as Pointer
from triton.language import tensor as Scalar

INFINITY = tl.constexpr(float("inf"))
WORD = tl.constexpr(64)  # a selection is a bit for each key, as (subject, head, word, query)

# Triton would otherwise compile again whenever one of these is 1 or a multiple of 16.
SIZES = ["heads", "queries", "keys", "m_subject", "m_head", "m_query"]


@triton.jit
def load(
    start: Pointer, stride: Scalar, rows: Block, count: Scalar, SIZE: tl.constexpr, D: tl.constexpr
) -> Block:
    d = tl.arange(0, D)[None, :]
    return tl.load(start + rows[:, None] * stride + d, (rows[:, None] < count) & (d < SIZE), 0.0)


@triton.jit
def store(
    start: Pointer, stride: Scalar, rows: Block, count: Scalar, tile: Block, SIZE: tl.constexpr
) -> None:
    d = tl.arange(0, tile.shape[1])[None, :]
    inside = (rows[:, None] < count) & (d < SIZE)
    tl.store(start + rows[:, None] * stride + d, tile.to(start.dtype.element_ty), inside)


@triton.jit
def dot(left: Block, right: Block) -> Block:
    return tl.dot(left.to(right.dtype), right, input_precision="ieee")


@triton.jit
def kept(
    i: Block, j: Block, queries: Scalar, keys: Scalar,
    KEEP: Pointer, offset: Scalar, m_query: Scalar, m_key: Scalar,
) -> Block:  # fmt: skip
    """The pairs that exist, and that the mask keeps if there is one. `i` and `j` broadcast."""
    inside = (i < queries) & (j < keys)
    if KEEP is not None:
        inside &= tl.load(KEEP + offset + i * m_query + j * m_key, inside, 0) != 0
    return inside


@triton.jit
def place(blocks: Scalar, heads: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """This program's subject, head and block."""
    pair = tl.program_id(0) // blocks
    return pair // heads, pair % heads, tl.program_id(0) % blocks
