"""`bench predict`: saved models, on a cohort that they were not fitted to."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...registry import BenchError, Cohort, Subjects, load_plugin_file
from ...registry.io import id_key
from ...registry.paths import user_path
from ..data.loading import load_cohort
from ..data.source import Source, is_cohort_file
from ..output.progress import Progress, introduce
from ..output.tables import csv_text
from ..runs.experiment import scan_mark, slug
from ..runs.result import Result
from ..runs.store import Training, check_writable, save_file
from ..stats.metrics import Metrics, Predictions, logits, measure

NOTICE = "These scores are for research. None of them is a diagnosis."


@dataclass(frozen=True)
class Prediction:
    """A row for each of the cohort's subjects."""

    result: Result
    cohort: Cohort
    scores: NDArray[np.float64]
    trained_on: NDArray[np.bool_] = dataclasses.field(repr=False)  # models × subjects
    warnings: list[str]
    file: Path

    @property
    def measured(self) -> NDArray[np.bool_]:
        """Who has a label, and a score from models that never saw them."""
        labelled = [subject.id not in self.cohort.unlabelled for subject in self.cohort.subjects]
        return np.logical_and(labelled, ~self.trained_on.all(0))

    @functools.cached_property
    def metrics(self) -> Metrics | None:
        if not self.measured.any():
            return None
        columns = zip(*((s.id, s.site, s.label) for s in self.cohort.subjects), strict=True)
        ids, sites, labels = map(np.array, columns)
        # As with folds, only scores from the same set of models are paired.
        sets = np.unique(self.trained_on, axis=1, return_inverse=True)[1].ravel()
        return measure(Predictions(ids, sites, sets, 0 * sets, labels, self.scores)[self.measured])

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "model": self.result.model,
            "trained_on": self.result.experiment["data"],
            "data": {"name": self.cohort.name, "subjects": len(self.cohort)},
            "models": len(self.result.jobs),
            "measured": int(self.measured.sum()),
            "metrics": self.metrics and dataclasses.asdict(self.metrics),
            "warnings": self.warnings,
            "predictions": str(self.file),
            "notice": NOTICE,
        }


def predict(
    result: str | Path | Result,
    data: str | Path | Cohort,
    *,
    data_dir: str | Path | None = None,
    atlas: str | None = None,
    same_rois: bool = False,
    device: str = "auto",
    out: str | Path | None = None,
    plugins: Iterable[str | Path] = (),
    quiet: bool = False,
) -> Prediction:
    """A subject's logit is the mean over the saved models that were not fitted to them.

    `same_rois` vouches that ROIs under other names are the same regions, in the same order.
    """
    for file in plugins:
        load_plugin_file(file)
    result = result if isinstance(result, Result) else Result.load(result)
    trained = result.experiment["data"]
    if isinstance(data, str) and not is_cohort_file(data) and Source(data).word != "demo":
        atlas = atlas or trained["atlas"]
    cohort = load_cohort(data, data_dir, atlas, unlabelled=True)
    trainings, inputs = [result.training(job) for job in result.jobs], result.experiment["inputs"]
    if "series" in inputs:
        _require_same_rois(trainings[0].rois, trained["atlas"], cohort, same_rois)
    subjects = _as_trained(cohort, inputs, trainings[0].phenotypes)
    trained_on, warnings = _overlap(cohort, trainings, trained["name"])
    folder = user_path(out) if out else result.folder
    check_writable(folder)

    each = []
    with Progress(len(result.jobs), quiet) as progress:
        introduce(cohort, progress.console)
        for job in result.jobs:
            progress.start(job.title)
            scores = result.estimator(job.fold, job.seed, device).predict(subjects)
            each.append(logits(scores))
            progress.finish(job.title, "scored")
    mean = np.average(each, 0, weights=~trained_on | trained_on.all(0))
    name = (
        f"applied-{slug(cohort.name)}-{cohort.fingerprint[:8]}-{result.experiment['key'][:8]}.csv"
    )
    found = Prediction(result, cohort, 1 / (1 + np.exp(-mean)), trained_on, warnings, folder / name)
    save_file(found.file, csv_text(_rows(found)).encode())
    return found


