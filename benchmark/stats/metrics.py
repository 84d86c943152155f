"""Metrics, always recomputed from per-subject scores."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .held_out import cells, matched_cells, once_each

THRESHOLD = 0.5  # a score above it calls a case
RANKED_BY = "auc_within_site"
METRICS = {
    "auc_within_site": "AUC within site",
    "auc": "AUC",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "auc_matched": "matched AUC",
}


@dataclass(frozen=True)
class Predictions:
    """Columns, with a row for each tested subject and seed."""

    subject: NDArray[np.str_]
    site: NDArray[np.str_]
    fold: NDArray[np.int64]
    seed: NDArray[np.int64]
    label: NDArray[np.int64]
    score: NDArray[np.float64]
    match: NDArray[np.str_] | None = None  # as in `Cohort.matches`

    def __getitem__(self, rows: NDArray[Any]) -> "Predictions":
        match = None if self.match is None else self.match[rows]
        return Predictions(**{name: one[rows] for name, one in self.columns.items()}, match=match)

    @property
    def columns(self) -> dict[str, NDArray[Any]]:
        """Those of a predictions file."""
        return {name: column for name, column in vars(self).items() if name != "match"}

    @property
    def people(self) -> NDArray[np.intp]:
        """One row of each subject, however many seeds and folds test them."""
        return np.unique(self.subject, return_index=True)[1]


@dataclass(frozen=True)
class Metrics:
    """None where a metric is undefined, as an AUC is with one class."""

    accuracy: float | None
    balanced_accuracy: float | None
    sensitivity: float | None
    specificity: float | None
    auc: float | None
    auc_within_site: float | None
    auc_matched: float | None = None  # of pairs that also agree on the cohort's `match`


def measure(predictions: Predictions) -> Metrics:
    """Each metric over all the predictions of a seed, then averaged over seeds."""
    seeds = [_one_seed(predictions[predictions.seed == s]) for s in np.unique(predictions.seed)]
    return Metrics(*map(_mean, zip(*map(dataclasses.astuple, seeds), strict=True)))


def auc(labels: NDArray[Any], scores: NDArray[Any], groups: NDArray[Any]) -> float | None:
    """The share of case-control pairs from one group where the case scores higher. Ties count ½.

    `scores` may have a row for each seed, whose AUCs are then averaged.
    """
    wins = pairs = 0.0
    for group in np.unique(groups):
        for own in np.atleast_2d(scores)[:, groups == group]:
            is_case = labels[groups == group] == 1
            cases, controls = own[is_case], np.sort(own[~is_case])
            wins += (controls.searchsorted(cases) + controls.searchsorted(cases, "right")).sum() / 2
            pairs += len(cases) * len(controls)
    return float(wins / pairs) if pairs else None


def _one_seed(p: Predictions) -> Metrics:
    right, weight = (p.score > THRESHOLD) == p.label, once_each(p.subject)

    def share(rows: NDArray[np.bool_]) -> float | None:
        return float(np.average(right[rows], weights=weight[rows])) if rows.any() else None

    sensitivity, specificity = share(p.label == 1), share(p.label == 0)
    matched = matched_cells(cell := cells(p.fold, p.site), p.match, p.label)
    # Scores from different fitted models are not comparable, so no pair crosses a fold.
    return Metrics(
        accuracy=share(p.label >= 0),
        balanced_accuracy=_mean([sensitivity, specificity]),
        sensitivity=sensitivity,
        specificity=specificity,
        auc=auc(p.label, p.score, p.fold),
        auc_within_site=auc(p.label, p.score, cell),
        auc_matched=None if matched is None else auc(p.label, p.score, matched),
    )


def _mean(values: Sequence[Any]) -> float | None:
    return None if not values or None in values else sum(values) / len(values)
