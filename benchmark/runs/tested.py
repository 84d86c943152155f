"""The subjects that finished jobs tested, and their scores, in the forms that statistics take."""

import numpy as np

from ..stats.held_out import HeldOut
from ..stats.metrics import Predictions
from .store import FinishedJob


def predictions_of(jobs: list[FinishedJob]) -> Predictions:
    rows = [
        (subject, site, job.fold, job.seed, label, score, match)
        for job in jobs
        for subject, site, label, score, match in zip(
            job.subjects, job.sites, job.labels, job.scores, _matches(job), strict=True
        )
    ]
    return Predictions(*map(np.array, zip(*rows, strict=True)))


def held_out(seeds: list[list[FinishedJob]]) -> HeldOut:
    """Who was tested, from the jobs of seeds that have the same folds."""
    jobs = max(seeds, key=lambda own: (all(j.families for j in own), all(j.matches for j in own)))
    rows = (
        (id, job.fold, family, label, site, motion, match)
        for job in jobs
        for id, family, label, site, motion, match in zip(
            job.subjects, job.families or job.subjects, job.labels, job.sites, job.motion,
            _matches(job), strict=True,
        )
    )  # fmt: skip
    return HeldOut.of(rows, all(job.families for job in jobs))


def ordered_scores(jobs: list[FinishedJob]) -> list[float]:
    """One seed's, in the order of `HeldOut`."""
    rows = (
        (id, j.fold, score) for j in jobs for id, score in zip(j.subjects, j.scores, strict=True)
    )
    return [score for _, _, score in sorted(rows)]


def _matches(job: FinishedJob) -> list[str]:
    return job.matches or [""] * len(job.subjects)
