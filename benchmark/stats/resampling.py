"""Each metric with its interval, from resampling the tested families."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .held_out import HeldOut, matched_cells
from .metrics import THRESHOLD

RESAMPLES, LEVEL = 2000, 0.05
# Under cross-validation each pair of subjects meets twice, once with each in training. For a linear
# model with no signal that doubles the variance, and resampling fixed scores cannot see it.
REUSE = 2.0
# With one test set it cannot see that another training set would have given another fit.
ONE_SPLIT = 1.2
LEAST_STRATUM = 10  # families. A smaller site's are pooled, since a stratum of one never varies.
LEAST_EFFECTIVE = 10  # cases, and controls. With fewer, no test here holds its rate.
FEW_CONTROLS = 1000  # in a group. Up to here, a product over all pairs is faster than sorting.

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """One metric of one model."""

    by_seed: Values
    draws: Values  # the mean over seeds, in each resample of the families
    # How many independent "cases", "controls" or "subjects" it rests on, in effect.
    effective: dict[str, float]

    @property
    def value(self) -> float:
        return float(self.by_seed.mean())

    @property
    def too_few(self) -> str | None:
        """Why it allows no interval and no test, if it does not."""
        for group, count in self.effective.items():
            if round(count) < LEAST_EFFECTIVE:
                return (
                    f"the independent {group} that it rests on number {count:.0f} in effect, "
                    f"and a test needs {LEAST_EFFECTIVE}"
                )
        return None

    @property
    def freedom(self) -> float:
        """Welch's degrees of freedom, for groups of one variance."""
        counts = np.maximum([*self.effective.values()], 2)
        return float((1 / counts).sum() ** 2 / (1 / counts**2 / (counts - 1)).sum())

    @property
    def interval(self) -> tuple[float, float] | None:
        """95%, over subjects: the percentiles, stretched as Student's t stretches the normal."""
        from scipy.special import ndtri, stdtrit

        if self.too_few:
            return None
        stretch = stdtrit(self.freedom, LEVEL / 2) / ndtri(LEVEL / 2)
        reach = np.quantile(self.draws, [LEVEL / 2, 1 - LEVEL / 2]) - self.value
        low, high = (self.value + stretch * reach).clip(0, 1).tolist()
        return low, high

    @property
    def seed_deviation(self) -> float | None:
        return float(self.by_seed.std(ddof=1)) if len(self.by_seed) > 1 else None


