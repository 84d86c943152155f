"""`bench data check`: what is in a cohort, and what predicts its labels without the brain."""

import dataclasses
import statistics
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...registry import BenchError, Cohort, load_plugin_file
from ...registry.paths import user_path
from ..runs.context import JobContext
from ..runs.experiment import Experiment, slug
from ..runs.model import Model
from ..runs.result import Result
from ..runs.store import save_file
from ..stats.metrics import Metrics
from .loading import load_cohort, split_cohort
from .twins import find_twins

SHORTCUTS = {
    "site": "site",
    "scan length": "length",
    "head motion": "motion",
    "phenotypes": "pheno",
}


@dataclass(frozen=True)
class Site:
    name: str
    cases: int
    controls: int
    frames: tuple[int, int, int]  # a run's least, median and most
    trs: list[float | None]
    with_flat_rois: int  # subjects
    with_missing_values: int


@dataclass(frozen=True)
class Audit:
    cohort: Cohort
    sites: list[Site] = field(repr=False)
    flat_rois: dict[str, int] = field(repr=False)  # in how many subjects each is flat or absent
    missing_phenotypes: dict[str, int]
    twins: list[list[str]]
    shortcuts: dict[str, Metrics | str]  # under `kfold`, or why it could not be measured

    def summary(self) -> dict[str, Any]:
        """What `bench data check --json` prints."""
        cohort = self.cohort
        return {
            "name": cohort.name,
            "subjects": len(cohort),
            "positives": cohort.positives,
            "rois": len(cohort.rois),
            "runs": sum(len(subject.runs) for subject in cohort.subjects),
            "fingerprint": cohort.fingerprint,
            "notes": list(cohort.notes),
            "left_out": dict(cohort.left_out),
            "sites": [dataclasses.asdict(site) for site in self.sites],
            "flat_rois": self.flat_rois,
            "missing_phenotypes": self.missing_phenotypes,
            "same_scan": self.twins,
            "shortcuts": {
                name: None if isinstance(found, str) else dataclasses.asdict(found)
                for name, found in self.shortcuts.items()
            },
        }

    def write_figure(self, out: str | Path) -> Path:
        from .overview import overview

        path = user_path(out) / f"audit-{slug(self.cohort.name)}.png"
        save_file(path, overview(self))
        return path


def audit(
    data: str | Path | Cohort = "demo",
    data_dir: str | Path | None = None,
    atlas: str | None = None,
    plugins: Iterable[str | Path] = (),
) -> Audit:
    for file in plugins:
        load_plugin_file(file)
    cohort = data if isinstance(data, Cohort) else load_cohort(data, data_dir, atlas)
    flat = Counter(
        column
        for subject in cohort.subjects
        for column in {
            c
            for run in subject.runs
            if run.flat_rois
            for c in np.flatnonzero(~run.series.any(0)).tolist()
        }
    )
    return Audit(
        cohort,
        [_site(cohort, name) for name in cohort.sites],
        {cohort.rois[column]: flat[column] for column in sorted(flat, key=lambda c: (-flat[c], c))},
        {p: sum(p not in s.phenotypes for s in cohort.subjects) for p in cohort.phenotypes},
        [[cohort.subjects[row].id for row in rows] for rows in find_twins(cohort)],
        {name: _shortcut(cohort, control) for name, control in SHORTCUTS.items()},
    )


def _site(cohort: Cohort, name: str) -> Site:
    subjects = [subject for subject in cohort.subjects if subject.site == name]
    runs = [run for subject in subjects for run in subject.runs]
    frames, cases = [len(run.series) for run in runs], sum(subject.label for subject in subjects)
    return Site(
        name,
        cases,
        len(subjects) - cases,
        (min(frames), statistics.median_low(frames), max(frames)),
        sorted({run.tr for run in runs}, key=lambda tr: tr or 0),
        sum(any(run.flat_rois for run in subject.runs) for subject in subjects),
        sum(any(run.missing for run in subject.runs) for subject in subjects),
    )


def _shortcut(cohort: Cohort, control: str) -> Metrics | str:
    model = Model.named(control)
    try:
        inputs = model.inputs(cohort, phenotypes=True)
    except BenchError:
        return "not recorded"
    try:
        experiment = Experiment(model, inputs, cohort, *split_cohort(cohort, "kfold"))
    except BenchError:
        return "too few subjects"
    jobs = [experiment.run_job(JobContext(0, fold))[0] for fold in range(len(experiment.folds))]
    return Result(Path(), jobs).metrics
