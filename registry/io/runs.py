"""Many series files, read in parallel or from the cache."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from ..cohort import FEWEST_FRAMES, Run
from ..errors import BenchError
from .cache import CachedRuns, ReadRuns
from .matrix import TooFewFrames
from .rois import Rois, RunFile, line_up
from .series import Layout, Series, read_series
from .sheets import read_sheet
from .signals import without_padding
from .volumes import block_series

THREADS = 4


@dataclass(frozen=True)
class Scan:
    subject: str
    path: str
    tr: float | None = None
    motion: float | None = None  # used where the sheet gives none
    header_tr: float | None = None  # of the image that it was made from
    outliers: str | None = None  # a table with 1 for each frame that is censored


@dataclass(frozen=True)
class Reading:
    """How a cohort's files are to be read."""

    layout: Layout = "time_by_roi"
    variable: str | None = None
    min_frames: int = FEWEST_FRAMES
    images: bool = False  # whether they are 4-D
    known_tr: bool = False  # whether the cohort gives one, so that no image's header is needed


def read_runs(scans: Sequence[Scan], how: Reading, slot: str) -> ReadRuns:
    """`slot` names their place in the cache."""
    paths = [path for scan in scans for path in (scan.path, scan.outliers) if path]
    entry = CachedRuns(slot, paths, how)
    if found := entry.load():
        return found

    shared: dict[Rois | None, Rois | None] = {}  # so that memory holds each list of names once

    def read(scan: Scan) -> RunFile | None:
        if (file := _read(scan, how)) is not None:
            file.rois = shared.setdefault(file.rois, file.rois)
        return file

    pool = ThreadPoolExecutor(THREADS)
    try:
        files = _without_stubs([*pool.map(read, scans)], how.min_frames)
    finally:
        pool.shutdown(cancel_futures=True)
    if not any(files):
        raise BenchError(
            f"No run has {how.min_frames} usable frames or more: see {scans[0].path}. If its rows "
            "are ROIs, change `layout` in the cohort file. For shorter runs, set `min_frames`."
        )
    rois = line_up([*filter(None, files)])
    found = ReadRuns(
        rois, [f.run if f else None for f in files], [f.repairs if f else [] for f in files]
    )
    entry.save(found)
    return found


def _read(scan: Scan, how: Reading) -> RunFile | None:
    try:
        if how.images:
            series = block_series(scan.path, check_header=not (scan.tr or how.known_tr))
        else:
            series = read_series(scan.path, how.layout, how.variable)
    except BenchError as error:
        if isinstance(error.__cause__, TooFewFrames):
            return None
        raise
    values, repairs = without_padding(series.values)
    if scan.outliers:
        values, repairs = _censored(series, scan.path, scan.outliers)
    if len(values) < 2:
        return None
    run = Run(values, series.tr)
    return RunFile(scan.path, run, series.rois, series.blank_edges, [*series.repairs, *repairs])


def _censored(series: Series, path: str, table: str) -> tuple[np.ndarray, list[str]]:
    """XCP-D removes the frames that it censors, or else fills them in from their neighbours."""
    sheet = read_sheet(table)
    column = next(filter(sheet.has, ["denoising", "framewise_displacement"]), sheet.header[0])
    marked = np.array([row.number(column) > 0 for row in sheet.rows], bool)
    if not marked.any():
        return series.values, []
    if len(series.values) == len(marked):
        blanked = np.where(marked[:, None], np.nan, series.values)
        return blanked, ["frames that its outliers table marks, taken as censored"]
    if len(series.values) == np.count_nonzero(~marked):
        return series.values, [
            "censored frames already removed, so that its length depends on motion"
        ]
    raise BenchError(
        f"{table} marks {marked.sum()} of {len(marked)} frames, and {path} has "
        f"{len(series.values)}. Are they of the same run?"
    )


def _without_stubs(files: list[RunFile | None], fewest: int) -> list[RunFile | None]:
    """A transposed file would look short too. It stays, to be named as that."""
    widths = Counter(file.run.series.shape[1] for file in files if file)
    usual = max(widths, key=widths.__getitem__, default=0)

    def is_stub(run: Run) -> bool:
        frames, rois = run.series.shape
        transposed = frames == usual != rois
        return run.usable_frames < fewest and run.flat_rois < rois and not transposed

    return [None if file is None or is_stub(file.run) else file for file in files]
