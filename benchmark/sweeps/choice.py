"""Choosing among a grid on validation scores, fold by fold. The choice is a result of its own."""

import dataclasses
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...registry import Fold, State, deal
from ...registry.folds import VALIDATION_SHARE
from ...registry.naming.names import spell
from ..runs.experiment import Experiment, digest, slug
from ..runs.store import Job, job_folder, load_job, save_job
from ..stats.metrics import auc
from .suite import Axes, Grid


@dataclass(frozen=True)
class Choice:
    grid: Grid
    axes: Axes
    members: list[Experiment]
    out: Path

    @functools.cached_property
    def judges(self) -> list[Experiment]:
        """For each member, the experiment whose jobs score the validation subjects.

        A network's own jobs do. Any other model has been fitted to those subjects, so it is
        fitted again without them.
        """
        first = self.members[0]
        if first.model.is_network:
            return self.members
        folds = []
        for fold in first.folds:
            inner = deal(first.cohort, fold.train, VALIDATION_SHARE, "inner validation")[0]
            folds.append(Fold(tuple(sorted({*fold.train} - {*inner})), (*inner,), fold.validation))
            folds[-1].check(first.cohort, f"Choosing among {self.grid.model}")
        return [dataclasses.replace(m, folds=folds, auxiliary=True) for m in self.members]

    @functools.cached_property
    def record(self) -> dict[str, Any]:
        records = [member.record for member in self.members]
        first, varied = records[0], {k: v for k, v in self.axes.items() if len(v) > 1}
        ranges = ", ".join(f"{key}={'/'.join(map(spell, v))}" for key, v in varied.items())
        fixed = {k: v for k, v in first["changes"].items() if f"recipe.{k}" not in varied}
        return first | {
            "key": digest([[record["key"] for record in records], self.grid.choose_by]),
            "model": f"{self.grid.model} (chosen among {ranges})",
            "preset": None,
            "parts": {},
            "changes": fixed,
            "grid": {"model": self.grid.model, "axes": self.axes, "choose_by": self.grid.choose_by},
        }

    @functools.cached_property
    def folder(self) -> Path:
        name = f"chosen-{slug(self.grid.model)}-{self.record['key'][:12]}"
        return self.members[0].folder(self.out).with_name(name)

    def settle(self) -> None:
        """Store the choice for each fold and seed whose members have all finished."""
        own, judging = ([e.folder(self.out) for e in some] for some in (self.members, self.judges))
        for seed in self.grid.seeds:
            for fold in range(len(self.members[0].folds)):
                place = job_folder(self.folder, fold, seed)
                needed = [job_folder(folder, fold, seed) for folder in (*own, *judging)]
                if not place.exists() and all(map(Path.exists, needed)):
                    jobs = {path: load_job(path) for path in dict.fromkeys(needed)}
                    costs = [self._cost(jobs[path]) for path in needed[len(own) :]]
                    best = int(np.argmin(costs))
                    job = jobs[needed[best]]
                    provenance = job.provenance | {
                        "chosen": own[best].name,
                        "validation_costs": costs,
                        "fit_seconds": sum(j.provenance["fit_seconds"] for j in jobs.values()),
                    }
                    chosen = dataclasses.replace(job, experiment=self.record, provenance=provenance)
                    save_job(place, chosen, State())

    def _cost(self, job: Job) -> float:
        first = self.members[0]
        subjects = [first.cohort.subjects[row] for row in first.folds[job.fold].validation]
        labels = np.array([subject.label for subject in subjects])
        scores = np.array(job.validation_scores if first.model.is_network else job.scores)
        if self.grid.choose_by == "loss":
            return float(-np.log(np.where(labels, scores, 1 - scores).clip(1e-15)).mean())
        groups = [s.site if self.grid.choose_by == "auc_within_site" else "" for s in subjects]
        return -(auc(labels, scores, np.array(groups)) or 0)
