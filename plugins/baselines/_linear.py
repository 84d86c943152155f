"""A linear classifier, fitted in the features or in the subjects, whichever are fewer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...registry import State
from ...registry.numerics import Array, log_loss, sigmoid
from ...registry.reuse import reused
from ...registry.threads import in_threads, one_blas_thread
from ._path import logistic_path, principal_axes

Classifier = Literal["logistic", "svm"]

# Values of C, for features that are centred and scaled to a mean squared norm of 1.
STRENGTHS = 10.0 ** np.arange(-1, 4.1, 0.5)
BLOCK = 2048  # features to a task


@dataclass(frozen=True)
class Linear:
    weights: Array
    intercept: float
    c: float

    def __call__(self, features: Array) -> NDArray[np.float64]:
        """Probabilities."""
        return sigmoid(np.einsum("sf,f->s", features, self.weights) + self.intercept)

    def state(self) -> State:
        return State({"weights": self.weights}, {"intercept": self.intercept, "c": self.c})

    @classmethod
    def restore(cls, state: State) -> "Linear":
        return cls(state.arrays["weights"], state.values["intercept"], state.values["c"])


def fit_linear(
    features: Array, labels: Array, trained: int, classifier: Classifier, c: float | None = None
) -> Linear:
    """Choose C by the log loss of the rows from `trained` on, then fit to all the rows.

    An L2 penalty keeps the weights in the span of the subjects, so the fits need only the Cholesky
    factor of their Gram matrix: a column for each subject, in place of one for each feature. Where
    the features are fewer, they are their own factor.
    """
    from scipy.linalg import solve_triangular

    mean, scale, factor = reused("factor", [features], lambda: _factored(features))
    with one_blas_thread():
        if classifier == "svm":
            strength, slope = _choose_svm(factor, labels, trained, STRENGTHS if c is None else [c])
        else:
            strength, slope = c or _choose_logistic(factor, labels, trained), 1.0
        weights, intercept = _fit(factor, labels, classifier, strength)
        if _is_triangular(factor):
            shares = solve_triangular(factor.T, weights) * slope / scale
            weights = np.einsum("s,sf->f", shares, features) - shares.sum() * mean
        else:
            weights = weights * slope / np.sqrt(scale)
    return Linear(weights, float(slope * intercept - (mean * weights).sum()), float(strength))


def _is_triangular(factor: Array) -> bool:
    return factor.shape[1] == len(factor)


def _split(factor: Array, trained: int) -> tuple[Array, Array]:
    """The training rows and the others, without the columns that are zero in training."""
    used = factor[:, :trained] if _is_triangular(factor) else factor
    return used[:trained], used[trained:]


def _choose_logistic(factor: Array, labels: Array, trained: int) -> float:
    parts = _split(factor, trained)
    fitting, held_out = reused("axes", [factor], lambda: principal_axes(*parts))
    margins = held_out @ logistic_path(fitting, labels[:trained], STRENGTHS)
    return float(STRENGTHS[np.argmin([log_loss(own, labels[trained:]) for own in margins.T])])


def _choose_svm(
    factor: Array, labels: Array, trained: int, strengths: Iterable[float]
) -> tuple[float, float]:
    """C, and the slope without which its margin is no logit."""
    tried, slopes = [], np.geomspace(0.03, 30, 61)
    fitting, held_out = _split(factor, trained)
    for strength in strengths:
        weights, intercept = _fit(fitting, labels[:trained], "svm", strength)
        margins = held_out @ weights + intercept
        tried += [(log_loss(s * margins, labels[trained:]), strength, s) for s in slopes]
    return min(tried)[1:]


def _factored(features: Array) -> tuple[Array, float, Array]:
    mean = features.mean(0, dtype=np.float64)
    if features.shape[1] < len(features):
        scale = np.square(centred := features - mean).sum() / len(features) or 1.0
        return mean, scale, centred / np.sqrt(scale)
    products = gram(features, mean)
    scale = np.trace(products) / len(features) or 1.0
    with one_blas_thread():
        return mean, scale, np.linalg.cholesky(products / scale + 1e-9 * np.eye(len(features)))


def gram(features: Array, mean: Array) -> NDArray[np.float64]:
    """The products of each pair of centred rows, in float64."""

    def half(first: int) -> NDArray[np.float64]:
        total = np.zeros((len(features), len(features)))
        for start in range(first, features.shape[1], 2 * BLOCK):
            centred = features[:, start : start + BLOCK] - mean[start : start + BLOCK]
            total += centred @ centred.T
        return total

    return np.add(*in_threads(half, [0, BLOCK]))


def _fit(features: Array, labels: Array, classifier: Classifier, c: float) -> tuple[Array, float]:
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import SVC

    if classifier == "logistic":
        fitted = LogisticRegression(alpha=1 / c, tol=1e-6, max_iter=2000).fit(features, labels)
        return fitted.coef_[0], fitted.intercept_[0]
    fitted = SVC(C=c, kernel="precomputed").fit(features @ features.T, labels)
    return fitted.dual_coef_[0] @ features[fitted.support_], fitted.intercept_[0]
