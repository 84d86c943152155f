"""Attention for one head at a time, with nothing but inputs and outputs leaving the cache.

A tile is LANES queries, one to a lane, against all their keys, one to a row. So a softmax or a
search for the k-th score runs down the rows for all its queries at once, and never across lanes.
A mask is one word for each tile and key, with a bit for each query.
"""

import math
from typing import NamedTuple

import numpy as np

from .functions import LOG2_E, dropped, exp2, maximum, minimum
from .products import ROWS, multiply
from .simd import (
    Array,
    Vector,
    as_floats,
    as_ints,
    from_bits,
    inlined,
    kernel,
    lanes,
    load,
    routine,
    splat,
    store,
    to_bits,
    where,
)
from .tensors import LANES

FLOAT_STEPS = 24  # of the search by value, after which it halves the bit patterns and must end


class Operand(NamedTuple):
    """Tokens for a product over their dimension. It is twice as quick on bfloat16 pairs."""

    tokens: Array  # (token, dimension), in float32 or bfloat16
    words: Array  # the same memory, as float32 or as int32 pairs


class Scratch(NamedTuple):
    """One thread's memory, in float32 unless it says. Keys are padded to a multiple of ROWS."""

    keys: Operand
    values: Operand
    tile: Operand  # LANES tokens
    across: Array  # `tile.words`, transposed
    wide: Array  # each (key, dimension): the values going forward, and the keys going back
    key_sums: Array
    value_sums: Array
    queries: Array  # each (LANES, dimension)
    outputs: Array
    query_sums: Array
    weights: Array  # each (key, LANES)
    slopes: Array
    ranks: Array  # int32
    spans: Array  # int32: for each ROWS rows of a product, the inner range that is not all zeros


@routine
def _read(source: Array, head: tuple[int, int], first: int, out: Array) -> None:
    """Fill `out` with a head's tokens from `first` on, and with zeros past the last."""
    for row in range(len(out)):
        for column in range(0, out.shape[1], LANES):
            inside = first + row < source.shape[2]
            vector = load(source, (head[0], head[1], first + row, column)) if inside else splat(0.0)
            store(out, (row, column), vector)


@routine
def _write(source: Array, head: tuple[int, int], first: int, out: Array) -> None:
    for row in range(min(len(source), out.shape[2] - first)):
        for column in range(0, source.shape[1], LANES):
            store(out, (head[0], head[1], first + row, column), load(source, (row, column)))


@routine
def _clear(out: Array) -> None:
    for row in range(len(out)):
        for column in range(0, out.shape[1], LANES):
            store(out, (row, column), splat(0.0))


@routine
def _dot_with_keys(keys: Array, tile: Array, across: Array, out: Array, spans: Array) -> None:
    """out[key, query] = keys[key] · tile[query]"""
    for dimension in range(len(across)):
        for query in range(LANES):
            across[dimension, query] = tile[query, dimension]
    multiply(keys, across, out, np.bool_(False), spans[:0])


@inlined
def _whole_rows(count: int) -> int:
    return (count + ROWS - 1) // ROWS * ROWS


@routine
def _span(words: Array) -> tuple[int, int]:
    """The keys from the first to the last that any query keeps, in whole groups of ROWS."""
    low, high = 0, len(words)
    while low < high and words[low] == 0:
        low += 1
    while low < high and words[high - 1] == 0:
        high -= 1
    return low // ROWS * ROWS, _whole_rows(high)


