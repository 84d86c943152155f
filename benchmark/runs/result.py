"""The finished jobs of one experiment, and all that is computed from them."""

import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...registry import BenchError, Cohort, Estimator
from ...registry.io.writing import save_file
from ...registry.paths import user_path
from ..data.request import CohortRequest
from ..output.drawing import as_png, new_figure, png
from ..output.notebook import frame, html
from ..output.tables import Table, csv_text
from ..output.words import figure, figures, p_value
from ..stats.metrics import METRICS, RANKED_BY, Metrics, Predictions, measure
from ..stats.resampling import Bootstrap, Estimate
from ..stats.significance import ABOVE_CHANCE, Difference, against_chance
from . import symptoms
from .curves import history_figure, history_table, scores_figure
from .experiment import SplitCohort
from .null import Null
from .record import Record
from .restoring import restored
from .store import FinishedJob, Training, job_folder, load_job, load_training
from .stored_jobs import jobs_in, jobs_of_predictions
from .tested import held_out, ordered_scores, predictions_of

if TYPE_CHECKING:
    import pandas

GROUPINGS = ("fold", "site", "seed")


@dataclass(frozen=True, repr=False)
class Result:
    folder: Path
    experiment: Record
    jobs: list[FinishedJob]  # by seed, then fold
    cached: bool = True  # whether every job had been finished before
    data: SplitCohort | None = field(default=None, compare=False)  # if it is at hand

    @classmethod
    def of(
        cls,
        record: Record,
        folder: Path,
        data: SplitCohort,
        seeds: Iterable[int],
        folds: Sequence[int],
        cached: bool = True,
    ) -> "Result":
        """Stored jobs, matched as their cohort now says, since that is in no key."""
        jobs = [
            dataclasses.replace(
                load_job(job_folder(folder, fold, seed), record),
                matches=[data.cohort.matches[row] for row in data.folds[fold].test],
            )
            for seed in seeds
            for fold in folds
        ]
        return cls(folder, record, jobs, cached, data)

    @classmethod
    def load(cls, path: str | Path) -> "Result":
        """Every job stored in an experiment's folder, or those of a predictions file in it."""
        path = user_path(path)
        if path.is_file():
            return cls(path.parent, *jobs_of_predictions(path))
        return cls(path, *jobs_in(path))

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
        return predictions_of(self.jobs)

    @functools.cached_property
    def metrics(self) -> Metrics:
        return measure(self.predictions)

    def by(self, column: str) -> dict[Any, Metrics]:
        """The metrics of each "fold", "site" or "seed"."""
        if column not in GROUPINGS:
            raise BenchError(f"Metrics are by {' or '.join(GROUPINGS)}. Got {column!r}.")
        values = self.predictions.columns[column]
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

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each tested subject and seed."""
        return frame(self.predictions.columns)

    def by_frame(self, column: str) -> "pandas.DataFrame":
        """The metrics of each "fold", "site" or "seed"."""
        rows = self.by(column).items()
        return (
            frame([{column: value, **vars(metrics)} for value, metrics in rows])
            .set_index(column)
            .astype(float)
        )

    def plot(self) -> Any:
        """A matplotlib figure: its training curves, or else its null, or else its scores."""
        if self.curves_file:
            return history_figure(self.jobs, self._title)
        if null := self.null:
            return new_figure((6, 3.6), lambda figure: null.draw(figure.subplots(), self._title))
        return scores_figure(self.predictions, self._title)

    @property
    def verdict(self) -> str:
        chance, value = self.chance, figure(self.metrics.auc_within_site)
        if chance is None:
            return (
                "There is no verdict on chance: no fold tests a case and a control from one site."
            )
        if chance.p is None:
            return (
                f"AUC within site {value}. There is no verdict on chance: {chance.why_no_verdict}."
            )
        interval = " to ".join(figures(self.intervals[RANKED_BY] or ()))
        mark = f"{chance.chance_verdict} ({p_value(chance.p)})"
        return f"AUC within site {value}, 95% interval {interval}: {mark}."

    def __repr__(self) -> str:
        return f"<Result of {self._title}: AUC within site {figure(self.metrics.auc_within_site)}>"

    def _repr_html_(self) -> str:
        rows = [
            (METRICS[name], figure(value), "–".join(figures(self.intervals[name] or ())))
            for name, value in reversed(vars(self.metrics).items())
            if value is not None
        ]
        lines = [self.verdict, *self.experiment.caveats, *self.warnings]
        return html(self._title, Table(["", "value", "95% interval"], rows), lines)

    @property
    def _title(self) -> str:
        return f"{self.experiment.title} on {self.experiment.data.title}"

    @property
    def null(self) -> Null | None:
        """Its permutation test, if one has been run."""
        return Null.read(path) if (path := self._beside("null", "json")).exists() else None

    @property
    def null_file(self) -> Path:
        """The picture of `null`."""
        return self._beside("null", "png")

    @property
    def permutation_p(self) -> float | None:
        return null.p if (null := self.null) else None

    def save_null(self, null: Null) -> None:
        if null != self.null or not self.null_file.exists():
            picture = png((6, 3.6), lambda figure: null.draw(figure.subplots(), self._title))
            save_file(self.null_file, picture)
            null.save(self._beside("null", "json"))

    @property
    def curves_file(self) -> Path | None:
        """The picture of `history`."""
        return self._beside("curves", "png") if self.jobs[0].provenance.networks else None

    def _beside(self, kind: str, suffix: str) -> Path:
        return self.folder / f"{self.predictions_file.stem.replace('predictions', kind)}.{suffix}"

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
            save_file(curves, as_png(history_figure(self.jobs, self._title)))
        columns = self.predictions.columns
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        save_file(self.predictions_file, csv_text([columns, *rows]).encode())

    def estimator(self, fold: int = 0, seed: int = 0, device: str = "auto") -> Estimator:
        """The fitted model of one job, restored from its saved state."""
        job = next((job for job in self.jobs if (job.fold, job.seed) == (fold, seed)), None)
        if job is None:
            raise BenchError(f"This result has no job for fold {fold} and seed {seed}.")
        return restored(*self._saved(job), device)

    def training(self, job: FinishedJob) -> Training:
        place, saved = self._saved(job)
        return load_training(place, saved.files)

    def request(
        self, data: str | Path | Cohort | None = None, data_dir: str | Path | None = None
    ) -> CohortRequest:
        """What loads its cohort again: from where it was, unless it has moved to `data`."""
        known, training = self.experiment.data, self.training(self.jobs[0])
        if data is None:
            data, data_dir = training.data, data_dir or training.data_dir
        if data is None or (known.test_data and not training.test_data):
            raise BenchError("This result's cohort was made in Python. Pass it again, as `data`.")
        return CohortRequest.of(
            data, data_dir, training.atlas, known.permute_labels, known.where, known.target,
            training.test_data, training.test_data_dir, known.same_rois,
        )  # fmt: skip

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
            "permutation_p": self.permutation_p,
            "covariates": [*self.experiment.covariates],
            **{
                f"by_{column}": {str(k): dataclasses.asdict(m) for k, m in self.by(column).items()}
                for column in GROUPINGS
            },
            "seconds": self.seconds,
            "predictions": str(self.predictions_file),
            "curves": self.curves_file and str(self.curves_file),
            "cached": self.cached,
        }
