"""One file of ROI series, in any of the formats that labs keep them in."""

import csv
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .files import check_size, read_table_text, reading
from .matrix import check_shape, parse_matrix

Layout = Literal["time_by_roi", "roi_by_time"]
TEXT = (".csv", ".tsv", ".txt", ".1d")
SUFFIXES = (*TEXT, ".npy", ".mat")
MAX_FRAMES, MAX_ROIS = 20_000, 2_000


@dataclass(frozen=True)
class Series:
    values: NDArray[Any]  # frames × ROIs
    rois: tuple[str, ...] | None  # None where the file does not say which ROI is which


def read_series(
    path: str | Path, layout: Layout = "time_by_roi", variable: str | None = None
) -> Series:
    """`layout` says which way the matrix lies. The shape never does. `variable` is for a .mat."""
    suffix, turned = os.path.splitext(path)[1].lower(), layout == "roi_by_time"
    limits = (MAX_ROIS, MAX_FRAMES) if turned else (MAX_FRAMES, MAX_ROIS)
    with reading(path, zlib.error, csv.Error):
        check_size(path, size := os.path.getsize(path))
        if not size:
            raise ValueError("it is empty")
        if suffix in TEXT:
            values, rows, columns = parse_matrix(read_table_text(path), limits)
            names = rows if turned else columns
        elif suffix in SUFFIXES:
            values = _npy(path) if suffix == ".npy" else _mat(path, variable, limits)
            if values.ndim != 2 or values.dtype.kind not in "fiu":
                raise ValueError(f"it holds {values.dtype} of shape {values.shape}, not a matrix")
            check_shape(values.shape, limits)
            names = None
        else:
            raise ValueError(f"a series file ends in {', '.join(SUFFIXES)}")
        values = values.T if turned else values
        if len(values) < 2:
            raise ValueError("it has fewer than 2 frames")
        if values.shape[0] == values.shape[1] > 2 and _is_symmetric(np.nan_to_num(values)):
            raise ValueError("it is symmetric, so it is a connectivity matrix and not a series")
        if names and len(set(names)) < len(names):
            raise ValueError(f"it names the ROI {max(names, key=names.count)!r} more than once")
    # Numbers from 0 count columns. They are no atlas's labels, in which 0 is the background.
    counted = names is None or names == [str(i) for i in range(len(names))]
    return Series(values, None if counted else tuple(names or ()))


def _npy(path: str | Path) -> NDArray[Any]:
    return np.lib.format.open_memmap(path, mode="r")  # which refuses pickles


def _mat(path: str | Path, variable: str | None, limits: tuple[int, int]) -> NDArray[Any]:
    import scipy.io

    try:
        listed = scipy.io.whosmat(path)
    except NotImplementedError:
        raise ValueError("it is a version 7.3 file. In MATLAB, save it with '-v7'") from None
    except (scipy.io.matlab.MatReadError, IndexError, TypeError) as error:
        raise ValueError(f"it is not a MATLAB file ({error})") from None
    shapes = {
        name: shape
        for name, shape, kind in listed
        if len(shape) == 2 and min(shape) > 1 and ("int" in kind or kind in ("double", "single"))
    }
    if variable is None:  # NIAK's name, or else the only one
        variable = "tseries" if "tseries" in shapes or len(shapes) != 1 else next(iter(shapes))
    if variable not in shapes:
        has = ", ".join(shapes) or "none"
        raise ValueError(
            f"its matrices are: {has}. Name one with variable = ... in the cohort file"
        )
    check_shape(shapes[variable], limits)
    return scipy.io.loadmat(path, variable_names=[variable])[variable]


def _is_symmetric(values: NDArray[np.float64]) -> bool:
    """Beside their range, and not their size: a raw signal varies little about a large mean."""
    return bool(np.abs(values - values.T).max() < 1e-5 * np.ptp(values))
