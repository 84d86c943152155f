"""ComBat: each site's features get the same mean and variance, by empirical Bayes."""

from collections.abc import Mapping

import numpy as np

from ...registry import BenchError, State
from ...registry.numerics import Array

TOLERANCE, MAX_STEPS = 1e-6, 100


class Combat:
    """Takes out each site's shift and scale, as learned from training subjects."""

    version = 1
    covariates = ("site",)
    citation = "Johnson et al. 2007; Fortin et al. 2018"
    decided = (
        "The priors are parametric. No covariate is preserved, since the diagnosis of a test "
        "subject must not be read.",
        "A site with one training subject keeps its scale.",
    )

    def fit(self, features: Array, covariates: Mapping[str, Array]) -> None:
        sites, site = np.unique(covariates["site"][:, 0], return_inverse=True)
        self.sites = sites.tolist()
        by_site = [features[site == number].astype(float) for number in range(len(sites))]
        self.mean = features.mean(0, dtype=float)
        pooled = np.sqrt(sum(len(own) * own.var(0) for own in by_site) / len(features))
        varies = pooled > 1e-9
        self.shifts = np.zeros((len(sites), features.shape[1]))
        self.scales = np.ones_like(self.shifts)
        for number, own in enumerate(by_site if len(sites) > 1 and varies.sum() > 1 else ()):
            shift, variance = _shrunk((own - self.mean)[:, varies] / pooled[varies])
            self.shifts[number, varies] = shift * pooled[varies]
            self.scales[number, varies] = np.sqrt(variance)

    def correct(self, features: Array, covariates: Mapping[str, Array]) -> Array:
        sites = covariates["site"][:, 0].tolist()
        if unseen := sorted({*sites} - {*self.sites}):
            raise BenchError(
                f"combat has no training subject from the site {unseen[0]}, and could learn its "
                "shift only from those who are tested. Use a split such as kfold, in which every "
                "site is trained on, or leave out combat."
            )
        rows = [*map(self.sites.index, sites)]
        return (features - self.mean - self.shifts[rows]) / self.scales[rows] + self.mean

    def state(self) -> State:
        arrays = {"mean": self.mean, "shifts": self.shifts, "scales": self.scales}
        return State(arrays, {"sites": self.sites})

    def restore(self, state: State) -> None:
        self.mean, self.shifts, self.scales = map(
            state.arrays.__getitem__, ("mean", "shifts", "scales")
        )
        self.sites = state.values["sites"]


def _shrunk(standardized: Array) -> tuple[Array, Array]:
    """One site's mean and variance of each feature, drawn towards those of all its features."""
    count, means = len(standardized), standardized.mean(0)
    centre, spread = means.mean(), means.var(ddof=1)

    def shift(variance: Array) -> Array:
        return (count * spread * means + variance * centre) / (count * spread + variance)

    if count == 1:
        return shift(np.ones_like(means)), np.ones_like(means)
    variance = observed = standardized.var(0, ddof=1)
    # The inverse gamma prior on the variances, from their mean and their own variance.
    shape = 2 + observed.mean() ** 2 / max(observed.var(ddof=1), 1e-12)
    scale = max(observed.mean(), 1e-12) * (shape - 1)
    for _ in range(MAX_STEPS):
        squares = (count - 1) * observed + count * (means - shift(variance + 1e-12)) ** 2
        variance, before = (squares / 2 + scale) / (count / 2 + shape - 1), variance
        if np.abs(variance - before).max() < TOLERANCE:
            break
    return shift(variance), variance
