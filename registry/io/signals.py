"""Telling ROIs' signals from what else a table of frames may hold. A problem is a ValueError."""

import functools
import re
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import column_key

Values = NDArray[Any]  # frames × columns
Names = tuple[str, ...] | None

# These match a column's name without its case, spaces and punctuation.
BOOKKEEPING = re.compile(
    r"(time(point|stamp)?|onset|frame|vol(ume)?|sample|scan|run|ses(sion)?|subj(ect)?|participant)"
    r"(s|secs?|seconds|ms|id|idx|index|no|num|number)?|seconds|index|idx|unnamed\d+|tr|id"
)
CONFOUNDS = re.compile(
    r"((trans|rot)[xyz]|csf(wm)?|wm|(white|gr[ae]y)matter|global(signal|mean)?|gs)"
    r"(derivative1)?(power2)?|framewisedisplacement|fd|rmsd|(std)?dvars|censor(ed)?|outliers?"
    r"|([atcw]compcor|cosine|motionoutlier|nonsteadystateoutlier)\d+"
    r"|intercept|const(ant)?|realignment|scrubbing|effectof\w+|qc(timeseries|fd\w*)"
)
MEANS = ("mean", "nzmean", "avg", "average")  # most wanted first
STATISTIC = "|".join(
    [*MEANS, "(?:nz)?(?:sigma|med|median|min|max|sum|mod|mode|count)|std|stdev|sd|var"]
)
STATISTIC_FIRST = re.compile(rf"(?P<statistic>{STATISTIC})[_ .-](?P<roi>.+)", re.I)
STATISTIC_LAST = re.compile(rf"(?P<roi>.+)[_ .-](?P<statistic>{STATISTIC})", re.I)
MISSING_CODES = (-999, -9999)
SURELY_RISING = 30  # frames. No signal rises in every one of so many.


def signals(values: Values, names: Names) -> tuple[Values, Names, list[str]]:
    """The ROIs' columns, their names, and phrases that say what was dropped or repaired."""
    _refuse_list(values)
    dropped, rois = _by_name(names) if names else ({}, None)
    clocks = {
        column: f"{names[column]!r}" if names else f"column {column + 1}"
        for column in _clocks(values)
    }
    repairs = []
    if dropped := clocks | dropped:
        kept = [column for column in range(values.shape[1]) if column not in dropped]
        listed = [*dict.fromkeys(dropped[column] for column in sorted(dropped))]
        listing = ", ".join(listed[:6]) + ", ..." * (len(listed) > 6)
        if not kept or (names and len(kept) <= 3 and len(listed) >= 6):
            raise ValueError(f"it holds confounds or counters ({listing}), and no ROI's signal")
        values, rois = values[:, kept], rois and tuple(rois[column] for column in kept)
        repairs.append(not_read(listing))
    _refuse_connectivity(values)
    if (coded := _missing_codes(values)) is not None:
        values = np.where(coded, np.nan, values)
        repairs.append("-999 or -9999 for a value, taken as missing")
    return values, rois, repairs


def not_read(columns: str) -> str:
    return f"columns that are not ROI signals, and were skipped ({columns})"


