"""The rank mask's choice: each query's k highest scores after dropout, lower keys first.

A row's scores stay in registers as a tuple of tiles, so 190 keys cost 192 and not 256.
"""

# mypy: disallow-untyped-decorators=False

import triton
import triton.language as tl
from triton.language import tensor as Block
from triton.language import tensor as Pointer
from triton.language import tensor as Scalar
from triton.language import tuple as Tiles

from .residual_programs import dropped
from .tiles import INFINITY, SIZES, WORD, dot, kept, load, place

FLOAT_STEPS = tl.constexpr(24)  # after these, the search halves ranks and not scores
LARGEST = tl.constexpr(3.4028234663852886e38)


@triton.jit
def _rank(score: Block) -> Block:
    """An int32 that sorts as the float does. Neighbouring floats differ by 1."""
    bits = score.to(tl.int32, bitcast=True)
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


@triton.jit
def _score(rank: Block) -> Block:
    return _rank(rank).to(tl.float32, bitcast=True)


@triton.jit
def _count(tiles: Tiles, least: Block) -> Block:
    """In floats, which the GPU adds twice as fast as integers."""
    hits = tl.where(tiles[0] >= least[:, None], 1.0, 0.0)
    for t in tl.static_range(1, len(tiles)):
        hits += tl.where(tiles[t] >= least[:, None], 1.0, 0.0)
    return tl.sum(hits, 1).to(tl.int32)


@triton.jit
def _bracket(tiles: Tiles, bound: Block, k: Scalar, keys: Scalar) -> tuple[Block, ...]:
    """Bisect within ±`bound` for a score that exactly k reach, or else for the one that ties.

    Returns it, whether more than k may reach it, and how many of its ties have room.
    """
    low, high = _rank(tl.minimum(bound, LARGEST)) ^ -1, _rank(bound) + keys + 1
    from_low, from_high = tl.zeros_like(low) + keys, tl.zeros_like(low)
    step = 0
    searching = from_low > k
    while tl.max(searching.to(tl.int32), 0) > 0:
        pivot = _rank(0.5 * _score(low) + 0.5 * _score(high))
        useful = (low < pivot) & (pivot < high) & (step < FLOAT_STEPS)
        pivot = tl.where(useful, pivot, (low >> 1) + (high >> 1) + (low & high & 1))
        # First, the two ends of the zeros.
        pivot = tl.where((low < 1) & (high > 1), 1, pivot)
        pivot = tl.where((low <= keys) & (high > keys + 1), keys + 1, pivot)
        count = _count(tiles, _score(pivot))
        rise, fall = searching & (count >= k), searching & (count < k)
        low, from_low = tl.where(rise, pivot, low), tl.where(rise, count, from_low)
        high, from_high = tl.where(fall, pivot, high), tl.where(fall, count, from_high)
        searching = (from_low > k) & (low + 1 < high)
        step += 1
    return _score(low), from_low > k, k - from_high


@triton.jit
def _write(
    CHOSEN: Pointer, chosen: Block, t: tl.constexpr, i: Block, queries: Scalar, words: Scalar
) -> None:
    EACH: tl.constexpr = chosen.shape[1] // WORD
    bits = chosen.to(tl.int64) << tl.arange(0, chosen.shape[1])[None, :] % WORD
    word = t * EACH + tl.arange(0, EACH)[None, :]
    packed = tl.sum(tl.reshape(bits, [chosen.shape[0], EACH, WORD]), 2)
    tl.store(CHOSEN + word * queries + i, packed, (i < queries) & (word < words))


@triton.jit(do_not_specialize=[*SIZES, "k", "threshold"])
def select(
    Q: Pointer, K: Pointer, SCORES: Pointer, KEEP: Pointer, CHOSEN: Pointer, DRAWS: Pointer,
    q_subject: Scalar, q_head: Scalar, q_token: Scalar,
    k_subject: Scalar, k_head: Scalar, k_token: Scalar,
    m_subject: Scalar, m_head: Scalar, m_query: Scalar, m_key: Scalar,
    heads: Scalar, queries: Scalar, keys: Scalar, k: Scalar, threshold: Scalar, scale: Scalar,
    SIZE: tl.constexpr, D: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, TILES: tl.constexpr,
) -> None:  # fmt: skip
    """It reads SCORES if they are given, and otherwise computes them."""
    subject, head, block = place(tl.cdiv(queries, ROWS), heads)
    Q, K = Q + subject * q_subject + head * q_head, K + subject * k_subject + head * k_head
    rows, offset = block * ROWS + tl.arange(0, ROWS), subject * m_subject + head * m_head
    i, draws = rows[:, None], tl.load(DRAWS + subject)
    if SCORES is None:
        query = load(Q, q_token, rows, queries, SIZE, D)

    bound = tl.zeros([ROWS], tl.float32)
    tiles = ()  # type: Tiles
    for t in tl.static_range(TILES):
        columns = t * COLUMNS + tl.arange(0, COLUMNS)
        j = columns[None, :]
        allowed = kept(i, j, queries, keys, KEEP, offset, m_query, m_key)
        position = (head * queries + i) * keys + j
        if SCORES is None:
            scores = dot(query, tl.trans(load(K, k_token, columns, keys, SIZE, D))) * scale
        else:
            scores = tl.load(SCORES + subject * heads * queries * keys + position, allowed, 0.0)
        scores = tl.where(scores != scores, INFINITY, scores)
        bound = tl.maximum(bound, tl.max(tl.abs(scores), 1))
        # Dropout makes many zeros. As the least floats there are, in key order, they do not tie.
        zero = dropped(position + draws, threshold) | (scores == 0)
        scores = tl.where(zero, (keys - j).to(tl.float32, bitcast=True), scores)
        tiles += (tl.where(allowed, scores, -INFINITY),)

    low, crowded, room = _bracket(tiles, bound, k, keys)
    words = tl.cdiv(keys, WORD)
    CHOSEN += (subject * heads + head) * words * queries
    if tl.max(crowded.to(tl.int32), 0) == 0:
        for t in tl.static_range(TILES):
            _write(CHOSEN, tiles[t] >= low[:, None], t, i, queries, words)
    else:
        for t in tl.static_range(TILES):
            tied = (tiles[t] == low[:, None]).to(tl.int32)
            first = (tied != 0) & (tl.cumsum(tied, 1) <= room[:, None])
            _write(CHOSEN, (tiles[t] > low[:, None]) | first, t, i, queries, words)
            room -= tl.sum(tied, 1)
