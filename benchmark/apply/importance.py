"""Which ROIs and edges separate held-out cases from controls, and whether that can be trusted."""

import functools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...registry import Estimator, Run, Subjects
from ...registry.numerics import centred_within, logits
from ..stats.resampling import LEVEL, REUSE
from ..stats.significance import holm

AGREEMENT = 0.8  # the share of fits in which a stable ROI must help

Values = NDArray[Any]


def occlusions(estimator: Estimator, subjects: Subjects) -> Values:
    """Subjects × ROIs: how far each logit falls when one ROI is made flat."""

    def predicted(runs: list[tuple[Run, ...]]) -> Values:
        return logits(estimator.predict(subjects.with_runs(runs)))

    def without(run: Run, roi: int) -> Run:
        series = run.series.copy()
        series[:, roi] = 0
        return Run.scored(series, run.tr, run.missing, run.flat_rois + 1)

    whole, rois = predicted(subjects.runs), range(subjects.runs[0][0].series.shape[1])
    flattened = ([tuple(without(run, roi) for run in own) for own in subjects.runs] for roi in rois)
    return np.column_stack([whole - predicted(runs) for runs in flattened])


@dataclass(frozen=True)
class Importance:
    """A value for each ROI, or each edge."""

    value: Values  # its share of the gap in logits between cases and controls of one site
    deviation: Values  # over fits
    agreement: Values  # the share of fits in which it is above zero
    p: Values  # one-sided, with Holm's correction
    consistency: float | None  # the mean correlation between two fits' values

    @functools.cached_property
    def stable(self) -> NDArray[np.bool_]:
        return (self.p < LEVEL) & (self.agreement >= AGREEMENT)

    @property
    def order(self) -> NDArray[np.intp]:
        return np.argsort(-self.value, kind="stable")


class ImportanceSums:
    """Takes the contributions of each fold's held-out subjects, and keeps only sums."""

    def __init__(self, families: Iterable[str]) -> None:
        """`families` has that of each subject of each fold to come."""
        self.fits: list[Values] = []
        self.folds, self.total, self.squares, self.weight = 0, np.array(0.0), np.array(0.0), 0.0
        self._awaited, self._open = Counter(families), dict[str, Values]()

    def add(
        self, by_seed: list[Values], labels: Values, sites: Values, families: list[str]
    ) -> None:
        """Each of `by_seed` is subjects × ROIs or edges."""
        contrast = centred_within(sites, labels)
        if weight := float(contrast @ contrast):
            self.fits += [contrast @ own / weight for own in by_seed]
            self.folds, self.weight = self.folds + 1, self.weight + weight
        terms = contrast[:, None] * centred_within(sites, np.mean(by_seed, 0))
        self.total = self.total + terms.sum(0)
        # Relatives, and one subject in several folds, are one piece of evidence.
        for family, term in zip(families, terms, strict=True):
            self._open[family] = self._open.get(family, 0) + term
            self._awaited[family] -= 1
            if not self._awaited[family]:
                self.squares = self.squares + self._open.pop(family) ** 2

    def importance(self) -> Importance:
        """With no effect, each family's term is as likely negative as positive: z = Σt / √Σt²."""
        from scipy.special import ndtr

        spread = np.sqrt(self.squares * (REUSE if self.folds > 1 else 1))
        ps = ndtr(-np.divide(self.total, spread, out=np.zeros_like(spread), where=spread > 0))
        fits = np.array(self.fits)
        consistency = None
        if len(fits) > 1 and np.ptp(fits, axis=1).all():
            consistency = float((np.corrcoef(fits).sum() - len(fits)) / math.perm(len(fits), 2))
        adjusted = np.array(holm(ps.tolist()))
        return Importance(
            self.total / self.weight, fits.std(0), (fits > 0).mean(0), adjusted, consistency
        )
