"""sigmoid(weight · tanh(query + key) + bias) for every pair. All tensors are contiguous."""

# mypy: disallow-untyped-decorators=False

import triton
import triton.language as tl
from triton.language import tensor as Block
from triton.language import tensor as Pointer
from triton.language import tensor as Scalar


@triton.jit
def _tanh(x: Block) -> Block:
    return 1 - 2 / (1 + tl.exp2(x * 2.8853900817779268))


@triton.jit
def _load(TOKENS: Pointer, i: Block, count: Scalar, u: Block, UNITS: tl.constexpr) -> Block:
    return tl.load(TOKENS + i * UNITS + u, (i < count) & (u < UNITS), 0.0).to(tl.float32)


@triton.jit(do_not_specialize=["queries", "keys"])
def forward(
    Q: Pointer, K: Pointer, WEIGHT: Pointer, BIAS: Pointer, GATES: Pointer,
    queries: Scalar, keys: Scalar,
    UNITS: tl.constexpr, DEEP: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """A tile is units × queries × keys."""
    down, across = tl.cdiv(queries, ROWS), tl.cdiv(keys, COLUMNS)
    subject, tile = tl.program_id(0) // (down * across), tl.program_id(0) % (down * across)
    i = tile // across * ROWS + tl.arange(0, ROWS)[:, None]
    j = tile % across * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    Q, K = Q + subject * queries * UNITS, K + subject * keys * UNITS
    total = tl.zeros([ROWS, COLUMNS], tl.float32)
    for first in range(0, UNITS, DEEP):
        u = first + tl.arange(0, DEEP)[:, None, None]
        x = _load(Q, i[None], queries, u, UNITS) + _load(K, j[None], keys, u, UNITS)
        total += tl.sum(_tanh(x) * tl.load(WEIGHT + u, u < UNITS, 0.0).to(tl.float32), 0)
    gates = tl.sigmoid(total + tl.load(BIAS).to(tl.float32))
    tl.store(GATES + (subject * queries + i) * keys + j, gates, (i < queries) & (j < keys))


@triton.jit
def _one_side(
    OWN: Pointer, OTHER: Pointer, WEIGHT: Pointer, GATES: Pointer, GIVEN: Pointer, RESULT: Pointer,
    i: Block, u: Block, owns: Scalar, others: Scalar, own_stride: Scalar, other_stride: Scalar,
    UNITS: tl.constexpr, DEEP: tl.constexpr,
) -> tuple[Block, Block]:  # fmt: skip
    """Store the gradient of tokens `i`, and return their shares of the weight's and the bias's."""
    own = _load(OWN, i[None], owns, u[None], UNITS)
    for_own = tl.zeros([DEEP, i.shape[0], u.shape[1]], tl.float32)
    for_weight, for_bias = tl.zeros_like(for_own), tl.zeros([DEEP, i.shape[0], 1], tl.float32)
    for first in range(0, others, DEEP):
        j = first + tl.arange(0, DEEP)[:, None, None]
        at, inside = i[None] * own_stride + j * other_stride, (i[None] < owns) & (j < others)
        gates = tl.load(GATES + at, inside, 0.0).to(tl.float32)
        given = tl.load(GIVEN + at, inside, 0.0).to(tl.float32) * gates * (1 - gates)
        hidden = _tanh(own + _load(OTHER, j, others, u[None], UNITS))
        for_own += given * (1 - hidden * hidden)
        for_weight += given * hidden
        for_bias += given
    result = tl.sum(for_own, 0) * tl.load(WEIGHT + u, u < UNITS).to(tl.float32)
    tl.store(RESULT + i * UNITS + u, result, (i < owns) & (u < UNITS))
    return tl.sum(for_weight, 0), tl.sum(for_bias, 0)


@triton.jit(do_not_specialize=["queries", "keys"])
def backward(
    Q: Pointer, K: Pointer, WEIGHT: Pointer, GATES: Pointer, GIVEN: Pointer,
    DQ: Pointer, DK: Pointer, PARTS: Pointer, queries: Scalar, keys: Scalar,
    UNITS: tl.constexpr, DEEP: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
) -> None:  # fmt: skip
    """A program does its tokens as keys, then as queries. A tile is others × its own × units.

    PARTS gets a row for each block of tokens: its share of the weight's gradient, then the bias's.
    """
    down, across = tl.cdiv(tl.maximum(queries, keys), ROWS), tl.cdiv(UNITS, COLUMNS)
    part, column = tl.program_id(0) // across, tl.program_id(0) % across
    i = part % down * ROWS + tl.arange(0, ROWS)[:, None]
    u = column * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    q, k, pair = part // down * queries * UNITS, part // down * keys * UNITS, queries * keys
    GATES, GIVEN = GATES + part // down * pair, GIVEN + part // down * pair
    _one_side(K + k, Q + q, WEIGHT, GATES, GIVEN, DK + k, i, u, keys, queries, 1, keys, UNITS, DEEP)
    for_weight, for_bias = _one_side(
        Q + q, K + k, WEIGHT, GATES, GIVEN, DQ + q, i, u, queries, keys, keys, 1, UNITS, DEEP
    )
    PARTS += part * (UNITS + 1)
    tl.store(PARTS + u, tl.sum(for_weight, 0, keep_dims=True), u < UNITS)
    tl.store(PARTS + UNITS, tl.sum(for_bias), column == 0)
