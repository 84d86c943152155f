"""The `[participants]` table of a cohort file, and the rows of the sheet that it chooses."""

import glob
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...registry import BenchError
from ...registry.io import Row, read_sheet
from ...registry.io.cells import column_key, word
from ...registry.paths import user_path
from .toml_files import Table

EVERY_COLUMN = "*"
Values = Mapping[str, Sequence[str]]  # by column


class Participants(Table, frozen=True):
    file: list[str]
    id: str
    label: str | None = None
    positive: list[str] = []
    negative: list[str] = []
    sheet: str | None = None
    person: str | None = None  # where `id` is a scan's
    site: str | None = None
    phenotypes: list[str] = []
    motion: str | None = None
    group: str | None = None
    match: list[str] | None = None
    missing: dict[str, list[str]] = {}
    where: dict[str, list[str]] = {}
    test: dict[str, list[str]] = {}

    def paths(self, base: Path) -> list[Path]:
        found = []
        for name in self.file:
            path = base / user_path(name)
            matches = [path] if path.is_file() else sorted(glob.glob(name, root_dir=base))
            if not matches:
                raise BenchError(f"The participants file {path} does not exist.")
            found += [base / match if match is not path else path for match in matches]
        return found

    @property
    def measures(self) -> list[str]:
        return [*self.phenotypes, *filter(None, [self.motion])]

    @property
    def _coded(self) -> list[str]:
        return [*self.measures, *filter(None, [self.label, self.site, self.group])]

    def rows(self, base: Path) -> list[Row]:
        """Of every sheet."""
        self._check()
        others = {*self.where, *self.test, *self.missing} - {EVERY_COLUMN}
        columns = [self.id, *self._coded, *filter(None, [self.person]), *sorted(others)]
        sheets = (read_sheet(path, columns, self.sheet) for path in self.paths(base))
        return self.cleaned([row for sheet in sheets for row in sheet.rows])

    def cleaned(self, rows: list[Row]) -> list[Row]:
        """With each missing code blanked."""
        self._check()
        for column in self._coded if self.missing else ():
            own = self.own_codes(column)
            codes = {*map(word, self.missing.get(EVERY_COLUMN, ()) if own is None else own)}
            rows = [_blanked(row, column) if word(row[column]) in codes else row for row in rows]
        return rows

    def own_codes(self, column: str) -> list[str] | None:
        """The missing codes that are listed for this column alone, if any are."""
        by_key = {column_key(name): codes for name, codes in self.missing.items()}
        return by_key.get(column_key(column))

    def _check(self) -> None:
        if both := set(map(word, self.positive)) & set(map(word, self.negative)):
            raise BenchError(f"The label {min(both)!r} is both positive and negative.")
        for name in self.match or ():
            if name.casefold() not in map(str.casefold, self.phenotypes):
                raise BenchError(f"`match` has {name!r}, which is not among the `phenotypes`.")
        roles = {"label": self.label, "id": self.id, "person": self.person, "site": self.site}
        for role, column in roles.items():
            if column and column_key(column) in map(column_key, self.measures):
                raise BenchError(
                    f"The {role} column, {column!r}, cannot be a phenotype or motion too."
                )


def fits(row: Row, wanted: Values) -> bool:
    return all(word(row[column]) in map(word, values) for column, values in wanted.items())


def check_found(rows: Sequence[Row], column: str, values: Sequence[str], key: str) -> None:
    counts = Counter(word(row[column]) for row in rows)
    if not any(counts[word(value)] for value in values):
        has = ", ".join(f"{value!r} ({count})" for value, count in counts.most_common(12))
        raise BenchError(
            f"No row's {column} is among {key} = {list(values)}. "
            f"Choose from what the sheet has: {has}."
        )


def _blanked(row: Row, column: str) -> Row:
    place = row.sheet.place(column)
    return replace(row, cells=[*row.cells[:place], "", *row.cells[place + 1 :]])
