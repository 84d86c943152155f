"""Platt's scaling. Heavy dropout leaves a network's logits in order, but shifted and too sure."""

import numpy as np

from ...registry.numerics import Array, log_loss

SLOPES = (0.01, 5)  # never negative, so that the order of the subjects stays


def slope_and_offset(logits: Array, labels: Array, weights: Array | None) -> tuple[float, float]:
    from scipy.optimize import minimize

    cases, controls = labels.sum(), (1 - labels).sum()
    # Short of 0 and 1, so that a few subjects who happen to be parted give no certainty.
    targets = np.where(labels, (cases + 1) / (cases + 2), 1 / (controls + 2))
    found = minimize(
        lambda line: log_loss(line[0] * logits + line[1], targets, weights),
        [1, 0],
        bounds=[SLOPES, (None, None)],
    )
    return float(found.x[0]), float(found.x[1])
