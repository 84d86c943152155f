"""Choosing among a grid on validation scores, fold by fold. The choice is a result of its own."""

import dataclasses
import functools
import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...registry import Fold, State, stratify
from ...registry.folds import VALIDATION_SHARE
from ...registry.naming.names import spell
from ...registry.numerics import log_loss, logits
from ..output.words import slug
from ..runs.experiment import Experiment, result_folder
from ..runs.formats import digest
from ..runs.jobs import Job
from ..runs.record import GridRecord, Record
from ..runs.store import FinishedJob, job_folder, load_job, save_job
from ..stats.metrics import auc
from .suite import Axes, Grid


@dataclass(frozen=True)
class Choice:
    grid: Grid
    axes: Axes
    members: list[Experiment]
    out: Path

    @functools.cached_property
    def validations(self) -> list[Experiment]:
        """For each member, the experiment whose jobs score the validation subjects.

        A network's own jobs do. Any other model has been fitted to those subjects, so it is
        fitted again without them.
        """
        first = self.members[0]
        if first.model.is_network:
            return self.members
        cohort, folds = first.data.cohort, []
        for fold in first.data.folds:
            inner = stratify(cohort, fold.train, VALIDATION_SHARE, "inner validation")[0]
            folds.append(Fold(tuple(sorted({*fold.train} - {*inner})), (*inner,), fold.validation))
            folds[-1].check(cohort, f"Choosing among {self.grid.model}")
        data = dataclasses.replace(first.data, folds=folds)
        return [dataclasses.replace(member, data=data, auxiliary=True) for member in self.members]

    @functools.cached_property
    def record(self) -> Record:
        records, choose_by = [member.record for member in self.members], self.grid.choose_by
        keys, former_keys = [r.key for r in records], [r.former_key for r in records]
        varied = {key: values for key, values in self.axes.items() if len(values) > 1}
        ranges = ", ".join(f"{key}={'/'.join(map(spell, v))}" for key, v in varied.items())
        return dataclasses.replace(
            records[0],
            key=digest([keys, choose_by]),
            former_key=digest([former_keys, choose_by]) if all(former_keys) else None,
            model=f"{self.grid.model} (chosen among {ranges})",
            preset=None,
            short_name=None,
            parts={},
            changes={k: v for k, v in records[0].changes.items() if f"recipe.{k}" not in varied},
            grid=GridRecord(
                self.grid.model,
                dict(self.axes),
                choose_by,
                sorted(key for r in records for key in r.keys),
            ),
        )

    @functools.cached_property
    def folder(self) -> Path:
        parent = self.members[0].folder(self.out).parent
        return result_folder(parent, f"chosen-{slug(self.grid.model)}", self.record)

    def settle(self) -> None:
        """Store the choice for each fold and seed whose members have all finished."""
        own = [(member, member.folder(self.out)) for member in self.members]
        validating = [(one, one.folder(self.out)) for one in self.validations]
        for seed, fold in itertools.product(self.grid.seeds, range(self.record.folds)):
            found = {f: Job(e, f, fold, seed).finished() for e, f in own + validating}
            jobs = {folder: job for folder, job in found.items() if job}
            if len(jobs) < len(found):
                continue
            costs = [self._cost(jobs[folder]) for _, folder in validating]
            best = own[int(np.argmin(costs))][1]
            provenance = dataclasses.replace(
                jobs[best].provenance,
                chosen=best.name,
                validation_costs=costs,
                fit_seconds=sum(job.provenance.fit_seconds for job in jobs.values()),
            )
            place = job_folder(self.folder, fold, seed)
            # It is stored already, unless a member has been fitted again since.
            if not place.exists() or load_job(place, self.record).scores != jobs[best].scores:
                chosen = dataclasses.replace(
                    jobs[best], experiment=self.record, provenance=provenance
                )
                save_job(place, chosen, State(), replace=place.exists())

    def _cost(self, job: FinishedJob) -> float:
        first = self.members[0]
        subjects = [
            first.data.cohort.subjects[row] for row in first.data.folds[job.fold].validation
        ]
        labels = np.array([subject.label for subject in subjects])
        scores = np.array(job.validation_scores if first.model.is_network else job.scores)
        if self.grid.choose_by == "loss":
            return log_loss(logits(scores), labels)
        groups = [s.site if self.grid.choose_by == "auc_within_site" else "" for s in subjects]
        return -(auc(labels, scores, np.array(groups)) or 0)