def _rows(found: Prediction) -> Iterator[list[object]]:
    yield ["subject", "site", "label", "score", "seen_in_training", "use"]
    columns = found.cohort.subjects, found.scores.tolist(), found.trained_on.sum(0).tolist()
    for subject, score, seen in zip(*columns, strict=True):
        label = None if subject.id in found.cohort.unlabelled else subject.label
        yield [subject.id, subject.site, label, score, int(seen > 0), "research only: no diagnosis"]


def _require_same_rois(rois: list[str], atlas: str | None, cohort: Cohort, vouched: bool) -> None:
    def described(ids: Iterable[str], name: str | None) -> str:
        ids = list(ids)
        return f"{len(ids)} ROIs of {name or 'an unnamed atlas'} ({', '.join(ids[:3])}, ...)"

    both = (
        f"The models were trained on {described(rois, atlas)}, and {cohort.name} has "
        f"{described(cohort.rois, cohort.atlas)}."
    )
    if len(rois) != len(cohort.rois):
        raise BenchError(f"{both} These are different parcellations.")
    # A file with no header numbers its ROIs from 1, whatever the atlas calls them.
    numbered = [str(place + 1) for place in range(len(rois))] in (rois, list(cohort.rois))
    same_ids = rois == list(cohort.rois) or (atlas is not None and numbered)
    if not vouched and not (same_ids and (atlas or "").lower() == (cohort.atlas or "").lower()):
        raise BenchError(f"{both} If they are the same regions in one order, give --same-rois.")


def _as_trained(cohort: Cohort, inputs: list[str], phenotypes: list[str]) -> Subjects:
    """With the phenotypes of training, in their order."""
    subjects = Subjects.of(cohort, range(len(cohort)), inputs)
    if "motion" in inputs and np.isnan(subjects.motion).all():
        raise BenchError(f"The models read head motion, and {cohort.name} has no measure of it.")
    if "phenotypes" not in inputs:
        return subjects
    has = dict(zip(cohort.phenotypes, subjects.phenotypes.T, strict=True))
    columns = []
    for name in phenotypes:
        column, equals, _ = name.partition("=")
        # A level of a worded phenotype that nobody here has.
        absent = [0 * values for key, values in has.items() if key.startswith(f"{column}=")]
        if name not in has and not (equals and absent):
            raise BenchError(
                f"The models read the phenotypes {', '.join(phenotypes)}, and {cohort.name} has "
                f"{', '.join(has) or 'none'}. Name and code {name} as in training, or use a result "
                "that was run with --no-phenotypes."
            )
        columns.append(has[name] if name in has else absent[0])
    given = subjects.columns | {"phenotypes": np.column_stack(columns)}
    return dataclasses.replace(subjects, columns=given)


def _overlap(
    cohort: Cohort, trainings: list[Training], name: str
) -> tuple[NDArray[np.bool_], list[str]]:
    """Which models were fitted to whom: the same scan, or the same id in the same dataset."""
    keys = [id_key(subject.id) for subject in cohort.subjects]
    marks = [{scan_mark(run) for run in subject.runs} for subject in cohort.subjects]
    same_id, same_scan = [], []
    for training in trainings:
        ids, scans = {*map(id_key, training.subjects)}, {*training.scans}
        same_id.append([key in ids for key in keys])
        same_scan.append([bool(own & scans) for own in marks])
    seen = np.array(same_scan) | (
        np.array(same_id) & (name == cohort.name and not cohort.simulated)
    )
    warnings = []
    if count := seen.any(0).sum():
        warnings.append(
            f"{count} of the {len(cohort)} subjects were seen in training. Each is scored by the "
            f"models that did not see them. The {seen.all(0).sum()} that every model saw are left "
            "out of the metrics."
        )
    if count := (np.any(same_id, 0) & ~seen.any(0)).sum():
        warnings.append(
            f"{count} subjects have the id of a training subject, and another scan. If they are "
            "the same people, they were seen in training and the metrics are flattered."
        )
    return seen, warnings
