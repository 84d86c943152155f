"""The finished jobs of one experiment, and all that is computed from them."""

import csv
import dataclasses
import functools
import hashlib
import itertools
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...registry import BenchError, Estimator, Recipe, Spec, resolve
from ...registry.io.files import read_text, reading
from ...registry.io.writing import save_file
from ...registry.paths import user_path
from ..output.tables import csv_text
from ..stats.held_out import HeldOut
from ..stats.metrics import RANKED_BY, Metrics, Predictions, measure
from ..stats.resampling import Bootstrap, Estimate
from ..stats.significance import ABOVE_CHANCE, Difference, against_chance
from . import format1, symptoms
from .context import JobContext
from .curves import history_picture, history_table
from .key import changed_error, changes_since
from .model import Model
from .record import Record
from .store import FinishedJob, Training, job_folder, load_job, load_state, load_training

if TYPE_CHECKING:
    import pandas

JOB_NAME = re.compile(r"fold(0|[1-9][0-9]*)-seed(0|[1-9][0-9]*)")


@dataclass(frozen=True)
class Result:
    folder: Path
    experiment: Record = field(repr=False)
    jobs: list[FinishedJob] = field(repr=False)  # by seed, then fold
    cached: bool = True  # whether every job had been finished before

    @classmethod
    def load(cls, path: str | Path) -> "Result":
        """Every job stored in an experiment's folder, or those of a predictions file in it."""
        path = user_path(path)
        if path.is_file():
            return cls._of_predictions(path)
        # A job is only ever under its own name, so "fold0-seed0 copy" is not one.
        jobs = {p: load_job(p) for p in sorted(path.glob("fold*")) if JOB_NAME.fullmatch(p.name)}
        if not jobs:
            raise BenchError(
                f"{path} holds no finished job. Give the folder of a predictions file."
            )
        return cls(
            path, _common_record(jobs), sorted(jobs.values(), key=lambda j: (j.seed, j.fold))
        )

    @classmethod
    def _of_predictions(cls, file: Path) -> "Result":
        with reading(file, csv.Error):
            rows = list(csv.DictReader(read_text(file).splitlines(keepends=True)))
        if rows and {"fold", "seed", "score"} <= rows[0].keys():
            whole, wanted = cls.load(file.parent), {(row["fold"], row["seed"]) for row in rows}
            jobs = [job for job in whole.jobs if (str(job.fold), str(job.seed)) in wanted]
            if [row["score"] for row in rows] == [str(s) for job in jobs for s in job.scores]:
                return dataclasses.replace(whole, jobs=jobs)
        raise BenchError(
            f"{file} is not the predictions file of the result in its folder. Give a result's "
            "folder. Scores that `bench predict` wrote are no result, and cannot stand for one."
        )

    @property
    def model(self) -> str:
        return self.experiment.model

    @property
    def seeds(self) -> list[int]:
        return sorted({job.seed for job in self.jobs})

    @property
    def folds(self) -> list[int]:
        return sorted({job.fold for job in self.jobs})

    @property
    def seconds(self) -> float:
        """Of fitting and predicting, whenever that was done."""
        return sum(job.seconds for job in self.jobs)

    @functools.cached_property
    def predictions(self) -> Predictions:
        rows = [
            (subject, site, job.fold, job.seed, label, score)
            for job in self.jobs
            for subject, site, label, score in zip(
                job.subjects, job.sites, job.labels, job.scores, strict=True
            )
        ]
        return Predictions(*map(np.array, zip(*rows, strict=True)))

    @functools.cached_property
    def metrics(self) -> Metrics:
        return measure(self.predictions)

    def by(self, column: str) -> dict[Any, Metrics]:
        """The metrics of each "fold", "site" or "seed"."""
        values = vars(self.predictions)[column]
        return {v: measure(self.predictions[values == v]) for v in np.unique(values).tolist()}

    def whole_seeds(self, folds: list[int]) -> dict[int, list[FinishedJob]]:
        """The jobs of each seed that has exactly these folds."""
        by_seed = {seed: [*jobs] for seed, jobs in itertools.groupby(self.jobs, lambda j: j.seed)}
        return {seed: jobs for seed, jobs in by_seed.items() if [j.fold for j in jobs] == folds}

    @functools.cached_property
    def _estimates(self) -> dict[str, Estimate | None]:
        whole = [*self.whole_seeds(self.folds).values()]
        if len(whole) < len(self.seeds):  # its seeds are not of the same subjects
            return dict.fromkeys(dataclasses.asdict(self.metrics))
        return Bootstrap(held_out(whole)).estimates(np.array([*map(ordered_scores, whole)]))

    @property
    def intervals(self) -> dict[str, tuple[float, float] | None]:
        """Each metric's 95% interval over subjects, or None where they are too few."""
        return {name: one.interval if one else None for name, one in self._estimates.items()}

    @property
    def chance(self) -> Difference | None:
        """The test of the AUC within site against one half, where that AUC is defined."""
        found = self._estimates[RANKED_BY]
        return against_chance(found) if found else None

    @property
    def above_chance(self) -> bool | None:
        """None where there is no verdict."""
        if (chance := self.chance) is None or chance.p is None:
            return None
        return chance.chance_verdict == ABOVE_CHANCE

    @property
    def warnings(self) -> list[str]:
        """What went wrong in training, and what to try. No test subject has a say in them."""
        return symptoms.warnings(self.jobs)

    def history(self) -> "pandas.DataFrame":
        """A row for each fold, seed and epoch. A model that trains no network has none."""
        return history_table(self.jobs)

    @property
    def curves_file(self) -> Path | None:
        """The picture of `history`."""
        name = self.predictions_file.stem.replace("predictions", "curves")
        return self.folder / f"{name}.png" if self.jobs[0].provenance.networks else None

    @property
    def predictions_file(self) -> Path:
        """Named for its seeds and folds, so that another run never changes what it holds."""
        name = "seed" + "_".join(map(str, self.seeds))
        if len(self.folds) < self.experiment.folds:
            name += "-fold" + "_".join(map(str, self.folds))
        if len(name) > 60:
            name = hashlib.sha256(name.encode()).hexdigest()[:12]
        return self.folder / f"predictions-{name}.csv"

    def write_files(self) -> None:
        """Its predictions, and its curves unless they have been drawn."""
        if (curves := self.curves_file) and (self.experiment.grid or not curves.exists()):
            title = f"{self.experiment.title} on {self.experiment.data.title}"
            save_file(curves, history_picture(self.jobs, title))
        columns = vars(self.predictions)
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        save_file(self.predictions_file, csv_text([columns, *rows]).encode())

    def estimator(self, fold: int = 0, seed: int = 0, device: str = "auto") -> Estimator:
        """The fitted model of one job, restored from its saved state."""
        job = next((job for job in self.jobs if (job.fold, job.seed) == (fold, seed)), None)
        if job is None:
            raise BenchError(f"This result has no job for fold {fold} and seed {seed}.")
        place, saved = self._saved(job)
        record = saved.experiment
        spec = loaded_spec(record)
        # The recipe is stored whole, so a change to the plugin that gave it does not matter.
        changes = changes_since(record, spec, recipes=False)
        if changes and format1.name_today(record) == record.model:
            raise changed_error(record, changes, "Its saved models may not fit. Run it again.")
        recipe = None if record.recipe is None else Recipe().updated(record.recipe)
        context = JobContext(seed, fold, device, recipe=recipe)
        estimator = Model(spec, recipe).estimator(context)
        estimator.restore(load_state(place, saved.files), context)
        return estimator

    def training(self, job: FinishedJob) -> Training:
        place, saved = self._saved(job)
        return load_training(place, saved.files)

    def _saved(self, job: FinishedJob) -> tuple[Path, FinishedJob]:
        """Where its model is. That of a grid's choice lies with the member that was chosen."""
        chosen = job.provenance.chosen
        folder = self.folder.resolve().with_name(chosen) if chosen else self.folder
        saved = load_job(place := job_folder(folder, job.fold, job.seed))
        if saved.scores != job.scores:
            raise BenchError(f"{place} has been fitted again since. Run or sweep this one again.")
        return place, saved

    def summary(self) -> dict[str, Any]:
        """What `bench run --json` prints."""
        record = dataclasses.asdict(self.experiment)
        shown = ("model", "preset", "data", "split", "inputs", "recipe", "caveats")
        return {
            **{key: record[key] for key in shown},
            "imaging_only": self.experiment.imaging_only,
            "seeds": self.seeds,
            "folds": self.folds,
            "metrics": dataclasses.asdict(self.metrics),
            "intervals": self.intervals,
            "above_chance": self.above_chance,
            "chance_p": self.chance and self.chance.p,
            "warnings": self.warnings,
            **{
                f"by_{column}": {str(k): dataclasses.asdict(m) for k, m in self.by(column).items()}
                for column in ("fold", "site", "seed")
            },
            "seconds": self.seconds,
            "predictions": str(self.predictions_file),
            "curves": self.curves_file and str(self.curves_file),
            "cached": self.cached,
        }


