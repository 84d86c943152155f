"""What the audit counts at each site."""

import statistics
from dataclasses import dataclass

from ...registry import Cohort


@dataclass(frozen=True)
class SiteCounts:
    name: str
    cases: int
    controls: int
    frames: tuple[int, int, int]  # a run's least, median and most
    trs: list[float | None]
    with_flat_rois: int  # subjects
    with_missing_values: int


def count_site(cohort: Cohort, name: str) -> SiteCounts:
    subjects = [subject for subject in cohort.subjects if subject.site == name]
    runs = [run for subject in subjects for run in subject.runs]
    frames, cases = [len(run.series) for run in runs], sum(subject.label for subject in subjects)
    return SiteCounts(
        name,
        cases,
        len(subjects) - cases,
        (min(frames), statistics.median_low(frames), max(frames)),
        sorted({run.tr for run in runs}, key=lambda tr: tr or 0),
        sum(any(run.flat_rois for run in subject.runs) for subject in subjects),
        sum(any(run.missing for run in subject.runs) for subject in subjects),
    )
