"""Small formulas that models and the harness share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def sigmoid(logits: Array) -> NDArray[np.float64]:
    """Accurate in both tails, so that confident scores keep their order."""
    return np.exp(-np.logaddexp(0, -logits))


def logits(scores: Array) -> NDArray[np.float64]:
    """Finite, even for a score of 0 or 1."""
    return np.log((scores + 1e-15) / (1 - scores + 1e-15))


def log_loss(logits: Array, labels: Array, weights: Array | None = None) -> float:
    return float(np.average(np.logaddexp(0, logits) - labels * logits, weights=weights))


def centred_within(groups: Array, values: Array) -> Array:
    """Each row of `values` less the mean of its group, such as its site."""
    members = np.equal.outer(np.unique(groups), groups)
    means = members / members.sum(1, keepdims=True) @ values
    return values - means[members.argmax(0)]
