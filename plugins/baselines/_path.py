"""L2 logistic regression at many strengths at once, to choose among them.

It is several times as quick as a call to scikit-learn for each, which permutation tests repeat.
"""

import numpy as np

from ...registry.numerics import Array

TOLERANCE, MAX_STEPS = 1e-9, 300


def principal_axes(fitting: Array, held_out: Array) -> tuple[Array, Array]:
    """Both sets of rows on the first's principal axes, and then a column for the intercept."""
    mean = fitting.mean(0)
    _, axes = np.linalg.eigh((fitting - mean).T @ (fitting - mean))
    first, second = (
        np.c_[(rows - mean) @ axes, np.ones(len(rows))] for rows in (fitting, held_out)
    )
    return first, second


def logistic_path(rows: Array, labels: Array, strengths: Array) -> Array:
    """A column of weights for each value of C, by conjugate gradients.

    On principal axes the Hessian is nearly diagonal, so that diagonal preconditions them well.
    """
    penalty = np.outer(np.arange(rows.shape[1], 0, -1) > 1, 1 / strengths)  # none on the intercept
    sizes = np.square(rows).sum(0)[:, None]
    weights, margins = np.zeros(penalty.shape), np.zeros((len(rows), len(strengths)))
    direction, last_scaled, last_size = weights, weights, np.ones(len(strengths))
    for _ in range(MAX_STEPS):
        chances = (1 + np.tanh(margins / 2)) / 2
        curvature = chances * (1 - chances) + 1e-12
        gradient = rows.T @ (chances - labels[:, None]) + penalty * weights
        scaled = gradient / (curvature.mean(0) * sizes + penalty)
        if (size := (gradient * scaled).sum(0) + 1e-300).max() < TOLERANCE:
            break
        kept = np.maximum((size - (gradient * last_scaled).sum(0)) / last_size, 0)
        direction, last_scaled, last_size = kept * direction - scaled, scaled, size
        moves = rows @ direction
        bend = (curvature * moves**2).sum(0) + (penalty * direction**2).sum(0) + 1e-300
        # Newton's step along that line, but never so far that a margin leaves its estimate behind.
        furthest = 4 / (np.abs(moves).max(0) + 1e-300)
        step = np.clip(-(gradient * direction).sum(0) / bend, -furthest, furthest)
        weights, margins = weights + step * direction, margins + step * moves
    return weights