@routine
def _keys_of_queries(words: Array, spans: Array) -> None:
    """For each ROWS queries, from the first key that any of them keeps to the last."""
    for block in range(LANES // ROWS):
        bits, low, high = (2**ROWS - 1) << block * ROWS, 0, len(words)
        while low < high and words[low] & bits == 0:
            low += 1
        while low < high and words[high - 1] & bits == 0:
            high -= 1
        spans[block, 0], spans[block, 1] = low, high


@routine
def _queries_of_keys(words: Array, queries: int, spans: Array) -> None:
    """For each ROWS keys, from the first query that keeps any of them to the last."""
    for block in range(len(words) // ROWS):
        bits, low, high = 0, 0, queries
        for key in range(block * ROWS, (block + 1) * ROWS):
            bits |= words[key]
        while low < high and (bits >> low) & 1 == 0:
            low += 1
        while low < high and (bits >> high - 1) & 1 == 0:
            high -= 1
        spans[block, 0], spans[block, 1] = low, high


@routine
def _scale_and_mask(scores: Array, words: Array, scale: float) -> Vector:
    """Returns each query's highest score, or 0 if it keeps no key."""
    top = splat(-math.inf)
    for key in range(len(scores)):
        score = where(from_bits(words[key]), load(scores, (key, 0)) * scale, -math.inf)
        store(scores, (key, 0), score)
        top = maximum(score, top)
    return where(top == -math.inf, 0.0, top)


@routine
def _softmax(scores: Array, words: Array, scale: float) -> None:
    top = _scale_and_mask(scores, words, scale)
    total = splat(0.0)
    for key in range(len(scores)):
        weight = exp2((load(scores, (key, 0)) - top) * LOG2_E)
        store(scores, (key, 0), weight)
        total += weight
    share = where(total == 0.0, 0.0, 1.0 / total)
    for key in range(len(scores)):
        store(scores, (key, 0), load(scores, (key, 0)) * share)


@inlined
def _ordered(bits: Vector) -> Vector:
    """Turns a float's bits into an int32 that sorts as the float does, and back."""
    return bits ^ (bits >> 31) & 0x7FFFFFFF


@routine
def _select(
    scores: Array, words: Array, ranks: Array, k: int, scale: float, counter: Vector, threshold: int
) -> None:
    """Narrow `words` to each query's k highest scores after dropout, lower keys first."""
    low, high = splat(2**31 - 1), splat(-(2**31))
    for key in range(len(scores)):
        score = load(scores, (key, 0)) * scale
        score = where(dropped(counter + key, threshold) | (score == 0.0), 0.0, score)  # and no -0
        score = where(from_bits(words[key]), minimum(score, math.inf), -math.inf)  # NaN ranks first
        rank = _ordered(as_ints(score))
        store(ranks, (key, 0), rank)
        low, high = minimum(rank, low), maximum(rank + 1, high)

    # Bisect, keeping at least k ranks from `low` up and fewer than k from `high` up. Dropout makes
    # zero a common tie, which halving would take 32 steps to find, so the first two steps try it.
    from_low, from_high = splat(len(scores)), splat(0)
    step = 0
    while to_bits((from_low > k) & (low + 1 < high)):
        halfway = 0.5 * as_floats(_ordered(low)) + 0.5 * as_floats(_ordered(high))
        pivot = splat(step) if step < 2 else _ordered(as_ints(halfway))
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        pivot = where((low < pivot) & (pivot < high), pivot, middle if step >= 2 else low)
        if step >= FLOAT_STEPS:
            pivot = middle
        count = splat(0)
        for key in range(len(scores)):
            count = where(load(ranks, (key, 0)) >= pivot, count + 1, count)
        low, from_low = where(count >= k, pivot, low), where(count >= k, count, from_low)
        high, from_high = where(count < k, pivot, high), where(count < k, count, from_high)
        step += 1

    places = k - from_high
    for key in range(len(scores)):
        rank = load(ranks, (key, 0))
        tied = (rank >= low) & (rank < high) & (places > 0)
        places = where(tied, places - 1, places)
        words[key] &= to_bits((rank >= high) | tied)


@kernel
def forward(
    query: Array,
    key: Array,
    value: Array,
    words: Array,
    out: Array,
    scale: float,
    k: int,
    draw_keys: Array,
    threshold: int,
    s: Scratch,
    start: int,
    stop: int,
) -> None:
    """Attend in heads `start` to `stop`. If k > 0, first narrow `words` in place by rank."""
    _, heads, queries, _ = query.shape
    for index in range(start, stop):
        head = divmod(index, heads)
        _read(key, head, np.intp(0), s.keys.tokens)
        _read(value, head, np.intp(0), s.wide)
        for first in range(0, queries, LANES):
            kept = words[head[0], head[1], first // LANES]
            low, high = _span(kept)
            weights, kept = s.weights[low:high], kept[low:high]
            rows = _whole_rows(min(queries - first, LANES))
            _read(query, head, first, s.tile.tokens)
            _dot_with_keys(s.keys.words[low:high], s.tile.words, s.across, weights, s.spans)
            if 0 < k < high - low:
                position = (lanes() + (head[1] * queries + first)) * key.shape[2] + low
                _select(weights, kept, s.ranks, k, scale, position + draw_keys[head[0]], threshold)
            _softmax(weights, kept, scale)
            _keys_of_queries(kept, s.spans)
            multiply(weights.T, s.wide[low:high], s.outputs[:rows], np.bool_(False), s.spans)
            _write(s.outputs, head, first, out)


@kernel
def backward(
    query: Array,
    key: Array,
    value: Array,
    words: Array,
    gradient: Array,
    query_gradient: Array,
    key_gradient: Array,
    value_gradient: Array,
    scale: float,
    s: Scratch,
    start: int,
    stop: int,
) -> None:
    """The weights are computed again from the words that `forward` left."""
    _, heads, queries, _ = query.shape
    for index in range(start, stop):
        head = divmod(index, heads)
        _read(key, head, np.intp(0), s.keys.tokens)
        _read(key, head, np.intp(0), s.wide)
        _read(value, head, np.intp(0), s.values.tokens)
        _clear(s.key_sums)
        _clear(s.value_sums)
        for first in range(0, queries, LANES):
            kept = words[head[0], head[1], first // LANES]
            low, high = _span(kept)
            weights, slopes = s.weights[low:high], s.slopes[low:high]
            rows = _whole_rows(min(queries - first, LANES))
            _read(query, head, first, s.tile.tokens)
            _read(query, head, first, s.queries[:rows])
            _dot_with_keys(s.keys.words[low:high], s.tile.words, s.across, weights, s.spans)
            _softmax(weights, kept[low:high], scale)
            _read(gradient, head, first, s.tile.tokens)
            _read(gradient, head, first, s.outputs[:rows])
            _dot_with_keys(s.values.words[low:high], s.tile.words, s.across, slopes, s.spans)

            mean = splat(0.0)
            for row in range(high - low):
                mean += load(weights, (row, 0)) * load(slopes, (row, 0))
            for row in range(high - low):
                slope = load(weights, (row, 0)) * (load(slopes, (row, 0)) - mean) * scale
                store(slopes, (row, 0), slope)

            _queries_of_keys(kept[low:high], rows, s.spans)
            multiply(weights, s.outputs[:rows], s.value_sums[low:high], np.bool_(True), s.spans)
            multiply(slopes, s.queries[:rows], s.key_sums[low:high], np.bool_(True), s.spans)
            _keys_of_queries(kept[low:high], s.spans)
            multiply(slopes.T, s.wide[low:high], s.query_sums[:rows], np.bool_(False), s.spans)
            _write(s.query_sums, head, first, query_gradient)
        _write(s.key_sums, head, np.intp(0), key_gradient)
        _write(s.value_sums, head, np.intp(0), value_gradient)
