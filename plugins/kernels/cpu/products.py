"""A small matrix product, whose sums stay in registers."""

import numpy as np

from .simd import Array, broadcast, load, multiply_add, routine, splat, store
from .tensors import LANES

ROWS = 4  # of a matrix product, summed at once


@routine
def multiply(a: Array, b: Array, out: Array, add: bool, spans: Array) -> None:
    """out = a @ b, or out += a @ b. `a` may have any strides, and is zero outside any `spans`."""
    zero = splat(0.0)
    for column in range(0, out.shape[1], LANES):
        for row in range(0, out.shape[0], ROWS):
            s0 = s1 = s2 = s3 = zero
            if add:
                s0, s1 = load(out, (row, column)), load(out, (row + 1, column))
                s2, s3 = load(out, (row + 2, column)), load(out, (row + 3, column))
            first = np.intp(spans[row // ROWS, 0]) if len(spans) else 0
            last = np.intp(spans[row // ROWS, 1]) if len(spans) else len(b)
            for inner in range(first, last):
                right = load(b, (inner, column))
                s0 = multiply_add(broadcast(a, (row, inner)), right, s0)
                s1 = multiply_add(broadcast(a, (row + 1, inner)), right, s1)
                s2 = multiply_add(broadcast(a, (row + 2, inner)), right, s2)
                s3 = multiply_add(broadcast(a, (row + 3, inner)), right, s3)
            store(out, (row, column), s0)
            store(out, (row + 1, column), s1)
            store(out, (row + 2, column), s2)
            store(out, (row + 3, column), s3)
