"""Layer normalisation of contiguous rows."""

# mypy: disallow-untyped-decorators=False

import triton
import triton.language as tl
from triton.language import tensor as Block
from triton.language import tensor as Pointer
from triton.language import tensor as Scalar


@triton.jit
def _standardized(
    X: Pointer, at: Block, inside: Block, eps: Scalar, WIDTH: tl.constexpr
) -> tuple[Block, Block]:
    """The rows, and one over their deviations."""
    x = tl.load(X + at, inside, 0.0).to(tl.float32)
    x = tl.where(inside, x - tl.sum(x, 1, keep_dims=True) / WIDTH, 0.0)
    scale = tl.rsqrt(tl.sum(x * x, 1, keep_dims=True) / WIDTH + eps)
    return x * scale, scale


@triton.jit(do_not_specialize=["rows"])
def forward(
    X: Pointer, WEIGHT: Pointer, BIAS: Pointer, OUT: Pointer, rows: Scalar, eps: Scalar,
    WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    i, j = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    at, inside = i * WIDTH + j, (i < rows) & (j < WIDTH)
    x, _ = _standardized(X, at, inside, eps, WIDTH)
    tl.store(OUT + at, x * tl.load(WEIGHT + j, j < WIDTH) + tl.load(BIAS + j, j < WIDTH), inside)


@triton.jit(do_not_specialize=["rows"])
def backward(
    X: Pointer, WEIGHT: Pointer, GIVEN: Pointer, FOR_X: Pointer, PARTS: Pointer,
    rows: Scalar, eps: Scalar, WIDTH: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """PARTS gets each program's share of the weight's gradient, and then of the bias's."""
    j = tl.arange(0, COLUMNS)[None, :]
    weight = tl.load(WEIGHT + j, j < WIDTH, 0.0)
    for_weight = tl.zeros([ROWS, COLUMNS], tl.float32)
    for_bias = tl.zeros([ROWS, COLUMNS], tl.float32)
    for first in range(tl.program_id(0) * ROWS, rows, tl.num_programs(0) * ROWS):
        i = first + tl.arange(0, ROWS)[:, None]
        at, inside = i * WIDTH + j, (i < rows) & (j < WIDTH)
        given = tl.load(GIVEN + at, inside, 0.0).to(tl.float32)
        x, scale = _standardized(X, at, inside, eps, WIDTH)
        for_weight += given * x
        for_bias += given
        given *= weight
        means = tl.sum(given, 1, keep_dims=True) + x * tl.sum(given * x, 1, keep_dims=True)
        tl.store(FOR_X + at, (given - means / WIDTH) * scale, inside)
    PARTS += tl.program_id(0) * 2 * WIDTH
    tl.store(PARTS + j, tl.sum(for_weight, 0, keep_dims=True), j < WIDTH)
    tl.store(PARTS + WIDTH + j, tl.sum(for_bias, 0, keep_dims=True), j < WIDTH)
