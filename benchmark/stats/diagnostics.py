"""What a single figure hides: sites, calibration, head motion, and the ROC curve.

Each takes scores as seeds × subjects, and averages over the seeds.
"""

from typing import Any

import numpy as np

from .held_out import HeldOut
from .metrics import THRESHOLD, auc
from .resampling import Values

BINS = 10
# A full ROC curve beside the published scores would spell out every label.
LEAST_CONTROLS, MOST_STEPS = 10, 20  # to a step of the curve, and steps to the curve


def by_site(held_out: HeldOut, scores: Values) -> dict[str, dict[str, float | None]]:
    found = {}
    for site in np.unique(held_out.site).tolist():
        rows = held_out.site == site
        label, fold, own = held_out.label[rows], held_out.fold[rows], scores[:, rows]
        found[site] = {
            "accuracy": float(
                np.average(((own > THRESHOLD) == label).mean(0), weights=held_out.weight[rows])
            ),
            "auc": auc(label, own, fold),
        }
    return found


def site_means(sites: dict[str, dict[str, float | None]]) -> dict[str, float | None]:
    """Unweighted, over the sites where each figure is defined."""
    columns = {name: [site[name] for site in sites.values()] for name in ("accuracy", "auc")}
    known = {name: [v for v in values if v is not None] for name, values in columns.items()}
    return {name: sum(values) / len(values) if values else None for name, values in known.items()}


def calibration(held_out: HeldOut, scores: Values) -> dict[str, float]:
    """Brier's score, mean (score − label)², and the expected calibration error.

    That is the mean gap, over subjects, between score and prevalence in tenths of the scale.
    """
    residuals = scores - held_out.label
    bins = (
        np.minimum((scores * BINS).astype(int), BINS - 1) + BINS * np.arange(len(scores))[:, None]
    )
    gaps = np.bincount(bins.ravel(), residuals.ravel())
    return {"brier": float((residuals**2).mean()), "ece": float(np.abs(gaps).sum() / scores.size)}


def motion_correlation(held_out: HeldOut, scores: Values) -> float | None:
    """Spearman's, within each fold, averaged by the folds' sizes."""
    from scipy.stats import rankdata

    found, sizes = [], []
    for fold in np.unique(held_out.fold):
        rows = (held_out.fold == fold) & np.isfinite(held_out.motion)
        if rows.sum() > 2:
            ranks = rankdata(np.vstack([held_out.motion[rows], scores[:, rows]]), axis=1)
            if np.ptp(ranks, axis=1).all():
                found.append(np.corrcoef(ranks)[0, 1:].mean())
                sizes.append(rows.sum())
    return float(np.average(found, weights=sizes)) if found else None


def roc(held_out: HeldOut, scores: Values) -> list[float]:
    """Sensitivity at evenly spaced false-positive rates from 0 to 1, within fold and site."""
    steps = int(
        np.clip((held_out.label[held_out.people] == 0).sum() // LEAST_CONTROLS, 2, MOST_STEPS)
    )
    rates = np.linspace(0, 1, steps + 1)[1:-1, None, None]
    found: Any = np.zeros(steps - 1)
    pairs = 0
    for cell in np.unique(held_out.cell):
        cases, controls = (
            scores[:, (held_out.cell == cell) & (held_out.label == v)] for v in (1, 0)
        )
        if cases.size and controls.size:
            # n controls cut the rates into n + 1 gaps, and a case is spread evenly over those that
            # it may be in. Steps would flatter a small cell, where a case often tops every control.
            above = (controls[:, None] > cases[..., None]).sum(2)
            tied = (controls[:, None] == cases[..., None]).sum(2)
            passed = ((rates * (controls.shape[1] + 1) - above) / (tied + 1)).clip(0, 1)
            found += passed.mean(1).sum(1) * controls.shape[1]
            pairs += cases.shape[1] * controls.shape[1]
    return [0.0, *(found / pairs).round(2).tolist(), 1.0] if pairs else []
