"""What each ROI's series gives alone, with no connectivity."""

import itertools

import numpy as np
from numpy.typing import NDArray

from ...registry import Context, OnFeatures, Run, State, Subjects
from ...registry.numerics import Array
from ._linear import Linear, fit_linear

BANDS = (0.01, 0.027, 0.05, 0.073, 0.1)  # hertz


def band_power(subjects: Subjects) -> Array:
    """The log of each ROI's variance in each band, as (subject, band × ROI)."""
    return np.array([np.mean([_of_run(run) for run in runs], 0) for runs in subjects.runs])


def _of_run(run: Run) -> Array:
    hertz = np.fft.rfftfreq(len(run.series), run.tr or 2.0)
    power = np.abs(np.fft.rfft(run.series, axis=0) / len(run.series)) ** 2
    bands = [power[(hertz >= a) & (hertz < b)].sum(0) for a, b in itertools.pairwise(BANDS)]
    return np.log(np.concatenate(bands) + 0.01)


class Spectrum(OnFeatures):
    """L2 logistic regression on each ROI's log power in four frequency bands."""

    version = 1
    deterministic = True
    decided = (
        "The bands end at 0.01, 0.027, 0.05, 0.073 and 0.1 Hz. Where a run's TR is not known, "
        "they are those of a TR of 2 s.",
        "C is chosen as for corr.",
    )

    def measured(self, subjects: Subjects) -> Array:
        return band_power(subjects)

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None:
        known = train + validation
        self.linear = fit_linear(self.fit_features(known), known.labels, len(train), "logistic")

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        return self.linear(self.features(subjects))

    def contributions(self, subjects: Subjects) -> Array:
        terms = self.features(subjects) * self.linear.weights
        return terms.reshape(len(subjects), len(BANDS) - 1, -1).sum(1)

    def state(self) -> State:
        return self.with_features(self.linear.state())

    def restore(self, state: State, context: Context) -> None:
        self.restore_features(state)
        self.linear = Linear.restore(state)
