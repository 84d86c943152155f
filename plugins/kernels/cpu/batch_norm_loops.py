"""Batch normalisation and PReLU of (row, channel). Each function takes one block of rows.

`columns` has a row each for the mean, the inverse deviation, the weight and the bias.
"""

from .functions import add_to
from .simd import Array, Vector, inlined, kernel, load, store, where
from .tensors import LANES


@kernel
def moments(x: Array, near: Array, sums: Array) -> None:
    """Adds the sums and the squares of x − `near`. Taken about zero, they would lose digits."""
    for row in range(len(x)):
        for c in range(0, x.shape[1], LANES):
            centred = load(x, (row, c)) - load(near, (c,))
            add_to(sums, (0, c), centred)
            add_to(sums, (1, c), centred * centred)


@inlined
def _normed(x: Array, columns: Array, row: int, c: int, slope: float) -> tuple[Vector, ...]:
    """Standardised, then scaled and shifted, and the PReLU's slope there."""
    standard = (load(x, (row, c)) - load(columns, (0, c))) * load(columns, (1, c))
    scaled = standard * load(columns, (2, c)) + load(columns, (3, c))
    return standard, scaled, where(scaled > 0.0, 1.0, slope)


@kernel
def forward(x: Array, columns: Array, slope: float, out: Array) -> None:
    for row in range(len(x)):
        for c in range(0, x.shape[1], LANES):
            _, scaled, through = _normed(x, columns, row, c, slope)
            store(out, (row, c), scaled * through)


@kernel
def parameter_gradients(
    gradient: Array, x: Array, columns: Array, slope: float, sums: Array
) -> None:
    """Adds those of the weight, the bias and the slope to the rows of `sums`."""
    for row in range(len(x)):
        for c in range(0, x.shape[1], LANES):
            standard, scaled, through = _normed(x, columns, row, c, slope)
            given = load(gradient, (row, c))
            add_to(sums, (0, c), given * through * standard)
            add_to(sums, (1, c), given * through)
            add_to(sums, (2, c), where(scaled > 0.0, 0.0, given * scaled))


@kernel
def backward(
    gradient: Array, x: Array, columns: Array, slope: float, means: Array, out: Array
) -> None:
    """`means` are the sums of `parameter_gradients`, over the number of rows."""
    for row in range(len(x)):
        for c in range(0, x.shape[1], LANES):
            standard, _, through = _normed(x, columns, row, c, slope)
            own = load(gradient, (row, c)) * through - load(means, (1, c))
            own -= standard * load(means, (0, c))
            store(out, (row, c), own * load(columns, (1, c)) * load(columns, (2, c)))
