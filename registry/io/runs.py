"""Many series files, read in parallel and lined up by ROI."""

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..cohort import Run
from ..errors import BenchError
from . import cache
from .series import MAX_ROIS, Layout, read_series

THREADS = 4
Rois = tuple[str, ...]


def read_runs(
    paths: Sequence[str], layout: Layout, variable: str | None, slot: str
) -> tuple[Rois, list[Run]]:
    """The ROIs of all the files, and a run for each. `slot` names their place in the cache."""
    entry = cache.CachedRuns(slot, paths, (layout, variable))
    if found := entry.load():
        return found

    shared: dict[Rois | None, Rois | None] = {}  # so that memory holds each list of names once

    def read(path: str) -> tuple[Rois | None, Run]:
        series = read_series(path, layout, variable)
        return shared.setdefault(series.rois, series.rois), Run(series.values)

    pool = ThreadPoolExecutor(THREADS)
    try:
        names, runs = map(list, zip(*pool.map(read, paths), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    rois = _all_rois(paths, names, runs)
    place = {roi: column for column, roi in enumerate(rois)}
    for index, (own, run) in enumerate(zip(names, runs, strict=True)):
        if own is not None and own != rois:
            series = np.zeros((len(run.series), len(rois)), np.float32)
            series[:, [place[roi] for roi in own]] = run.series
            runs[index] = Run.scored(
                series, None, run.missing, run.flat_rois + len(rois) - len(own)
            )
    entry.save(rois, runs)
    return rois, runs


def _all_rois(paths: Sequence[str], names: list[Rois | None], runs: list[Run]) -> Rois:
    named = Counter(own for own in names if own is not None)
    # Names that merely count the columns cannot show which ROI a narrower file has lost.
    if None in names or all(map(_counts_columns, named)):
        _check_widths(paths, runs)
    if not named:
        return tuple(str(roi + 1) for roi in range(runs[0].series.shape[1]))

    usual = max(named, key=lambda own: (named[own], len(own), own))
    for own in named:
        if 2 * len(set(own) & set(usual)) < max(len(own), len(usual)):
            raise BenchError(
                f"{paths[names.index(own)]} has the ROIs {_sample(own)}, and most files have "
                f"{_sample(usual)}. Is it of another atlas, or transposed?"
            )
    if None in names and len(named) > 1:
        raise BenchError(
            f"{paths[names.index(None)]} does not name its ROIs, and the files that do differ, "
            "so it cannot be lined up with them."
        )
    rois = (*usual, *sorted({roi for own in named for roi in own} - set(usual)))
    if len(rois) > MAX_ROIS:
        raise BenchError(f"The files name {len(rois):,} ROIs in all. The limit is {MAX_ROIS:,}.")
    numbers = None not in names and all(roi.isdecimal() for roi in rois)
    return tuple(sorted(rois, key=int)) if numbers else rois


def _counts_columns(rois: Rois) -> bool:
    digits = [re.sub(r"^\D*0*(?=\d)", "", roi) for roi in rois]
    return digits in ([str(i + first) for i in range(len(rois))] for first in (0, 1))


def _check_widths(paths: Sequence[str], runs: list[Run]) -> None:
    usual = Counter(run.series.shape[1] for run in runs).most_common(1)[0][0]
    for path, run in zip(paths, runs, strict=True):
        frames, rois = run.series.shape
        if rois != usual:
            if len({len(other.series) for other in runs}) == 1:
                hint = f"All have {frames} frames: if those are the ROIs, change `layout`."
            else:
                hint = "It looks transposed." if frames == usual else "Is it of another atlas?"
            raise BenchError(
                f"{path} has {frames} frames of {rois} ROIs, and most have {usual} ROIs. {hint}"
            )


def _sample(rois: Rois) -> str:
    return f"{', '.join(rois[:3])}, ... ({len(rois)} in all)"
