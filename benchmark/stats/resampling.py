"""Intervals and paired tests, from resampling the tested subjects."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..report.entries import Design
from .metrics import THRESHOLD

RESAMPLES, LEVEL, POWER = 2000, 0.05, 0.8
METRICS = ("auc_within_site", "auc", "accuracy", "balanced_accuracy", "sensitivity", "specificity")
# Under cross-validation each pair of subjects meets twice, once with each in training. For a linear
# model with no signal that doubles the variance, and resampling fixed scores cannot see it.
REUSE = 2.0

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """One metric of one model."""

    by_seed: Values
    draws: Values  # the mean over seeds, in each resample of the subjects

    @property
    def value(self) -> float:
        return float(self.by_seed.mean())

    @property
    def interval(self) -> tuple[float, float]:
        """95%, over subjects."""
        low, high = np.quantile(self.draws, [LEVEL / 2, 1 - LEVEL / 2]).clip(0, 1).tolist()
        return low, high

    @property
    def seed_deviation(self) -> float | None:
        return float(self.by_seed.std(ddof=1)) if len(self.by_seed) > 1 else None


@dataclass(frozen=True)
class Difference:
    value: float
    interval: tuple[float, float]
    p: float
    detectable: float  # the least true difference that would be found four times in five


class Bootstrap:
    """Subjects are redrawn within their site and label, and every model gets the same draws."""

    def __init__(self, design: Design, resamples: int = RESAMPLES) -> None:
        self.design, self.resamples = design, resamples
        self.strata = _groups(2 * np.unique(design.site, return_inverse=True)[1] + design.label)
        # Resampling a stratum of n gives (n − 1) / n of its variance.
        count = len(design.label)
        shortfall = count / max(count - len(self.strata), 1)
        self.widening = math.sqrt(shortfall * (REUSE if len(np.unique(design.fold)) > 1 else 1))

    @functools.cached_property
    def counts(self) -> NDArray[np.float32]:
        """Subjects × resamples: how often each is drawn. The first column draws everyone once."""
        design = self.design
        counts = np.ones((len(design.label), self.resamples + 1), np.float32)
        rng = np.random.RandomState(0)  # whose stream no NumPy release changes
        for rows in self.strata:
            drawn = rng.randint(len(rows), size=(len(rows), self.resamples))
            places = drawn * self.resamples + np.arange(self.resamples)
            counts[rows, 1:] = np.bincount(places.ravel(), minlength=drawn.size).reshape(
                drawn.shape
            )
        return counts

    def estimates(self, scores: Values) -> dict[str, Estimate | None]:
        """Each of METRICS, from seeds × subjects. None is undefined."""
        label = self.design.label
        right = (scores > THRESHOLD) == label
        sensitivity, specificity = (self._share(right, label == value) for value in (1, 0))
        balanced = (
            sensitivity
            and specificity
            and Estimate(
                (sensitivity.by_seed + specificity.by_seed) / 2,
                (sensitivity.draws + specificity.draws) / 2,
            )
        )
        return {
            "auc_within_site": self.auc(scores, self.design.cell),
            "auc": self.auc(scores, self.design.fold),
            "accuracy": self._share(right, label >= 0),
            "balanced_accuracy": balanced,
            "sensitivity": sensitivity,
            "specificity": specificity,
        }

    def auc(self, scores: Values, groups: NDArray[np.int64]) -> Estimate | None:
        """Σ m n ψ / Σ m n over the case-control pairs of each group, drawn m and n times.

        ψ is 1 where the case scores higher and ½ for a tie, averaged over seeds.
        """
        by_seed, (wins, pairs) = np.zeros(len(scores)), np.zeros((2, self.resamples + 1))
        for rows in _groups(groups):
            cases, controls = (rows[self.design.label[rows] == value] for value in (1, 0))
            total = np.zeros((len(cases), len(controls)), np.float32)
            for seed, own in enumerate(scores):
                signs = np.sign(own[cases, None] - own[controls])
                by_seed[seed] += signs.sum()
                total += signs
            # These are whole numbers, so the sums are exact in any order, on any machine.
            drawn, against = self.counts[cases], self.counts[controls]
            wins += (total @ against * drawn).sum(0, dtype=float)
            pairs += drawn.sum(0, dtype=float) * against.sum(0, dtype=float)
        if not pairs[0]:
            return None
        # A resample that holds no pair says nothing.
        draws = np.divide(wins, pairs * len(scores), out=np.zeros_like(wins), where=pairs > 0)
        return self._widened((1 + by_seed / pairs[0]) / 2, (1 + draws[1:]) / 2)

    def _share(self, right: NDArray[np.bool_], among: NDArray[np.bool_]) -> Estimate | None:
        if not among.any():
            return None
        hits = (right.sum(0) * among).astype(np.float32) @ self.counts[:, 1:]
        return self._widened(
            right[:, among].mean(1), hits.astype(float) / (len(right) * among.sum())
        )

    def _widened(self, by_seed: Values, draws: Values) -> Estimate:
        return Estimate(by_seed, by_seed.mean() + self.widening * (draws - by_seed.mean()))


def difference(first: Estimate, second: Estimate, same_seeds: bool) -> Difference:
    """A t test of first − second, whose variance is that over subjects plus that over seeds.

    Seeds are redrawn n − 1 at a time, together where the models share them. That variance is
    s² / n exactly, so it needs no draws. The degrees of freedom are Satterthwaite's.
    """
    from scipy.special import stdtr, stdtrit

    runs = [first.by_seed - second.by_seed] if same_seeds else [first.by_seed, second.by_seed]
    seeds = [(own.var(ddof=1) / len(own), len(own) - 1) for own in runs if len(own) > 1]
    variance = np.var(first.draws - second.draws) + sum(share for share, _ in seeds)
    value, error = first.value - second.value, math.sqrt(variance)
    if error < 1e-12:
        return Difference(value, (value, value), float(abs(value) < 1e-12), 0.0)
    freedom = 1 / max(sum((share / variance) ** 2 / free for share, free in seeds), 1e-6)
    reach, margin = (float(stdtrit(freedom, q)) * error for q in (1 - LEVEL / 2, POWER))
    p = 2 * float(stdtr(freedom, -abs(value) / error))
    return Difference(value, (max(value - reach, -1), min(value + reach, 1)), p, reach + margin)


def holm(ps: list[float]) -> list[float]:
    """The i-th smallest of m p-values times m − i + 1, and never below a smaller one's."""
    order = np.argsort(ps, kind="stable")
    adjusted = np.empty(len(ps))
    adjusted[order] = np.maximum.accumulate(np.sort(ps) * np.arange(len(ps), 0, -1))
    return adjusted.clip(max=1).tolist()


def _groups(groups: NDArray[np.int64]) -> list[NDArray[np.intp]]:
    return [np.flatnonzero(groups == group) for group in np.unique(groups)]
