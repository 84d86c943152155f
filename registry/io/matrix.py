"""A matrix written as text: which cells are numbers, and which are titles, headers and labels."""

import csv
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .cells import MISSING, NUMBER, tidy

Names = list[str] | None
Values = NDArray[np.float64]
BLANK = ' \t,;|"\xa0'
Lines = list[tuple[int, str]]  # each with its number in the file
# In a series, -999 may be a value. `signals` tells by the others.
ABSENT = (MISSING - {"-999", "-9999"}) | {"-nan", "inf", "-inf", "+inf"}


class TooFewFrames(ValueError):
    """A file that scrubbing may have emptied, and that should stop no cohort."""


class Dialect(NamedTuple):
    delimiter: str
    width: int  # cells in a line
    labels: int  # how many of those are names, and come first
    leading: bool  # whether lines begin with the delimiter
    trailing: bool  # whether they end with it


class Matrix(NamedTuple):
    values: NDArray[Any]
    rows: Names = None
    columns: Names = None
    blank_edges: tuple[int, int] = (0, 0)  # unnamed, empty columns taken from the left and right
    numbered: str | None = None  # the name of a first column that counted the rows, if one did


def check_shape(shape: Sequence[int], limits: tuple[int, int], spare: int = 0) -> None:
    if shape[0] > limits[0] + spare or shape[1] > limits[1] + spare:
        raise ValueError(
            f"it is {shape[0]:,} × {shape[1]:,}, and in this layout the limit is "
            f"{limits[0]:,} × {limits[1]:,} ({max(limits):,} frames and {min(limits):,} ROIs)"
        )


