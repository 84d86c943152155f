"""Paired tests, and the words for their outcomes, which pages and `bench compare` share."""

import math
from dataclasses import dataclass

import numpy as np

from .resampling import LEVEL, Estimate

POWER = 0.8
MARGIN = 0.05  # a test has the power to call two models alike if it could detect this difference

ABOVE_CHANCE, NOT_ABOVE_CHANCE, NO_VERDICT = "above chance", "not above chance", "no verdict"
ALIKE, INCONCLUSIVE = "not significantly different", "inconclusive"


@dataclass(frozen=True)
class Difference:
    value: float
    interval: tuple[float, float] | None = None
    p: float | None = None
    detectable: float | None = None  # the least true difference that is found four times in five
    why_no_verdict: str | None = None  # given exactly where there is no p

    @property
    def significant(self) -> bool | None:
        return None if self.p is None else self.p < LEVEL

    @property
    def verdict(self) -> str:
        """On the first of two models."""
        if self.p is None:
            return NO_VERDICT
        if self.significant:
            return "better" if self.value > 0 else "worse"
        return ALIKE if (self.detectable or 0) <= MARGIN else INCONCLUSIVE

    @property
    def chance_verdict(self) -> str:
        """Where this is an AUC less one half."""
        if self.p is None:
            return NO_VERDICT
        return ABOVE_CHANCE if self.verdict == "better" else NOT_ABOVE_CHANCE


def difference(first: Estimate, second: Estimate, same_seeds: bool) -> Difference:
    """A t test of first − second, whose variance is that over subjects plus that over seeds.

    Seeds are redrawn n − 1 at a time, together where the models share them. That variance is
    s² / n exactly, so it needs no draws. The degrees of freedom are Satterthwaite's.
    """
    from scipy.special import stdtr, stdtrit

    value = first.value - second.value
    if first.too_few:
        return Difference(value, why_no_verdict=first.too_few)
    runs = [first.by_seed - second.by_seed] if same_seeds else [first.by_seed, second.by_seed]
    sources = [(own.var(ddof=1) / len(own), len(own) - 1.0) for own in runs if len(own) > 1]
    sources.append((np.var(first.draws - second.draws), first.freedom))
    variance = sum(share for share, _ in sources)
    if (error := math.sqrt(variance)) < 1e-12:
        return Difference(value, (value, value), float(abs(value) < 1e-12), 0.0)
    freedom = 1 / sum((share / variance) ** 2 / free for share, free in sources)
    reach, margin = (float(stdtrit(freedom, q)) * error for q in (1 - LEVEL / 2, POWER))
    p = 2 * float(stdtr(freedom, -abs(value) / error))
    return Difference(value, (max(value - reach, -1), min(value + reach, 1)), p, reach + margin)


def against_chance(auc: Estimate) -> Difference:
    """The same test against a model that gives everyone one score."""
    chance = Estimate(np.array([0.5]), np.full_like(auc.draws, 0.5), auc.effective)
    return difference(auc, chance, same_seeds=False)


def holm(ps: list[float]) -> list[float]:
    """The i-th smallest of m p-values times m − i + 1, and never below a smaller one's."""
    order = np.argsort(ps, kind="stable")
    adjusted = np.empty(len(ps))
    adjusted[order] = np.maximum.accumulate(np.sort(ps) * np.arange(len(ps), 0, -1))
    return adjusted.clip(max=1).tolist()
