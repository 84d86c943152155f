"""Dropout whose draws are hashed on the spot, and so never stored. A row is a subject."""

from .functions import dropped
from .simd import Array, kernel, lanes, load, store, where
from .tensors import LANES


@kernel
def drop(
    values: Array,
    signs: Array | None,
    stream: Array | None,
    out: Array,
    slope: float,
    shift: float,
    keys: Array,
    threshold: int,
    scale: float,
    start: int,
    stop: int,
) -> None:
    """`values` after dropout, plus `stream` if there is one.

    With `signs`, values are first multiplied by `slope` where those are not positive, and shifted.
    """
    width = out.shape[1]
    for row in range(start, stop):
        for first in range(0, width, LANES):
            column = min(first, width - LANES)  # the last vector may overlap the one before
            result = load(values, (row, column))
            if signs is not None:
                result = where(load(signs, (row, column)) > 0.0, result, result * slope) + shift
            result = where(dropped(lanes() + (keys[row] + column), threshold), 0.0, result * scale)
            if stream is not None:
                result += load(stream, (row, column))
            store(out, (row, column), result)