def parse_matrix(text: str, limits: tuple[int, int]) -> Matrix:
    """A problem is a ValueError."""
    every = list(enumerate(text.split("\n"), 1))
    lines = [(n, line) for n, line in every if line.strip(BLANK + "-")]
    body = [(n, line) for n, line in lines if not _is_comment(line)]
    if len(body) < 2:
        raise TooFewFrames("it has fewer than 2 rows of numbers")
    dialect = _dialect(body[len(body) // 2 :][:3])
    check_shape((len(body), dialect.width), limits, spare=50)
    header, start, body = _take_header(body, dialect)
    header = header or _commented_header(
        [line for n, line in lines[:50] if n < body[0][0]], dialect
    )
    body = _with_blank_rows(body, every[start : body[-1][0]], dialect)

    rows, values = _rows(body, dialect)
    values, header, edges = _without_blank_edges(values, header, dialect)
    values, rows, header = _take_numbered_header(values, rows, header, body[0][0], dialect)
    numbered = None
    if values.size and not dialect.labels and _has_row_numbers(values, header):
        numbered = header[0] if header and len(header) == values.shape[1] else ""
        values, rows = values[:, 1:], [f"{v:g}" for v in values[:, 0]]
    if not values.size:
        raise ValueError("it has labels and no numbers")
    if header is not None:
        if len(header) - values.shape[1] not in (0, dialect.labels or int(rows is not None)):
            raise ValueError(f"its header has {len(header)} names for {values.shape[1]} columns")
        header = [*map(tidy, header[-values.shape[1] :])]
    check_shape(values.shape, limits)
    return Matrix(values, rows, header, edges, numbered)


def _dialect(sample: Lines) -> Dialect:
    """From a few lines in the middle, where no title or header is."""
    number, line = sample[0]
    delimiter = next((sign for sign in "\t;|" if sign in line.strip()), " ")
    if delimiter == " " and "," in line and not re.search(r"[0-9] +[-+]?[0-9]", line[-200:]):
        delimiter = ","
    cells, starts = _cut(line, delimiter), [_cut(text[:200], delimiter)[0] for _, text in sample]
    # 3dROIstats has two columns of names. One word among numbers is a mistake, not a name.
    labels = 2 if cells[2:] and cells[1].endswith("]") else int({*map(_value, starts)} == {None})
    if len(cells) <= labels:
        raise ValueError(f"line {number} is {cells[0][:30]!r}, not numbers")
    return Dialect(delimiter, len(cells), labels, leading=not cells[0], trailing=not cells[-1])


def _take_header(body: Lines, dialect: Dialect) -> tuple[Names, int, Lines]:
    """The header, if there is one, the last line before the rows, and the rows."""
    header, start = None, 0
    while len(body) > 1 and _is_words(cells := _cut(body[0][1], dialect.delimiter), dialect.labels):
        if sum(map(bool, cells)) > dialect.width / 2:  # or else it is a title
            if header is not None:
                raise ValueError(f"line {body[0][0]} is a second header. Keep one")
            header = cells
        # A blank row below a title is spacing. Below the header, it is a frame.
        start, body = body[0][0] if header is cells else body[1][0] - 1, body[1:]
    return header, start, body


def _with_blank_rows(body: Lines, spanned: Lines, dialect: Dialect) -> Lines:
    """A row of empty cells is a frame with no values, as pandas writes one."""
    blank = [
        (number, line)
        for number, line in spanned
        if dialect.delimiter != " "
        and not line.strip(BLANK)
        and line.count(dialect.delimiter) == dialect.width - 1 > 0
    ]
    return sorted(body + blank)


def _without_blank_edges(
    values: Values, header: Names, dialect: Dialect
) -> tuple[Values, Names, tuple[int, int]]:
    """Delimiters at either end of every line make columns that hold nothing and have no name."""
    if not (dialect.leading or dialect.trailing):
        return values, header, (0, 0)
    whole = header is not None and len(header) == dialect.width
    used = np.isnan(values).sum(axis=0) < len(values)
    if header and whole:
        used |= [*map(bool, header[dialect.labels :])]
    elif header and len(header) > dialect.width:
        return values, header, (0, 0)
    left, right = int(used.argmax()) * dialect.leading, int(used[::-1].argmax()) * dialect.trailing
    if header and whole:
        header = header[left : len(header) - right]
    return values[:, left : values.shape[1] - right], header, (left, right)


def _commented_header(above: list[str], dialect: Dialect) -> Names:
    if not above or not _is_comment(above[-1]):
        return None
    cells = _cut(above[-1].replace("#", "").strip(), dialect.delimiter)
    return cells if len(cells) == dialect.width else None


def _take_numbered_header(
    values: Values, rows: Names, header: Names, line: int, dialect: Dialect
) -> tuple[Values, Names, Names]:
    """A first row of numbers that only label the columns becomes their names."""
    if header is None and values.size and _is_numbering(values[0], values[1:], f"line {line}"):
        header = [""] * dialect.labels + ["" if math.isnan(v) else f"{v:.0f}" for v in values[0]]
        values, rows = values[1:], rows and rows[1:]
    return values, rows, header


def _has_row_numbers(values: Values, header: Names) -> bool:
    unnamed = header is not None and (not header[0] or len(header) == values.shape[1] - 1)
    return unnamed or _is_numbering(values[:, 0], values[:, 1:], "column 1")


def _is_comment(line: str) -> bool:
    """A spreadsheet's #N/A or #DIV/0! starts a frame, not a comment."""
    return line.lstrip()[:1] in "#%" and not re.match(r"\s*#(N/A|[A-Z0/]+[!?])", line)


def _cut(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line.strip(" ")
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _value(cell: str) -> float | None:
    cell = cell.replace("−", "-").replace(",", ".")
    return float(cell) if NUMBER.fullmatch(cell) else math.nan if cell.lower() in ABSENT else None


def _is_words(cells: list[str], labels: int) -> bool:
    """Whether a line is a title or a header. A frame with one mistyped value is neither."""
    cells = cells[labels:] if any(cells[labels:]) else cells
    sample = [_value(cell) for cell in cells[:8] + cells[8:][-4:] if cell]
    return sample.count(None) >= len(sample) / 2 and (not sample or sample[0] is None)


def _is_numbering(first: Values, rest: Values, where: str) -> bool:
    """Whether a row or column labels the others: even steps, or rising whole numbers."""
    first = first[1:] if math.isnan(first[0]) else first  # the corner of a labelled table
    if len(first) < 2 or not np.isfinite(first).all():
        return False
    steps = np.diff(first)
    even = steps[0] > 0 and np.abs(steps - steps[0]).max() < 1e-3 * steps[0]
    if (first % 1).any():
        return bool(even and len(first) > 4)
    if not (np.nan_to_num(rest, posinf=0, neginf=0) % 1).any():  # the values are whole too
        return bool(len(first) > 4 and (steps > 0).all() and (even or len(first) > 15))
    if (steps > 0).all():
        return True
    if len(first) > 4 and first.min() >= 0 and len(set(first)) == len(first):
        raise ValueError(f"{where} could be labels or values. Give labels a letter, as in roi12")
    return False


def _rows(body: Lines, dialect: Dialect) -> tuple[Names, Values]:
    delimiter, width, labels, *_ = dialect
    lines = [" ".join(line.split()) if delimiter == " " else line for _, line in body]
    if (values := _convert("\n".join(lines), dialect)) is not None:
        return [tidy(line.partition(delimiter)[0]) for line in lines] if labels else None, values

    # Cell by cell: for quotes, decimal commas and odd spellings, and to say where a fault is.
    names, rows = [], []
    marks: set[str] = set()
    for number, line in body:
        cells = _cut(line, delimiter)
        if len(cells) != width:
            raise ValueError(f"line {number} has {len(cells)} cells, and others have {width}")
        names.append(tidy(cells[0]))
        rows.append([_value(cell) for cell in cells[labels:]])
        if None in rows[-1]:
            column = labels + rows[-1].index(None)
            raise ValueError(
                f"line {number}, column {column + 1} is {cells[column]!r}, not a number"
            )
        marks.update(mark for mark in ".," if mark in "".join(cells[labels:]))
        if len(marks) == 2:
            raise ValueError(f"by line {number} it has used both points and commas in numbers")
    return (names if labels else None), np.array(rows, dtype=np.float64)


def _convert(text: str, dialect: Dialect) -> Values | None:
    """Rows of plain numbers, or None. Arrow is exact, and releases the GIL."""
    import pyarrow.csv

    if '"' in text:
        return None
    names = [*map(str, range(dialect.width))]
    types = dict.fromkeys(names[dialect.labels :], pyarrow.float64())
    try:
        (batch,) = pyarrow.csv.read_csv(
            pyarrow.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 29),
            pyarrow.csv.ParseOptions(delimiter=dialect.delimiter),
            pyarrow.csv.ConvertOptions(
                column_types=types, include_columns=[*types], null_values=["", "n/a"]
            ),
        ).to_batches()
    except pyarrow.ArrowInvalid:
        return None
    return np.array(batch.to_tensor(null_to_nan=True))
