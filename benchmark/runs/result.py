"""The finished jobs of one experiment, and all that is computed from them."""

import dataclasses
import functools
import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...registry import BenchError, Estimator, Recipe, resolve
from ...registry.paths import user_path
from ..output.tables import csv_text
from ..stats.metrics import Metrics, Predictions, measure
from .caveats import imaging_only
from .context import JobContext
from .model import Model
from .store import Job, Training, job_folder, load_job, load_state, load_training, save_file


@dataclass(frozen=True)
class Result:
    folder: Path
    jobs: list[Job] = field(repr=False)  # by seed, then fold
    cached: bool = True  # whether every job had been finished before

    @classmethod
    def load(cls, folder: str | Path) -> "Result":
        """Every job stored in an experiment's folder, the one that holds its predictions file."""
        folder = user_path(folder)
        folder = folder.parent if folder.suffix == ".csv" and folder.is_file() else folder
        jobs = [load_job(path) for path in folder.glob("fold*-seed*")]
        if not jobs:
            raise BenchError(
                f"{folder} holds no finished job. Give the folder of a predictions file."
            )
        return cls(folder, sorted(jobs, key=lambda job: (job.seed, job.fold)))

    @property
    def experiment(self) -> dict[str, Any]:
        return self.jobs[0].experiment

    @property
    def model(self) -> str:
        return self.experiment["model"]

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
        columns = [
            (
                j.subjects,
                j.sites,
                [j.fold] * len(j.scores),
                [j.seed] * len(j.scores),
                j.labels,
                j.scores,
            )
            for j in self.jobs
        ]
        return Predictions(*map(np.concatenate, zip(*columns, strict=True)))

    @functools.cached_property
    def metrics(self) -> Metrics:
        return measure(self.predictions)

    def by(self, column: str) -> dict[Any, Metrics]:
        """The metrics of each "fold", "site" or "seed"."""
        values = getattr(self.predictions, column)
        return {v: measure(self.predictions[values == v]) for v in np.unique(values).tolist()}

    @property
    def predictions_file(self) -> Path:
        """Named for its seeds and folds, so that another run never changes what it holds."""
        name = "seed" + "_".join(map(str, self.seeds))
        if len(self.folds) < self.experiment["folds"]:
            name += "-fold" + "_".join(map(str, self.folds))
        if len(name) > 60:
            name = hashlib.sha256(name.encode()).hexdigest()[:12]
        return self.folder / f"predictions-{name}.csv"

    def write_predictions(self) -> None:
        columns = vars(self.predictions)
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        save_file(self.predictions_file, csv_text([columns, *rows]).encode())

    def estimator(self, fold: int = 0, seed: int = 0, device: str = "auto") -> Estimator:
        """The fitted model of one job, restored from its saved state."""
        job = next((job for job in self.jobs if (job.fold, job.seed) == (fold, seed)), None)
        if job is None:
            raise BenchError(f"This result has no job for fold {fold} and seed {seed}.")
        place = self._saved(job)
        record = load_job(place).experiment
        recipe = record["recipe"] and Recipe().updated(record["recipe"])
        context = JobContext(seed, fold, device, recipe)
        try:
            spec = resolve(record["model"])
        except BenchError as error:
            raise BenchError(
                f"The saved model {record['model']} needs its plugins: install them, or give "
                f"their files with --plugin. {error}"
            ) from error
        estimator = Model(spec, recipe).estimator(context)
        estimator.restore(load_state(place), context)
        return estimator

    def training(self, job: Job) -> Training:
        return load_training(self._saved(job))

    def _saved(self, job: Job) -> Path:
        """The folder of its model. That of a grid's choice lies with the member that was chosen."""
        chosen = job.provenance.get("chosen")
        folder = self.folder.resolve().with_name(chosen) if chosen else self.folder
        return job_folder(folder, job.fold, job.seed)

    def summary(self) -> dict[str, Any]:
        """What `bench run --json` prints."""
        shown = ("model", "preset", "data", "split", "inputs", "recipe", "caveats")
        return {
            **{key: self.experiment[key] for key in shown},
            "imaging_only": imaging_only(self.experiment["inputs"]),
            "seeds": self.seeds,
            "folds": self.folds,
            "metrics": dataclasses.asdict(self.metrics),
            **{
                f"by_{column}": {str(k): dataclasses.asdict(m) for k, m in self.by(column).items()}
                for column in ("fold", "site", "seed")
            },
            "seconds": self.seconds,
            "predictions": str(self.predictions_file),
            "cached": self.cached,
        }
