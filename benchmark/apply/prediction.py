"""`bench predict`: saved models, on a cohort that they were not fitted to."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from ...registry import Cohort, load_plugin_files
from ...registry.io.writing import check_writable, save_file
from ...registry.numerics import logits, sigmoid
from ...registry.paths import user_path
from ..data.introduction import introduce
from ..data.loading import load, on_atlas
from ..data.request import CohortOptions, CohortRequest
from ..data.transfer import require_same_rois
from ..output.notebook import frame
from ..output.progress import Progress
from ..output.tables import csv_text
from ..output.words import slug
from ..runs.key import unchecked_note
from ..runs.result import Result
from ..stats.metrics import Metrics, Predictions, measure
from .matching import as_trained, seen_in_training

if TYPE_CHECKING:
    import pandas

NOTICE = "These scores are for research. None of them is a diagnosis."


@dataclass(frozen=True, repr=False)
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
        matches = np.array(self.cohort.matches)
        return measure(
            Predictions(ids, sites, sets, 0 * sets, labels, self.scores, matches)[self.measured]
        )

    def to_frame(self) -> "pandas.DataFrame":
        """What its file holds."""
        header, *rows = _rows(self)
        return frame(rows, [*map(str, header)])

    def __repr__(self) -> str:
        return f"<Prediction of {len(self.cohort)} subjects by {self.result.model}: {self.file}>"

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "model": self.result.model,
            "trained_on": dataclasses.asdict(self.result.experiment.data),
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
    device: str = "auto",
    out: str | Path | None = None,
    plugins: Iterable[str | Path] = (),
    quiet: bool = False,
    **options: Unpack[CohortOptions],
) -> Prediction:
    """A subject's logit is the mean over the saved models that were not fitted to them.

    `same_rois` vouches that ROIs under other names are the same regions, in the same order.
    """
    load_plugin_files(plugins)
    result = result if isinstance(result, Result) else Result.load(result)
    record, request = result.experiment, CohortRequest.of(data, **options)
    request = dataclasses.replace(request, target=request.target or record.data.target)
    cohort = load(on_atlas(request, record.data.atlas), unlabelled=True)
    trainings = [result.training(job) for job in result.jobs]
    if "series" in record.inputs:
        require_same_rois(trainings[0].rois, record.data.atlas, cohort, request.same_rois)
    subjects = as_trained(cohort, record, trainings)
    trained_on, warnings = seen_in_training(cohort, trainings, record.data.name)
    warnings += filter(None, [unchecked_note(record)])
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
    name = f"applied-{slug(cohort.name)}-{cohort.fingerprint[:8]}-{record.key[:8]}.csv"
    found = Prediction(result, cohort, sigmoid(mean), trained_on, warnings, folder / name)
    save_file(found.file, csv_text(_rows(found)).encode())
    return found


def _rows(found: Prediction) -> Iterator[list[object]]:
    yield ["subject", "site", "label", "score", "seen_in_training", "use"]
    columns = found.cohort.subjects, found.scores.tolist(), found.trained_on.sum(0).tolist()
    for subject, score, seen in zip(*columns, strict=True):
        label = None if subject.id in found.cohort.unlabelled else subject.label
        yield [subject.id, subject.site, label, score, int(seen > 0), "research only: no diagnosis"]
