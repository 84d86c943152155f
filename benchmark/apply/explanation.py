"""`bench explain`: what a result's models rest on, judged on the subjects that they never saw."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...registry import BenchError, Cohort, Estimator, Subjects, load_plugin_file
from ...registry.connectivity import edges
from ...registry.paths import user_path
from ..data.loading import load_cohort
from ..output.progress import Progress
from ..runs.result import Result
from ..runs.store import check_writable
from .importance import Importance, Tally, Values, occlusions
from .regions import Regions, load_regions

if TYPE_CHECKING:
    from ..training.probes import Site


@dataclass
class Explanation:
    result: Result
    cohort: Cohort = field(repr=False)
    regions: Regions = field(repr=False)
    method: str
    rois: Importance
    edges: Importance | None  # in the order of `connectivity.edges`
    rows: list[int] = field(repr=False)  # of the cohort: the held-out subjects, as in `maps`
    maps: "dict[Site, Values]" = field(repr=False)  # a map a subject, averaged over seeds
    report: Path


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
    from .report import shown_rows, write_report

    for file in plugins:
        load_plugin_file(file)
    result = result if isinstance(result, Result) else Result.load(result)
    cohort = _cohort(result, data, data_dir)
    places = load_regions(cohort.rois, regions, atlas_image)
    folder = user_path(out) if out else result.folder / "explanation"
    check_writable(folder)
    row_of = {subject.id: row for row, subject in enumerate(cohort.subjects)}
    tested = {job.fold: [row_of[id] for id in job.subjects] for job in result.jobs}
    rows = [*itertools.chain(*tested.values())]
    shown = shown_rows(cohort, rows, subjects)

    by_roi, by_edge, maps = Tally(), Tally(), dict["Site", list[Values]]()
    with Progress(len(result.jobs), quiet) as progress:
        for fold, own in tested.items():
            held_out = Subjects.of(cohort, own, result.experiment["inputs"])
            found: list[Values] = []
            seen: list[dict[Site, Values]] = []
            for job in (job for job in result.jobs if job.fold == fold):
                progress.start(job.title)
                estimator = result.estimator(fold, job.seed, device)
                method, shares = _contributions(estimator, held_out, len(cohort.rois), occlude)
                found.append(shares)
                seen.append(getattr(estimator, "attention", lambda _: {})(held_out))
                progress.finish(job.title, "explained")
            truth = Subjects.of(cohort, own, ["labels", "site"])
            if all(shares.ndim == 3 for shares in found):
                by_edge.add([2 * edges(shares) for shares in found], truth.labels, truth.sites)
            by_roi.add([s.sum(2) if s.ndim == 3 else s for s in found], truth.labels, truth.sites)
            for site in seen[0]:
                if len({np.shape(one.get(site, 0)) for one in seen}) == 1:
                    maps.setdefault(site, []).append(np.mean([one[site] for one in seen], 0))
    if not by_roi.fits:
        raise BenchError("No fold tests both a case and a control from one site.")

    # The members of a grid may differ in their layers, or their sizes.
    whole = {
        site: np.concatenate(own)
        for site, own in maps.items()
        if len(own) == len(tested) and len({one.shape[1:] for one in own}) == 1
    }
    by_edges = by_edge.importance() if len(by_edge.fits) == len(by_roi.fits) else None
    explanation = Explanation(
        result, cohort, places, method, by_roi.importance(), by_edges, rows, whole,
        folder / "report.md",
    )  # fmt: skip
    write_report(explanation, shown)
    return explanation


def _contributions(
    estimator: Estimator, subjects: Subjects, rois: int, occlude: bool
) -> tuple[str, Values]:
    if not subjects.has("series"):
        return "none", np.zeros((len(subjects), rois))
    own: Any = getattr(estimator, "contributions", None)
    if occlude or own is None:
        return "occlusion", occlusions(estimator, subjects)
    return "gradient" if hasattr(estimator, "module") else "own", own(subjects)


def _cohort(
    result: Result, data: str | Path | Cohort | None, data_dir: str | Path | None
) -> Cohort:
    record, training = result.experiment["data"], result.training(result.jobs[0])
    if data is None:
        data, data_dir = training.data, data_dir or training.data_dir
    if data is None:
        raise BenchError("This result's cohort was made in Python. Pass it again, as `data`.")
    cohort = load_cohort(data, data_dir, training.atlas, record["permute_labels"])
    if cohort.fingerprint != record["fingerprint"]:
        raise BenchError(
            f"The result is on a cohort with the fingerprint {record['fingerprint']}, and "
            f"{cohort.title} has {cohort.fingerprint}. Name its own with --data or --data-dir."
        )
    return cohort