def without_padding(values: Values) -> tuple[Values, list[str]]:
    """A frame of zeros is as one with no values: censored, or padding if only the last are so."""
    if np.nan_to_num(values[:, values.shape[1] // 2]).all() or values.shape[1] < 3:
        return values, []
    empty = np.count_nonzero(np.nan_to_num(values), axis=1) == 0
    length = len(values) - int(empty[::-1].argmin())
    if empty.all() or not empty.any():
        return values, []
    if not empty[:length].any():
        return values[:length], ["empty frames at the end, dropped as padding"]
    zeros = ["frames of zeros, taken as censored"] * bool((values[empty] == 0).any())
    return np.where(empty[:, None], np.nan, values), zeros


@functools.lru_cache(64)
def _by_name(names: tuple[str, ...]) -> tuple[dict[int, str], tuple[str, ...]]:
    """The columns that their names rule out, and the names without the statistic's."""
    keys = [*map(column_key, names)]
    dropped = {
        column: repr(name)
        for column, (name, key) in enumerate(zip(names, keys, strict=True))
        if BOOKKEEPING.fullmatch(key) or CONFOUNDS.fullmatch(key)
    }
    for form in (STATISTIC_FIRST, STATISTIC_LAST):
        matches = [form.fullmatch(name) for name in names]
        rois = defaultdict(set)
        for match in filter(None, matches):
            rois[match["statistic"].lower()].add(match["roi"])
        mean = next((statistic for statistic in MEANS if statistic in rois), "")
        others = {s for s in rois if s != mean and rois[s] & rois.get(mean, set())}
        if others:
            for column, found in enumerate(matches):
                if found and found["statistic"].lower() in others:
                    dropped[column] = f"each ROI's {found['statistic']}"
            return dropped, tuple(m["roi"] if m else n for m, n in zip(matches, names, strict=True))
    return dropped, tuple(re.sub("^(NZ)?Mean_", "", name) for name in names)


def _clocks(values: Values) -> list[int]:
    """Columns that count frames or seconds, perhaps with gaps, or starting again with each run."""
    if len(values) < 5:
        return []
    with np.errstate(invalid="ignore"):
        start = np.diff(values[:9].astype(float), axis=0)
        columns = np.flatnonzero((start > 0).sum(0) >= len(start) - 1)
        steps = np.diff(values[:, columns].astype(float), axis=0)
        usual = np.sort(steps, 0)[len(steps) // 2]
        even = (np.abs(steps - usual) < 1e-3 * usual).mean(0) > 0.8
        found = columns[even | ((steps > 0).all(0) & (len(values) >= SURELY_RISING))]
    return found.tolist() if 2 * len(found) < values.shape[1] else []


def _missing_codes(values: Values) -> NDArray[np.bool_] | None:
    """Where a code stands far below every value."""
    if np.fmin.reduce(values, None) not in MISSING_CODES:
        return None
    coded = np.isin(values, MISSING_CODES)
    return None if (values[~coded] < max(MISSING_CODES) / 2).any() else coded


def _refuse_connectivity(values: Values) -> None:
    rows, columns = values.shape
    if columns == 1:
        raise ValueError("it has one column, so it is one ROI or a list of edges, and not a series")
    side = min(rows, columns)
    # One matrix, or several side by side.
    tiled = rows == columns > 2 or (side > 4 and max(rows, columns) % side == 0)
    if tiled and (form := _matrix_form(values[:side, :side].astype(float))):
        raise ValueError(f"it is {form}, so it is a connectivity matrix and not a series")


def _refuse_list(values: Values) -> None:
    """Edges, or frames and ROIs, as two columns of numbers and then a value."""
    rows, columns = values.shape
    if 3 <= columns <= 5 and rows >= 10 and not (np.nan_to_num(pairs := values[:, :2]) % 1).any():
        fewer, more = sorted(len(np.unique(column)) for column in pairs.T)
        if len(np.unique(pairs, axis=0)) == rows and fewer > 2 and fewer * more <= 2 * rows:
            raise ValueError("it has a row for each pair of numbers, so it is a list, not a series")


def _matrix_form(square: Values) -> str | None:
    known = np.where(np.isfinite(square), square, 0)
    # Beside their range, and not their size: a raw signal varies little about a large mean.
    if np.abs(known - known.T).max() < 1e-5 * np.ptp(known):
        return "symmetric"
    if len(square) < 5 or not np.ptp(known):
        return None
    if not (np.triu(known, 1).any() and np.tril(known, -1).any()):
        return "triangular"
    constant = not np.ptp(known.diagonal()) and np.ptp(known, axis=1).all()
    return "the same all along its diagonal" if constant else None
