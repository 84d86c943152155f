"""Flash attention under a window, a given mask, or the rank mask's selection."""

# mypy: disallow-untyped-decorators=False

import triton
import triton.language as tl
from triton.language import tensor as Block
from triton.language import tensor as Pointer
from triton.language import tensor as Scalar

from .tiles import INFINITY, SIZES, WORD, dot, kept, load, place, store


@triton.jit
def _allowed(
    i: Block, j: Block, first_key: Scalar, queries: Scalar, keys: Scalar, window: Scalar,
    KEEP: Pointer, offset: Scalar, m_query: Scalar, m_key: Scalar, BITS: tl.constexpr,
) -> Block:  # fmt: skip
    """With BITS, KEEP is a selection, and the keys lie within one of its words."""
    if BITS:
        words = tl.load(KEEP + offset + first_key // WORD * m_query + i, i < queries, 0)
        allowed = (words >> j % WORD).to(tl.int32) & 1 != 0
    else:
        allowed = kept(i, j, queries, keys, KEEP, offset, m_query, m_key)
        if window is not None:
            allowed &= tl.abs(i - j) <= window
    return allowed


@triton.jit
def _reach(start: Scalar, count: Scalar, window: Scalar, ROWS: tl.constexpr) -> tuple[Scalar, ...]:
    """The range of `count` tokens that the ROWS from `start` may pair with."""
    near, far = 0, count
    if window is not None:
        near, far = tl.maximum(start - window, 0), tl.minimum(start + ROWS + window, count)
    return near, far


@triton.jit(do_not_specialize=[*SIZES, "window"])
def forward(
    Q: Pointer, K: Pointer, V: Pointer, OUT: Pointer, NORMS: Pointer, KEEP: Pointer,
    q_subject: Scalar, q_head: Scalar, q_token: Scalar,
    k_subject: Scalar, k_head: Scalar, k_token: Scalar,
    m_subject: Scalar, m_head: Scalar, m_query: Scalar, m_key: Scalar,
    heads: Scalar, queries: Scalar, keys: Scalar, window: Scalar, scale: Scalar,
    SIZE: tl.constexpr, D: tl.constexpr, BITS: tl.constexpr,
    ROWS: tl.constexpr, STEP: tl.constexpr,
) -> None:  # fmt: skip
    subject, head, block = place(tl.cdiv(queries, ROWS), heads)
    q_start, k_start = subject * q_subject + head * q_head, subject * k_subject + head * k_head
    offset = subject * m_subject + head * m_head
    i = block * ROWS + tl.arange(0, ROWS)
    query = load(Q + q_start, q_token, i, queries, SIZE, D)

    top = tl.full([ROWS], -INFINITY, tl.float32)
    total, mixed = tl.zeros([ROWS], tl.float32), tl.zeros([ROWS, D], tl.float32)
    near, far = _reach(block * ROWS, keys, window, ROWS)
    for first in range(near, far, STEP):
        j = first + tl.arange(0, STEP)
        scores = dot(query, tl.trans(load(K + k_start, k_token, j, keys, SIZE, D))) * scale
        allowed = _allowed(
            i[:, None], j[None, :], first, queries, keys, window, KEEP, offset, m_query, m_key, BITS
        )
        scores = tl.where(allowed, scores, -INFINITY)
        higher = tl.maximum(top, tl.max(scores, 1))
        shift = tl.where(higher == -INFINITY, 0.0, higher)
        weights, decay = tl.exp(scores - shift[:, None]), tl.exp(top - shift)
        values = load(V + k_start, k_token, j, keys, SIZE, D)
        mixed = mixed * decay[:, None] + dot(weights, values)
        total, top = total * decay + tl.sum(weights, 1), higher

    share = tl.where(total == 0, 0.0, 1 / total)
    store(OUT + q_start, q_token, i, queries, mixed * share[:, None], SIZE)
    norms = NORMS + 2 * (subject * heads + head) * queries + i
    tl.store(norms, tl.where(top == -INFINITY, 0.0, top), i < queries)
    tl.store(norms + queries, share, i < queries)


@triton.jit
def _query_side(
    Q: Pointer, OUT: Pointer, GIVEN: Pointer, NORMS: Pointer, q_token: Scalar,
    i: Block, queries: Scalar, SIZE: tl.constexpr, D: tl.constexpr,
) -> tuple[Block, ...]:  # fmt: skip
    given = load(GIVEN, q_token, i, queries, SIZE, D)
    mean = tl.sum(given.to(tl.float32) * load(OUT, q_token, i, queries, SIZE, D).to(tl.float32), 1)
    top, share = (
        tl.load(NORMS + i, i < queries, 0.0),
        tl.load(NORMS + queries + i, i < queries, 0.0),
    )
    return load(Q, q_token, i, queries, SIZE, D), given, mean, top, share


@triton.jit
def _slopes(
    scores: Block, for_weights: Block, allowed: Block, mean: Block, top: Block, share: Block
) -> tuple[Block, Block]:
    """A tile's weights, and the gradient of its scores."""
    weights = tl.exp(tl.where(allowed, scores, -INFINITY) - top) * share
    return weights, weights * (for_weights - mean)


@triton.jit(do_not_specialize=[*SIZES, "window"])
def backward(
    Q: Pointer, K: Pointer, V: Pointer, OUT: Pointer, NORMS: Pointer, KEEP: Pointer,
    GIVEN: Pointer, DQ: Pointer, DK: Pointer, DV: Pointer,
    q_subject: Scalar, q_head: Scalar, q_token: Scalar,
    k_subject: Scalar, k_head: Scalar, k_token: Scalar,
    m_subject: Scalar, m_head: Scalar, m_query: Scalar, m_key: Scalar,
    heads: Scalar, queries: Scalar, keys: Scalar, window: Scalar, scale: Scalar,
    SIZE: tl.constexpr, D: tl.constexpr, BITS: tl.constexpr,
    ROWS: tl.constexpr, STEP: tl.constexpr, ALONE: tl.constexpr,
) -> None:  # fmt: skip
    """One launch and no atomics: a program does its block of tokens as keys, then as queries.

    Its own tokens are always a tile's rows, so that no product needs a transposed result. One
    that is ALONE with a head's tokens does both sides at once.
    """
    subject, head, block = place(tl.cdiv(tl.maximum(queries, keys), ROWS), heads)
    q_start, k_start = subject * q_subject + head * q_head, subject * k_subject + head * k_head
    Q, OUT, GIVEN, K, V = Q + q_start, OUT + q_start, GIVEN + q_start, K + k_start, V + k_start
    NORMS += 2 * (subject * heads + head) * queries
    offset, start = subject * m_subject + head * m_head, block * ROWS
    own = start + tl.arange(0, ROWS)

    if start < keys:
        key, value = load(K, k_token, own, keys, SIZE, D), load(V, k_token, own, keys, SIZE, D)
        for_key, for_value = tl.zeros([ROWS, D], tl.float32), tl.zeros([ROWS, D], tl.float32)
        near, far = _reach(start, queries, window, ROWS)
        for first in range(near, far, STEP):
            i = first + tl.arange(0, STEP)
            query, given, mean, top, share = _query_side(
                Q, OUT, GIVEN, NORMS, q_token, i, queries, SIZE, D
            )
            allowed = _allowed(
                i[None, :], own[:, None], start, queries, keys, window,
                KEEP, offset, m_query, m_key, BITS,
            )  # fmt: skip
            weights, slopes = _slopes(
                dot(key, tl.trans(query)) * scale, dot(value, tl.trans(given)), allowed,
                mean[None, :], top[None, :], share[None, :],
            )  # fmt: skip
            for_value += dot(weights, given)
            for_key += dot(slopes, query)
            if ALONE:
                whole = dot(tl.trans(slopes.to(key.dtype)), key)
                store(DQ + q_start, q_token, i, queries, whole * scale, SIZE)
        store(DK + k_start, k_token, own, keys, for_key * scale, SIZE)
        store(DV + k_start, k_token, own, keys, for_value, SIZE)

    if not ALONE and start < queries:
        query, given, mean, top, share = _query_side(
            Q, OUT, GIVEN, NORMS, q_token, own, queries, SIZE, D
        )
        for_query = tl.zeros([ROWS, D], tl.float32)
        near, far = _reach(start, keys, window, ROWS)
        for first in range(near, far, STEP):
            j = first + tl.arange(0, STEP)
            key, value = load(K, k_token, j, keys, SIZE, D), load(V, k_token, j, keys, SIZE, D)
            allowed = _allowed(
                own[:, None], j[None, :], first, queries, keys, window,
                KEEP, offset, m_query, m_key, BITS,
            )  # fmt: skip
            weights, slopes = _slopes(
                dot(query, tl.trans(key)) * scale, dot(given, tl.trans(value)), allowed,
                mean[:, None], top[:, None], share[:, None],
            )  # fmt: skip
            for_query += dot(slopes, key)
        store(DQ + q_start, q_token, own, queries, for_query * scale, SIZE)
