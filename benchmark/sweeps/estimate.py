"""How long a job will take, for `--dry-run`."""

import dataclasses
import time

from ...registry import stratify
from ..runs.context import JobContext
from ..runs.experiment import Experiment
from ..runs.jobs import Job

SAMPLE = 32  # subjects to time a fit on


def job_seconds(jobs: list[Job], device: str) -> tuple[float, float]:
    """The least and the most for one of an experiment's jobs, as training stops early or never.

    That is what finished ones took, or else a small fit, scaled up.
    """
    if done := [found for job in jobs if (found := job.finished())]:
        mean = sum(job.seconds for job in done) / len(done)
        return mean, mean
    experiment, recipe = jobs[0].experiment, jobs[0].experiment.model.recipe
    most = _fit_seconds(experiment, device) * len(experiment.draws or [0])
    if recipe is None or recipe.patience is None:
        return most, most
    return most * min((recipe.patience + 1) / recipe.epochs, 1), most


def _fit_seconds(experiment: Experiment, device: str) -> float:
    model, fold = experiment.model, experiment.data.folds[0]
    if model.recipe is None:
        _fit(experiment, device)  # imports and compiles
        count, marks = _fit(experiment, device)
        return (marks[-1] - marks[0]) * len(fold.train) / count
    # From the end of one epoch to the end of the next, and as if it never stopped early.
    brief = dataclasses.replace(experiment, model=model.updated({"epochs": 2}))
    count, marks = _fit(brief, device)
    return (marks[2] - marks[1]) * len(fold.train) / count * model.recipe.epochs


def _fit(experiment: Experiment, device: str) -> tuple[int, list[float]]:
    """How many it trained on, and the times of its start, each epoch's last step, and its end."""
    cohort, fold = experiment.data.cohort, experiment.data.folds[0]
    parts = max(len(fold.train) // SAMPLE, 1)
    train, validation = (
        stratify(cohort, rows, parts, "sample")[0] for rows in (fold.train, fold.validation)
    )
    if len({cohort.subjects[row].label for row in train}) < 2:
        train = list(fold.train)
    marks = [time.perf_counter()]

    def report(share: float, note: str) -> None:
        if share in (0.5, 1):
            marks.append(time.perf_counter())

    context = JobContext(0, 0, device, report, recipe=experiment.model.recipe)
    subjects = experiment.subjects(train, True), experiment.subjects(validation, True)
    experiment.model.estimator(context).fit(*subjects, context)
    return len(train), [*marks, time.perf_counter()]
