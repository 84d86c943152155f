"""One subject's edges, LeakyReLU(rows[i] + columns[j]), as (i, j, channel)."""

from .functions import add_to
from .simd import Array, kernel, load, splat, store, total, where
from .tensors import LANES


@kernel
def spread(rows: Array, columns: Array, slope: float, edges: Array) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            for c in range(0, rows.shape[1], LANES):
                edge = load(rows, (i, c)) + load(columns, (j, c))
                store(edges, (i, j, c), where(edge > 0.0, edge, edge * slope))


@kernel
def spread_backward(
    gradient: Array, rows: Array, columns: Array, slope: float, for_rows: Array, for_columns: Array
) -> None:
    """It adds to both results."""
    for i in range(len(rows)):
        for j in range(len(columns)):
            for c in range(0, rows.shape[1], LANES):
                edge, given = load(rows, (i, c)) + load(columns, (j, c)), load(gradient, (i, j, c))
                given = where(edge > 0.0, given, given * slope)
                add_to(for_rows, (i, c), given)
                add_to(for_columns, (j, c), given)


@kernel
def weigh(rows: Array, columns: Array, slope: float, weight: Array, out: Array) -> None:
    """A filter with one output needs neither a matrix product nor stored edges."""
    for i in range(len(rows)):
        sums = splat(0.0)
        for c in range(0, rows.shape[1], LANES):
            row = load(rows, (i, c))
            for j in range(len(columns)):
                edge = row + load(columns, (j, c))
                sums += where(edge > 0.0, edge, edge * slope) * load(weight, (j, c))
        out[i, 0] = total(sums)


@kernel
def weigh_backward(
    gradient: Array, rows: Array, columns: Array, slope: float, weight: Array,
    for_rows: Array, for_columns: Array, for_weight: Array,
) -> None:  # fmt: skip
    """It adds to all three results."""
    for j in range(len(columns)):
        for c in range(0, rows.shape[1], LANES):
            column, own = load(columns, (j, c)), load(weight, (j, c))
            slopes = actives = splat(0.0)
            for i in range(len(rows)):
                edge = load(rows, (i, c)) + column
                given = where(edge > 0.0, 1.0, slope) * gradient[i, 0]
                slopes, actives = slopes + given, actives + given * edge
                add_to(for_rows, (i, c), given * own)
            add_to(for_columns, (j, c), slopes * own)
            add_to(for_weight, (j, c), actives)
