"""One file of ROI series, in any of the formats that labs keep them in."""

import csv
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray

from . import binary
from .files import check_size, read_table_text, reading
from .matrix import Matrix, TooFewFrames, parse_matrix
from .signals import not_read, signals

Layout = Literal["time_by_roi", "roi_by_time"]
TEXT = (".csv", ".tsv", ".txt", ".1d", ".netts")
SUFFIXES = (*TEXT, ".npy", ".mat", ".nii", ".nii.gz")
MAX_FRAMES, MAX_ROIS = 20_000, 2_000


@dataclass(frozen=True)
class Series:
    values: NDArray[Any]  # frames × ROIs
    rois: tuple[str, ...] | None  # None where the file does not say which ROI is which
    tr: float | None = None
    repairs: tuple[str, ...] = ()  # what was dropped or mended, as phrases
    blank_edges: tuple[int, int] = (0, 0)  # see Matrix


def read_series(
    path: str | Path, layout: Layout = "time_by_roi", variable: str | None = None
) -> Series:
    """`layout` says which way the matrix lies, unless its format does. The shape never does.

    `variable` is for a .mat.
    """
    with reading(path, zlib.error, csv.Error):
        check_size(path, size := os.path.getsize(path))
        if not size:
            raise ValueError("it is empty")
        matrix, turned, tr = _matrix(path, layout == "roi_by_time", variable)
        values, names = (
            (matrix.values.T, matrix.rows) if turned else (matrix.values, matrix.columns)
        )
        if len(values) < 2:
            raise TooFewFrames("it has fewer than 2 frames")
        values, rois, repairs = signals(values, tuple(names) if names else None)
        if rois and len(set(rois)) < len(rois):
            raise ValueError(f"it names the ROI {max(rois, key=rois.count)!r} more than once")
    if matrix.numbered is not None and not turned:
        repairs.append(not_read(repr(matrix.numbered) if matrix.numbered else "the first"))
    if any(matrix.blank_edges):
        repairs.append("empty cells at one end of every line, which were dropped")
    # Numbers from 0 count columns. They are no atlas's labels, in which 0 is the background.
    if rois and rois == tuple(map(str, range(len(rois)))):
        rois = None
    return Series(values, rois, tr, tuple(repairs), (0, 0) if turned else matrix.blank_edges)


def _matrix(
    path: str | Path, turned: bool, variable: str | None
) -> tuple[Matrix, bool, float | None]:
    """What the file holds, whether its rows are ROIs, and its TR."""
    name = os.fspath(path).lower()
    turned |= name.endswith(".netts")
    limits = (MAX_ROIS, MAX_FRAMES) if turned else (MAX_FRAMES, MAX_ROIS)
    if name.endswith(TEXT):
        return parse_matrix(read_table_text(path), limits), turned, None
    if name.endswith(".npy"):
        return binary.read_npy(path, limits), turned, None
    if name.endswith(".mat"):
        matrix, upright = binary.read_mat(path, variable, limits)
        return matrix, turned and not upright, None
    if name.endswith(SUFFIXES):
        matrix, tr = binary.read_nifti(path, limits)
        return matrix, turned and tr is None, tr
    raise ValueError(f"a series file ends in {', '.join(SUFFIXES)}")
