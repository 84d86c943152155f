"""Bias, GELU and the mean of each `pool` frames, on contiguous (series, frame, channel)."""

# mypy: disallow-untyped-decorators=False

import triton
import triton.language as tl
from triton.language import tensor as Block
from triton.language import tensor as Pointer
from triton.language import tensor as Scalar

SIZES = ["rows", "frames", "pool"]


@triton.jit
def _normal(x: Block) -> tuple[Block, Block]:
    """The distribution function, within 1e-7 (Abramowitz and Stegun, 26.2.17), and the density."""
    density = tl.exp2(x * x * -0.7213475204444817) * 0.3989422804014327
    t = 1 / (1 + 0.2316419 * tl.abs(x))
    tail = 0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (t * 1.330274429 - 1.821255978)))
    tail *= t * density
    return tl.where(x < 0, tail, 1 - tail), density


@triton.jit
def _place(WIDTH: tl.constexpr, COLUMNS: tl.constexpr) -> tuple[Scalar, Scalar, Block]:
    """This program's number among those with its channels, their count, and the channels."""
    across = tl.cdiv(WIDTH, COLUMNS)
    j = tl.program_id(0) % across * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    return tl.program_id(0) // across, tl.num_programs(0) // across, j


@triton.jit(do_not_specialize=SIZES)
def forward(
    X: Pointer, BIAS: Pointer, OUT: Pointer, rows: Scalar, frames: Scalar, pool: Scalar,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """`rows` are those of OUT."""
    tile, _, j = _place(WIDTH, COLUMNS)
    i = tile * ROWS + tl.arange(0, ROWS)[:, None]
    inside, bias = (i < rows) & (j < WIDTH), tl.load(BIAS + j, j < WIDTH)
    first = i * pool + i // (frames // pool) * (frames % pool)
    total = tl.zeros([ROWS, COLUMNS], tl.float32)
    for frame in range(pool):
        x = tl.load(X + (first + frame) * WIDTH + j, inside).to(tl.float32) + bias
        total += x * _normal(x)[0]
    tl.store(OUT + i * WIDTH + j, total * (1.0 / pool), inside)


@triton.jit(do_not_specialize=SIZES)
def backward(
    X: Pointer, BIAS: Pointer, GIVEN: Pointer, FOR_X: Pointer, PARTS: Pointer,
    rows: Scalar, frames: Scalar, pool: Scalar,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """`rows` are those of X. PARTS gets each program's share of the bias's gradient."""
    part, parts, j = _place(WIDTH, COLUMNS)
    bias, pools = tl.load(BIAS + j, j < WIDTH, 0.0), frames // pool
    for_bias = tl.zeros([ROWS, COLUMNS], tl.float32)
    for first in range(part * ROWS, rows, parts * ROWS):
        i = first + tl.arange(0, ROWS)[:, None]
        inside, pooled = (i < rows) & (j < WIDTH), i % frames // pool
        at = (i // frames * pools + pooled) * WIDTH + j
        given = tl.load(GIVEN + at, inside & (pooled < pools), 0.0).to(tl.float32) * (1.0 / pool)
        x = tl.load(X + i * WIDTH + j, inside, 0.0).to(tl.float32) + bias
        below, density = _normal(x)
        given *= below + x * density
        for_bias += given
        tl.store(FOR_X + i * WIDTH + j, given, inside)
    tl.store(PARTS + part * WIDTH + j, tl.sum(for_bias, 0, keep_dims=True), j < WIDTH)
