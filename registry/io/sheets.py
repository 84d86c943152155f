"""Tables of subjects, from .csv, .tsv and .xlsx, as people and spreadsheets save them."""

import csv
import functools
import io
import itertools
import math
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import BenchError, suggest
from .cells import NUMBER, column_key, is_missing, tidy
from .files import check_size, read_table_text, reading

MAX_ROWS = 1_000_000
TITLE_ROWS = 50  # how far down the header may be
THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")

Cells = list[str]
_key = functools.lru_cache(1024)(column_key)


@dataclass(frozen=True, eq=False)
class Sheet:
    path: str | Path
    header: Cells
    delimiter: str
    rows: list["Row"] = field(default_factory=list, repr=False)

    @functools.cached_property
    def _places(self) -> dict[str, list[int]]:
        keys = [_key(name) for name in self.header]
        return {key: [i for i, other in enumerate(keys) if other == key] for key in keys}

    def has(self, name: str) -> bool:
        return _key(name) in self._places

    def place(self, name: str) -> int:
        places = self._places.get(_key(name))
        if not places:
            hint = suggest(name, filter(None, self.header))
            raise BenchError(f"{self.path} has no column {name!r}. {hint}")
        if len(places) > 1:
            raise BenchError(f"{self.path} has {len(places)} columns called {name!r}. Rename one.")
        return places[0]

    @functools.cached_property
    def decimal_commas(self) -> bool:
        """Whether 1,234 is surely a decimal: other cells have such commas, and none a point."""
        cells = [cell for row in self.rows for cell in row.cells]
        if any("." in cell and NUMBER.fullmatch(cell) for cell in cells):
            return False
        commas = (c for c in cells if "," in c and NUMBER.fullmatch(c.replace(",", ".")))
        return self.delimiter == ";" or any(not THOUSANDS.fullmatch(cell) for cell in commas)


@dataclass(frozen=True)
class Row:
    sheet: Sheet = field(repr=False)
    line: int
    cells: Cells

    def __getitem__(self, name: str) -> str:
        place = self.sheet.place(name)
        return tidy(self.cells[place]) if place < len(self.cells) else ""

    @property
    def where(self) -> str:
        return f"row {self.line} of {self.sheet.path}"

    def number(self, name: str) -> float:
        """NaN where the cell says that the value is missing."""
        cell = self[name]
        if is_missing(cell):
            return math.nan
        if not NUMBER.fullmatch(cell.replace(",", ".")):
            raise self.wrong(name, "It should be a number, or empty.")
        if THOUSANDS.fullmatch(cell) and not self.sheet.decimal_commas:
            raise self.wrong(name, "Its comma could mark decimals or thousands: write it without.")
        return float(cell.replace(",", "."))

    def wrong(self, name: str, advice: str) -> BenchError:
        return BenchError(f"In {self.where}, {name} is {self[name]!r}. {advice}")


def read_sheet(path: str | Path, columns: Sequence[str] = (), page: str | None = None) -> Sheet:
    """The table whose header has `columns`, below any title. `page` names a workbook's sheet."""
    with reading(path, csv.Error, zipfile.BadZipFile, KeyError, SyntaxError):
        suffix = Path(path).suffix.lower()
        if suffix in (".xls", ".ods"):
            raise ValueError("save it as .xlsx or .csv")
        readings = _workbook(path, page) if suffix == ".xlsx" else _text(path)
        wanted, found = set(map(column_key, columns)), []
        for name, rows in readings.items():
            top = list(itertools.islice(rows, TITLE_ROWS))
            fits = [(len(wanted & set(map(column_key, r))), _names(r)) for _, r in top]
            if fits:
                best = fits.index(max(fits))
                found.append(
                    (fits[best], name, top[best][1], itertools.chain(top[best + 1 :], rows))
                )
        if not found:
            raise ValueError("it is empty")
        whole = [name for fit, name, *_ in found if wanted and fit[0] == len(wanted)]
        if suffix == ".xlsx" and len(whole) > 1:
            raise ValueError(f"its sheets {' and '.join(whole)} each fit. Choose with sheet = ...")
        _, name, header, body = max(found, key=lambda reading: reading[0])
        while header and not header[-1].strip():
            header = header[:-1]
        sheet = Sheet(path, [tidy(cell) for cell in header], name)
        for column in columns:
            sheet.place(column)
        for line, cells in body:
            if len(sheet.rows) == MAX_ROWS:
                raise ValueError(f"it has over {MAX_ROWS:,} rows")
            if suffix != ".xlsx" and any(map(str.strip, cells[len(header) :])):
                raise ValueError(
                    f"row {line} has more cells than the header. Is a {name!r} inside a value?"
                )
            sheet.rows.append(Row(sheet, line, cells))
    return sheet


def _names(cells: Cells) -> int:
    """How many cells could be a column's name."""
    return sum(any(map(str.isalpha, cell)) for cell in cells)


def _filled(rows: Iterable[Cells]) -> Iterator[tuple[int, Cells]]:
    for line, cells in enumerate(rows, 1):
        if any(map(str.strip, cells)):
            yield line, cells


def _text(path: str | Path) -> dict[str, Iterator[tuple[int, Cells]]]:
    """The file as each delimiter would cut it.

    By `csv` and not by pandas, whose import alone adds a third to a run on a cached cohort.
    """
    text = read_table_text(path)

    unpaired = text.count('"') % 2

    def cut(delimiter: str) -> Iterator[Cells]:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        ended = 0
        for cells in reader:
            # A quotation mark left open would swallow the rows below it in silence.
            if reader.line_num > ended + 1 and unpaired:
                raise ValueError(f"a quotation mark on line {ended + 1} is never closed")
            ended = reader.line_num
            yield cells

    return {delimiter: _filled(cut(delimiter)) for delimiter in ",\t;|"}


def _workbook(path: str | Path, page: str | None) -> dict[str, Iterator[tuple[int, Cells]]]:
    import openpyxl

    check_size(path, os.path.getsize(path))
    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()))
    book = openpyxl.load_workbook(io.BytesIO(Path(path).read_bytes()), True, data_only=True)
    if page is not None and page not in book.sheetnames:
        raise ValueError(f"it has no sheet {page!r}. {suggest(page, book.sheetnames)}")
    pages = [each for each in book.worksheets if page in (None, each.title)]
    for each in pages:
        each.reset_dimensions()  # some programs record a wrong size, which would cut rows off
    return {
        each.title: _filled(["" if v is None else str(v) for v in row] for row in each.values)
        for each in pages
    }


def sheet_of(frame: Any, name: str) -> Sheet:
    """A pandas DataFrame, as if it had been saved and read. A named index is a column too."""
    if not hasattr(frame, "itertuples"):
        raise BenchError(
            f"{name.capitalize()} must be a pandas DataFrame. Got {type(frame).__name__}."
        )
    frame = frame.reset_index() if any(frame.index.names) else frame
    sheet = Sheet(name, [tidy(str(column)) for column in frame.columns], ",")
    rows = frame.astype(object).where(frame.notna(), "").itertuples(index=False)
    sheet.rows.extend(Row(sheet, line, [*map(str, row)]) for line, row in enumerate(rows))
    return sheet
