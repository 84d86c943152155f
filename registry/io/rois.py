"""Lining up the files of a cohort by their ROIs."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..cohort import Run
from ..errors import BenchError
from .series import MAX_ROIS

Rois = tuple[str, ...]


@dataclass
class RunFile:
    path: str
    run: Run
    rois: Rois | None
    blank_edges: tuple[int, int]
    repairs: list[str] = field(default_factory=list)


def line_up(files: Sequence[RunFile]) -> Rois:
    """The ROIs of all the files. Each file's run gets a column for every one, in that order."""
    _respell(files)
    rois = _all_rois(files)
    place = {roi: column for column, roi in enumerate(rois)}
    for file in files:
        if file.rois is not None and file.rois != rois:
            file.run = _widened(file.run, [place[roi] for roi in file.rois], len(rois))
    return rois


def _widened(run: Run, columns: Sequence[int], width: int) -> Run:
    series = np.zeros((len(run.series), width), np.float32)
    series[:, columns] = run.series
    return Run.scored(series, run.tr, run.missing, run.flat_rois + width - len(columns))


def _respell(files: Sequence[RunFile]) -> None:
    """A name in another letter case, or with other separators, takes its commonest spelling."""
    named = Counter(file.rois for file in files if file.rois)
    keys = {own: [re.sub(r"[ _.-]+", " ", roi.casefold()) for roi in own] for own in named}
    if any(len({*own}) < len(own) for own in keys.values()):
        return  # it is all that tells two ROIs apart
    spelling: dict[str, str] = {}
    for own, _ in named.most_common():
        spelling = dict(zip(keys[own], own, strict=True)) | spelling
    usual = {own: tuple(spelling[key] for key in keys[own]) for own in named}
    for file in files if len(named) > 1 else ():
        if file.rois and usual[file.rois] != file.rois:
            file.rois = usual[file.rois]
            file.repairs.append("ROI names spelled otherwise than in most files")


def _all_rois(files: Sequence[RunFile]) -> Rois:
    names = [file.rois for file in files]
    named = Counter(own for own in names if own is not None)
    # Names that merely count the columns cannot show which ROI a narrower file has lost.
    if None in names or all(map(_counts_columns, named)):
        _check_widths(files)
    if not named:
        return tuple(str(roi + 1) for roi in range(files[0].run.series.shape[1]))

    usual = max(named, key=lambda own: (named[own], len(own), own))
    for own in named:
        if 2 * len(set(own) & set(usual)) < max(len(own), len(usual)):
            raise BenchError(
                f"{files[names.index(own)].path} has the ROIs {_sample(own)}, and most files have "
                f"{_sample(usual)}. Is it of another atlas, or transposed?"
            )
    if None in names and len(named) > 1:
        raise BenchError(
            f"{files[names.index(None)].path} does not name its ROIs, and the files that do "
            "differ, so it cannot be lined up with them."
        )
    rois = (*usual, *sorted({roi for own in named for roi in own} - set(usual)))
    if len(rois) > MAX_ROIS:
        raise BenchError(f"The files name {len(rois):,} ROIs in all. The limit is {MAX_ROIS:,}.")
    numbers = None not in names and all(roi.isdecimal() for roi in rois)
    return tuple(sorted(rois, key=int)) if numbers else rois


def _counts_columns(rois: Rois) -> bool:
    digits = [re.sub(r"^\D*0*(?=\d)", "", roi) for roi in rois]
    return digits in ([str(i + first) for i in range(len(rois))] for first in (0, 1))


def _check_widths(files: Sequence[RunFile]) -> None:
    usual = Counter(file.run.series.shape[1] for file in files).most_common(1)[0][0]
    edges = Counter(file.blank_edges for file in files).most_common(1)[0][0]
    for file in files:
        frames, rois = file.run.series.shape
        # A blank edge that the other files lack is an ROI with no values.
        left, right = (own - other for own, other in zip(file.blank_edges, edges, strict=True))
        if not file.rois and min(left, right) >= 0 and rois < left + rois + right == usual:
            file.run = _widened(file.run, range(left, left + rois), usual)
        elif rois != usual:
            if len({len(other.run.series) for other in files}) == 1:
                hint = f"All have {frames} frames: if those are the ROIs, change `layout`."
            else:
                hint = "It looks transposed." if frames == usual else "Is it of another atlas?"
            raise BenchError(
                f"{file.path} has {frames} frames of {rois} ROIs, and most have {usual}. {hint}"
            )


def _sample(rois: Rois) -> str:
    return f"{', '.join(rois[:3])}, ... ({len(rois)} in all)"
