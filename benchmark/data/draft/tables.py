"""A folder's sheets of participants, and the columns in them that could hold its files' ids."""

import functools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ....registry import BenchError
from ....registry.io import Row, Sheet, id_key, is_missing, read_sheet
from ....registry.io.cells import column_key
from ....registry.io.ids import bare
from ..people import person_in
from . import columns

SHEET_NAMES = r"particip|pheno|subjects|demog|label|clinic|sheet|cohort"
MOST_OPENED = 20


@dataclass(frozen=True, eq=False)
class Table:
    """One sheet, or several with the same columns and different people."""

    sheets: list[Sheet]

    @functools.cached_property
    def rows(self) -> list[Row]:
        return [row for sheet in self.sheets for row in sheet.rows]

    @functools.cached_property
    def header(self) -> list[str]:
        """The names that can be referred to: not blank, and not repeated."""
        counts = Counter(map(column_key, self.sheets[0].header))
        return [n for n in self.sheets[0].header if column_key(n) and counts[column_key(n)] == 1]

    def paths(self, directory: Path) -> list[str]:
        return [Path(os.path.relpath(sheet.path, directory)).as_posix() for sheet in self.sheets]


@dataclass(frozen=True, eq=False)
class IdColumn:
    table: Table
    name: str

    @functools.cached_property
    def rows(self) -> dict[str, list[Row]]:
        found = defaultdict(list)
        for row in self.table.rows:
            if not is_missing(row[self.name]):
                found[loose_key(row[self.name])].append(row)
        return dict(found)

    def has(self, id: str) -> bool:
        return loose_key(id) in self.rows

    def rows_of(self, id: str) -> list[Row]:
        return self.rows.get(loose_key(id)) or self.rows.get(loose_key(person_in(id)), [])

    def matched(self, ids: Collection[str]) -> int:
        return sum(bool(self.rows_of(id)) for id in ids)


@functools.lru_cache(1 << 16)
def loose_key(id: str) -> str:
    return bare(id_key(id))


def find_sheets(directory: Path, names: Sequence[str]) -> Iterator[Sheet]:
    """Tables with words for a header. Series are many, so only the likeliest few are opened."""
    tables = [name for name in names if name.lower().endswith((".csv", ".tsv", ".xlsx"))]
    kinds = Counter(re.sub(r"\d+", "", name) for name in tables)
    tables.sort(
        key=lambda n: (
            not re.search(SHEET_NAMES, os.path.basename(n), re.I),
            kinds[re.sub(r"\d+", "", n)],
        )
    )
    rare = sorted(tables, key=lambda name: kinds[re.sub(r"\d+", "", name)])
    for name in dict.fromkeys(tables[:MOST_OPENED] + rare[:MOST_OPENED]):
        try:
            sheet = read_sheet(directory / name)
        except BenchError:
            if re.search(SHEET_NAMES, os.path.basename(name), re.I):
                raise
            continue
        if len(sheet.rows) > 1 and any(re.search("[a-df-z]", c, re.I) for c in sheet.header):
            yield sheet


def id_columns(sheets: Sequence[Sheet]) -> list[IdColumn]:
    """Every column that could name scans. Sheets that share their people are kept apart."""
    by_header = defaultdict(list)
    for sheet in sheets:
        by_header[(*map(column_key, sheet.header),)].append(sheet)
    found = []
    for alike in by_header.values():
        whole, apart = Table(alike), [Table([sheet]) for sheet in alike]
        for name in whole.header:
            if columns.may_be_id(name, [row[name] for row in alike[0].rows]):
                own = [IdColumn(table, name) for table in apart]
                joined = IdColumn(whole, name)
                overlap = sum(len(one.rows) for one in own) > 1.2 * len(joined.rows)
                found += own if overlap else [joined]
    return found


def fitting(candidates: Sequence[IdColumn], ids: Collection[str]) -> list[IdColumn]:
    """The readings of these ids that differ in what they give. The first is the likeliest."""
    counts = {one: one.matched(ids) for one in candidates}
    counts = {one: count for one, count in counts.items() if count} or counts
    counts = {
        one: n for one, n in counts.items() if columns.label_columns(one.table.header)
    } or counts
    fair = [one for one, count in counts.items() if 2 * count >= max(counts.values())]
    fair = [one for one in fair if not columns.ROW_NUMBER.fullmatch(column_key(one.name))] or fair
    fair.sort(
        key=lambda one: (-counts[one], not columns.ID.search(one.name), -len(one.table.header))
    )
    distinct: list[IdColumn] = []
    for one in fair:
        if not any(_agree(one, other, ids) for other in distinct):
            distinct.append(one)
    return distinct


def _agree(one: IdColumn, other: IdColumn, ids: Collection[str]) -> bool:
    """Whether `one` gives no file a row, or in another sheet a diagnosis, that `other` does not."""

    def meaning(column: IdColumn, id: str) -> set[object]:
        if one.table is other.table:
            return {(row.sheet.path, row.line) for row in column.rows_of(id)}
        labels = columns.label_columns(column.table.header)[:1]
        return {row[label].casefold() for row in column.rows_of(id) for label in labels}

    return all(meaning(one, id) & meaning(other, id) for id in ids if meaning(one, id))
