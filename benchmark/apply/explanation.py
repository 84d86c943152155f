"""`bench explain`: what a result's models rest on, judged on the subjects that they never saw."""

import itertools
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...registry import BenchError, Cohort, Estimator, Subjects, load_plugin_files
from ...registry.connectivity import edges
from ...registry.io.writing import check_writable
from ...registry.paths import user_path
from ...registry.protocols import Contributing, Trainer
from ..data.loading import load
from ..data.twins import families
from ..output.progress import Progress
from ..runs.experiment import contents_of
from ..runs.result import Result
from .findings import Explanation
from .importance import ImportanceSums, Values, occlusions
from .regions import load_regions
from .report import shown_rows, write_report

if TYPE_CHECKING:
    from ..training.probes import MapSource


def explain(
    result: str | Path | Result,
    *,
    data: str | Path | Cohort | None = None,
    data_dir: str | Path | None = None,
    regions: str | Path | None = None,
    atlas_image: str | Path | None = None,
    subjects: Iterable[str] = (),
    occlude: bool = False,
    device: str = "auto",
    out: str | Path | None = None,
    plugins: Iterable[str | Path] = (),
    quiet: bool = False,
) -> Explanation:
    """Write the report, by default in the result's folder. The cohort is sought where it was."""
    load_plugin_files(plugins)
    result = result if isinstance(result, Result) else Result.load(result)
    if "images" in result.experiment.inputs:
        raise BenchError(f"{result.model} reads voxels, and only ROIs can be explained.")
    cohort = _cohort(result, data, data_dir)
    places = load_regions(cohort, regions, atlas_image)
    folder = user_path(out) if out else result.folder / "explanation"
    check_writable(folder)
    row_of = {subject.id: row for row, subject in enumerate(cohort.subjects)}
    tested = {job.fold: [row_of[id] for id in job.subjects] for job in result.jobs}
    rows = list(dict.fromkeys(itertools.chain(*tested.values())))
    shown = shown_rows(cohort, rows, subjects)

    family = families(cohort)
    awaited = [family[row] for own in tested.values() for row in own]
    by_roi, by_edge, fold_maps = ImportanceSums(awaited), ImportanceSums(awaited), []
    with Progress(len(result.jobs), quiet) as progress:
        for fold, own in tested.items():
            held_out = Subjects.of(
                cohort, own, result.experiment.inputs, result.experiment.covariates
            )
            method, found, maps = _examine_fold(
                result, fold, held_out, cohort, occlude, device, progress
            )
            truth = Subjects.of(cohort, own, ["labels", "site"])
            people = truth.labels, truth.sites, [family[row] for row in own]
            if all(shares.ndim == 3 for shares in found):
                by_edge.add([2 * edges(shares) for shares in found], *people)
            by_roi.add([s.sum(2) if s.ndim == 3 else s for s in found], *people)
            fold_maps.append(maps)
    if not by_roi.fits:
        raise BenchError("No fold tests both a case and a control from one site.")

    explanation = Explanation(
        result=result,
        cohort=cohort,
        regions=places,
        method=method,
        rois=by_roi.importance(),
        edges=by_edge.importance() if len(by_edge.fits) == len(by_roi.fits) else None,
        rows=rows,
        maps={at: _by_subject(maps, tested, rows) for at, maps in _common(fold_maps).items()},
        report=folder / "report.md",
    )
    write_report(explanation, shown)
    return explanation


def _examine_fold(
    result: Result,
    fold: int,
    held_out: Subjects,
    cohort: Cohort,
    occlude: bool,
    device: str,
    progress: Progress,
) -> "tuple[str, list[Values], dict[MapSource, Values]]":
    """The method, each seed's contributions, and the attention maps averaged over seeds."""
    found, maps = [], []
    for job in (job for job in result.jobs if job.fold == fold):
        progress.start(job.title)
        estimator = result.estimator(fold, job.seed, device)
        method, shares = _contributions(estimator, held_out, len(cohort.rois), occlude)
        found.append(shares)
        maps.append(estimator.attention(held_out) if isinstance(estimator, Trainer) else {})
        progress.finish(job.title, "explained")
    return method, found, {source: np.mean(own, 0) for source, own in _common(maps).items()}


def _common(several: "list[dict[MapSource, Values]]") -> "dict[MapSource, list[Values]]":
    """The maps that all have, at one size. The members of a grid may differ in their layers."""
    return {
        at: [maps[at] for maps in several]
        for at, first in several[0].items()
        if all(at in maps and maps[at].shape[1:] == first.shape[1:] for maps in several)
    }


def _by_subject(by_fold: list[Values], tested: dict[int, list[int]], rows: list[int]) -> Values:
    """A map for each of `rows`: the mean over the folds that test that subject."""
    place = {row: index for index, row in enumerate(rows)}
    means = np.zeros((len(rows), *by_fold[0].shape[1:]), np.float32)
    times = Counter(itertools.chain(*tested.values()))
    for maps, own in zip(by_fold, tested.values(), strict=True):
        for row, one in zip(own, maps, strict=True):
            means[place[row]] += one / times[row]
    return means


def _contributions(
    estimator: Estimator, subjects: Subjects, rois: int, occlude: bool
) -> tuple[str, Values]:
    if not subjects.has("series"):
        return "none", np.zeros((len(subjects), rois))
    if occlude or not isinstance(estimator, Contributing):
        return "occlusion", occlusions(estimator, subjects)
    method = "gradient" if isinstance(estimator, Trainer) else "own"
    return method, estimator.contributions(subjects)


def _cohort(
    result: Result, data: str | Path | Cohort | None, data_dir: str | Path | None
) -> Cohort:
    """It must have the result's subjects, and the inputs that its models read."""
    record = result.experiment
    cohort = (
        result.data.cohort
        if data is None and data_dir is None and result.data
        else load(result.request(data, data_dir))
    )
    people = {(subject.id, subject.label, subject.site) for subject in cohort.subjects}
    tested = {one for j in result.jobs for one in zip(j.subjects, j.labels, j.sites, strict=True)}
    contents = contents_of(cohort, record.inputs, record.covariates)
    same = record.test and tested <= people and contents == record.contents
    if not same and cohort.fingerprint != record.data.fingerprint:
        raise BenchError(
            f"The result was run on a cohort with the fingerprint {record.data.fingerprint}, "
            f"but {cohort.title} has {cohort.fingerprint}. Give the original cohort with "
            "--data or --data-dir."
        )
    return cohort
