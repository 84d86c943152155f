"""Σ_j LeakyReLU(x_i + y_j) m_j for every i, in time that is linear in the ROIs once sorted.

The sum is x_i Σ g_j m_j + Σ g_j y_j m_j, where g_j is 1 if x_i + y_j > 0, and else the slope. The
positive terms are those of the largest y_j, so running sums down the sorted y give both for any i.
"""

from typing import NamedTuple

from .functions import add_to
from .simd import Array, kernel, load, routine, splat, store, total
from .tensors import LANES

Sorted = tuple[Array, Array]  # values, and their indices from the smallest up


class Scratch(NamedTuple):
    counts: Array  # for each i, how many j make x_i + y_j positive
    running: Array  # (count, 2, LANES): the sums of m_j and of y_j m_j over that many largest y_j


@routine
def _count(x: Array, x_order: Array, y: Array, y_order: Array, counts: Array) -> None:
    count = 0
    for i in x_order:
        while count < len(y) and x[i] + y[y_order[len(y) - 1 - count]] > 0:
            count += 1
        counts[i] = count


@routine
def _filter(
    xs: Sorted,
    ys: Sorted,
    m: Array,
    slope: float,
    s: Scratch,
    sums: Array | None,
    along: Array | None,
    slopes: Array | None,
) -> None:
    """Adds the sums to `sums`. Adds to `slopes` how their products with `along` change with x."""
    (x, x_order), (y, y_order) = xs, ys
    _count(x, x_order, y, y_order, s.counts)
    for column in range(0, m.shape[1], LANES):
        plain = weighted = splat(0.0)
        for count in range(len(y) + 1):
            if count:
                j = y_order[len(y) - count]
                plain += load(m, (j, column))
                weighted += load(m, (j, column)) * y[j]
            store(s.running, (count, 0, 0), plain)
            store(s.running, (count, 1, 0), weighted)
        for i in range(len(x)):
            gain = slope * plain + (1 - slope) * load(s.running, (s.counts[i], 0, 0))
            if sums is not None:
                offset = slope * weighted + (1 - slope) * load(s.running, (s.counts[i], 1, 0))
                add_to(sums, (i, column), gain * x[i] + offset)
            if along is not None and slopes is not None:
                slopes[i] += total(gain * load(along, (i, column)))


@kernel
def forward(
    rows: Array,
    columns: Array,
    weight: Array,
    row_order: Array,
    column_order: Array,
    slope: float,
    out: Array,
    s: Scratch,
) -> None:
    for subject in range(len(rows)):
        for channel in range(len(weight)):
            at = subject, channel
            row, column = (rows[at], row_order[at]), (columns[at], column_order[at])
            _filter(row, column, weight[channel], slope, s, out[subject], None, None)


@kernel
def backward(
    rows: Array,
    columns: Array,
    weight: Array,
    row_order: Array,
    column_order: Array,
    slope: float,
    gradient: Array,
    to_rows: Array,
    to_columns: Array,
    to_weight: Array,
    s: Scratch,
) -> None:
    """The weight's gradient is the same sum, with rows and columns exchanged."""
    for subject in range(len(rows)):
        for channel in range(len(weight)):
            at, given, own = (subject, channel), gradient[subject], weight[channel]
            row, column = (rows[at], row_order[at]), (columns[at], column_order[at])
            _filter(row, column, own, slope, s, None, given, to_rows[at])
            _filter(column, row, given, slope, s, to_weight[channel], own, to_columns[at])