class Bootstrap:
    """Families are redrawn whole, within site and label, and every model gets the same draws.

    A subject without relatives is a family of one. All the folds that test them share one draw.
    """

    def __init__(self, held_out: HeldOut, resamples: int = RESAMPLES) -> None:
        self.held_out, self.resamples = held_out, resamples
        _, first_rows, self.family = np.unique(
            held_out.family, return_index=True, return_inverse=True
        )
        has_case, has_control = (np.bincount(self.family, held_out.label == v) > 0 for v in (1, 0))
        kind = has_case * (1 + has_control)
        stratum = 3 * np.unique(held_out.site[first_rows], return_inverse=True)[1] + kind
        small = np.bincount(stratum)[stratum] < LEAST_STRATUM
        self.strata = _groups(np.where(small, -1 - kind, stratum))
        # Resampling a stratum of n gives (n − 1) / n of its variance.
        shortfall = len(kind) / max(len(kind) - len(self.strata), 1)
        self.widening = math.sqrt(
            shortfall * (REUSE if len(np.unique(held_out.fold)) > 1 else ONE_SPLIT)
        )

    @functools.cached_property
    def counts(self) -> NDArray[np.float32]:
        """Rows × resamples: how often each is drawn. The first column draws everyone once."""
        counts = np.ones((self.family.max() + 1, self.resamples + 1), np.float32)
        rng = np.random.RandomState(0)  # whose stream no NumPy release changes
        for families in self.strata:
            drawn = rng.randint(len(families), size=(len(families), self.resamples))
            places = drawn * self.resamples + np.arange(self.resamples)
            times = np.bincount(places.ravel(), minlength=drawn.size)
            counts[families, 1:] = times.reshape(drawn.shape)
        return counts[self.family]

    def estimates(self, scores: Values) -> dict[str, Estimate | None]:
        """Each metric, from seeds × rows. None is undefined."""
        label = self.held_out.label
        right = (scores > THRESHOLD) == label
        sensitivity = self._share(right, label == 1, "cases")
        specificity = self._share(right, label == 0, "controls")
        balanced, matched = None, matched_cells(self.held_out.cell, self.held_out.match, label)
        if sensitivity and specificity:
            balanced = Estimate(
                (sensitivity.by_seed + specificity.by_seed) / 2,
                (sensitivity.draws + specificity.draws) / 2,
                sensitivity.effective | specificity.effective,
            )
        return {
            "auc_within_site": self.auc(scores, self.held_out.cell),
            "auc": self.auc(scores, self.held_out.fold),
            "accuracy": self._share(right, label >= 0, "subjects"),
            "balanced_accuracy": balanced,
            "sensitivity": sensitivity,
            "specificity": specificity,
            "auc_matched": None if matched is None else self.auc(scores, matched),
        }

    def auc(self, scores: Values, groups: NDArray[np.int64]) -> Estimate | None:
        """Σ m n ψ / Σ m n over the case-control pairs of each group, drawn m and n times.

        ψ is 1 where the case scores higher and ½ for a tie, averaged over seeds.
        """
        label = self.held_out.label
        by_seed, (wins, pairs) = np.zeros(len(scores)), np.zeros((2, self.resamples + 1))
        partners = np.zeros(len(label))
        for rows in _groups(groups):
            cases, controls = (rows[label[rows] == value] for value in (1, 0))
            partners[cases], partners[controls] = len(controls), len(cases)
            # These are whole numbers, so the sums are exact in any order, on any machine.
            drawn, against = self.counts[cases], self.counts[controls]
            lead = _lead(scores[:, cases], scores[:, controls], against)
            wins += (lead * drawn).sum(0, dtype=float)
            for seed, own in enumerate(scores[:, None]):
                by_seed[seed] += _lead(own[:, cases], own[:, controls], against[:, :1]).sum(
                    dtype=float
                )
            pairs += drawn.sum(0, dtype=float) * against.sum(0, dtype=float)
        if not pairs[0]:
            return None
        # A resample that holds no pair says nothing.
        draws = np.divide(wins, pairs * len(scores), out=np.zeros_like(wins), where=pairs > 0)
        effective = {
            "cases": self._effective(partners * (label == 1)),
            "controls": self._effective(partners * (label == 0)),
        }
        return self._widened((1 + by_seed / pairs[0]) / 2, (1 + draws[1:]) / 2, effective)

    def _share(
        self, right: NDArray[np.bool_], among: NDArray[np.bool_], of: str
    ) -> Estimate | None:
        if not among.any():
            return None
        weight = self.held_out.weight * among
        hits, drawn = np.stack([right.mean(0) * weight, weight]) @ self.counts[:, 1:]
        by_seed = right @ weight / weight.sum()
        return self._widened(by_seed, hits / drawn, {of: self._effective(weight)})

    def _effective(self, weight: Values) -> float:
        """Kish's (Σw)² / Σw², over families."""
        weights = np.bincount(self.family, weight)
        return float(weights.sum() ** 2 / (weights**2).sum())

    def _widened(self, by_seed: Values, draws: Values, effective: dict[str, float]) -> Estimate:
        mean = by_seed.mean()
        return Estimate(by_seed, mean + self.widening * (draws - mean), effective)


def _lead(cases: Values, controls: Values, counts: NDArray[np.float32]) -> NDArray[np.float32]:
    """How many drawn controls each case beats, less how many beat it, as cases × resamples.

    The scores are seeds × subjects, and the seeds are added up.
    """
    if controls.shape[1] <= FEW_CONTROLS:
        return np.sign(cases[:, :, None] - controls[:, None]).sum(0, np.float32) @ counts
    lead = np.zeros((cases.shape[1], counts.shape[1]), np.float32)
    for own, theirs in zip(cases, controls, strict=True):
        order = theirs.argsort()
        below = np.pad(counts[order], ((1, 0), (0, 0))).cumsum(0)
        lead += below[theirs[order].searchsorted(own, "left")] - below[-1]
        lead += below[theirs[order].searchsorted(own, "right")]
    return lead


def _groups(groups: NDArray[np.int64]) -> list[NDArray[np.intp]]:
    return [np.flatnonzero(groups == group) for group in np.unique(groups)]