def held_out(seeds: list[list[FinishedJob]]) -> HeldOut:
    """Who was tested, from the jobs of seeds that have the same folds."""
    jobs = max(seeds, key=lambda own: all(job.families for job in own))
    rows = (
        (id, job.fold, family, label, site, motion)
        for job in jobs
        for id, family, label, site, motion in zip(
            job.subjects, job.families or job.subjects, job.labels, job.sites, job.motion,
            strict=True,
        )
    )  # fmt: skip
    return HeldOut.of(rows, all(job.families for job in jobs))


def ordered_scores(jobs: list[FinishedJob]) -> list[float]:
    """One seed's, in the order of `HeldOut`."""
    rows = (
        (id, j.fold, score) for j in jobs for id, score in zip(j.subjects, j.scores, strict=True)
    )
    return [score for _, _, score in sorted(rows)]


def loaded_spec(record: Record) -> Spec:
    try:
        return resolve(format1.name_today(record))
    except BenchError as error:
        raise BenchError(
            f"The saved model {record.model} needs its plugins: install them, or give "
            f"their files with --plugin. {error}"
        ) from error


def _common_record(jobs: dict[Path, FinishedJob]) -> Record:
    """That of most jobs, in its newest format. A job of any other experiment is refused."""
    votes = Counter(key for job in jobs.values() for key in job.experiment.keys)
    records = [job.experiment for job in jobs.values()]
    record = max(records, key=lambda one: (max(votes[key] for key in one.keys), bool(one.test)))
    first_of_fold: dict[int, FinishedJob] = {}
    for place, job in jobs.items():
        if not job.experiment.keys & record.keys:
            load_job(place, record)  # which says what it holds instead
        first = first_of_fold.setdefault(job.fold, job)
        if (first.subjects, first.sites, first.labels) != (job.subjects, job.sites, job.labels):
            raise BenchError(f"{place} tests other people than {first.title} beside it.")
    return record
