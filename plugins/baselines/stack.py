"""Our own entry: a ridge regression on each view of a subject, joined by cross-validation."""

import functools
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from ...registry import Context, Scaler, State, Subjects
from ...registry.connectivity import connectivity, edges, fit_tangents, spread_over_rois, tangents
from ...registry.numerics import Array, centred_within, log_loss, sigmoid
from ...registry.threads import one_blas_thread
from .._development import DEVELOPMENT
from ._linear import gram
from .spectrum import band_power

PENALTIES = 10.0 ** np.arange(-1, 3.1, 0.5)  # for features of mean squared norm 1
USUAL_WEIGHT, WEIGHT_DEVIATION = 2.0, 2.0  # a prior. A view that stood alone would get about 4.


class Stack:
    """Tangent connectivity, correlations, band power and phenotypes, each compared within site."""

    version = 1
    deterministic = True
    needs = ("series", "site")
    accepts = ("phenotypes",)
    developed_on: ClassVar = DEVELOPMENT
    decided = (
        "Features and labels are centred on their site's training mean, so the site earns nothing. "
        "A new site is centred on the overall mean.",
        "Each view's penalty, and the views' non-negative weights, come from leave-one-out "
        "predictions of the training subjects.",
        "Where a run's TR is not known, its bands are those of a TR of 2 s.",
    )

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None:
        known = train + validation
        labels, (sites, site) = known.labels, np.unique(known.sites, return_inverse=True)
        self.scaler = Scaler.fit(known.phenotypes_if_any)
        found, self.whitening = fit_tangents(connectivity(known.runs, "covariance"))
        views = self._views(known, found)
        directions, held_out = zip(*(_ridge(view, labels, site) for view in views), strict=True)

        cases, sizes = np.bincount(site, labels), np.bincount(site)
        odds = np.log((cases + 0.5) / (sizes - cases + 0.5))
        shares = _join(np.column_stack(held_out), labels, odds[site])
        self.weights = np.concatenate([s * d for s, d in zip(shares, directions, strict=True)])
        self.shares = dict(
            zip(("tangent", "corr", "power", "pheno"), shares.tolist(), strict=False)
        )

        scores, prior = self._scores(views), np.log(labels.mean() / (1 - labels.mean()))
        self.overall = float(prior - scores.mean())
        offsets = prior - np.bincount(site, scores) / sizes
        self.by_site = dict(zip(sites.tolist(), offsets.tolist(), strict=True))

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        offsets = [self.by_site.get(site, self.overall) for site in subjects.sites]
        return sigmoid(self._scores(self._views(subjects)) + offsets)

    def contributions(self, subjects: Subjects) -> NDArray[np.float32]:
        """Of each edge, with each ROI's band power on the diagonal."""
        tangent, corr, power, *_ = self._terms(self._views(subjects))
        rois = np.arange(len(self.whitening))
        found = spread_over_rois(tangent + corr, len(rois))
        found[:, rois, rois] = power.reshape(len(subjects), -1, len(rois)).sum(1)
        return found

    def state(self) -> State:
        arrays = {"weights": self.weights, "whitening": self.whitening, **self.scaler.arrays()}
        values = {"overall": self.overall, "by_site": self.by_site, "shares": self.shares}
        return State(arrays, values)

    def restore(self, state: State, context: Context) -> None:
        self.weights, self.whitening = state.arrays["weights"], state.arrays["whitening"]
        self.overall, self.by_site = state.values["overall"], state.values["by_site"]
        self.scaler, self.shares = Scaler.restore(state.arrays), state.values["shares"]

    def _views(self, subjects: Subjects, tangent: Array | None = None) -> list[Array]:
        if tangent is None:
            tangent = tangents(connectivity(subjects.runs, "covariance"), self.whitening)
        views = [edges(tangent), np.arctanh(0.999 * edges(connectivity(subjects.runs)))]
        views += [band_power(subjects), self.scaler(subjects.phenotypes_if_any)]
        return [view for view in views if view.size]

    def _scores(self, views: list[Array]) -> NDArray[np.float64]:
        return np.sum([terms.sum(1) for terms in self._terms(views)], 0)

    def _terms(self, views: list[Array]) -> Iterator[Array]:
        weights = np.split(self.weights, np.cumsum([view.shape[1] for view in views])[:-1])
        return (view * own for view, own in zip(views, weights, strict=True))


def _ridge(features: Array, labels: Array, site: Array) -> tuple[Array, Array]:
    """Ridge regression with a free intercept for each site.

    Returns its weights, and what they would give each subject, against the mean of their site,
    had that subject been left out.
    """
    sizes, centred = np.bincount(site)[site], functools.partial(centred_within, site)
    products = gram(features, features.mean(0, dtype=np.float64))
    with one_blas_thread():
        products, targets = centred(centred(products).T), centred(labels)
        scale = max(np.trace(products) / len(labels), 1e-12)
        values, vectors = np.linalg.eigh(products / scale)
        rest = np.maximum(1 - 1 / sizes, 1e-9)  # 1 − the intercept's leverage
        tried = []
        for penalty in PENALTIES:
            dual = vectors @ (vectors.T @ targets / (values + penalty))
            leverage = vectors**2 @ (values / (values + penalty))
            errors = np.where(sizes > 1, penalty * dual / (rest - leverage), 0)
            tried.append((errors @ errors, dual, targets / rest - errors))
        _, dual, held_out = min(tried, key=lambda attempt: attempt[0])
        dual = centred(dual) / scale
    return np.einsum("s,sf->f", dual, features), held_out


def _join(held_out: Array, labels: Array, offsets: Array) -> Array:
    """Logistic regression on the views' predictions, with no negative weight."""
    from scipy.optimize import minimize

    def cost(weights: Array) -> float:
        prior = np.sum((weights - USUAL_WEIGHT) ** 2) / (2 * WEIGHT_DEVIATION**2)
        return len(labels) * log_loss((held_out * weights).sum(1) + offsets, labels) + prior

    start = np.full(held_out.shape[1], USUAL_WEIGHT)
    return minimize(cost, start, bounds=[(0, None)] * len(start)).x
