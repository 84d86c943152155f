"""The `[participants]` table of a cohort file: a lab's own sheet, turned into people."""

import glob
import itertools
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from ...registry import BenchError
from ...registry.io import Person, Row, is_missing, read_sheet
from ...registry.io.cells import NUMBER, column_key, tidy
from ...registry.paths import user_path
from .toml_files import Table

MAX_LEVELS = 12
ONE_SITE = "all"
SPELLINGS = {
    "male": "m", "female": "f", "right": "r", "left": "l", "y": "yes", "n": "no",
    "true": "yes", "false": "no",
}  # fmt: skip


class Participants(Table, frozen=True):
    file: list[str]
    id: str
    label: str | None = None
    positive: list[str] = []
    negative: list[str] = []
    sheet: str | None = None
    site: str | None = None
    phenotypes: list[str] = []
    motion: str | None = None
    group: str | None = None

    def paths(self, base: Path) -> list[Path]:
        found = []
        for name in self.file:
            path = base / user_path(name)
            matches = [path] if path.is_file() else sorted(glob.glob(name, root_dir=base))
            if not matches:
                raise BenchError(f"The participants file {path} does not exist.")
            found += [base / match if match is not path else path for match in matches]
        return found

    def read(
        self, base: Path, tr: float | None, unlabelled: bool = False
    ) -> tuple[list[Person], list[str], dict[str, list[str]]]:
        """The people, sentences on how the sheet was understood, and each phenotype's words."""
        self._check()
        optional = filter(None, [self.label, self.site, self.motion, self.group])
        columns = [self.id, *self.phenotypes, *optional]
        rows = [row for p in self.paths(base) for row in read_sheet(p, columns, self.sheet).rows]
        notes: list[str] = []
        labels = self._labels(rows, self.label, unlabelled, notes) if self.label else {}
        said = [row[self.label] if self.label else "" for row in rows]
        wanted = [
            _word(cell) in labels or (unlabelled and row[self.id])
            for row, cell in zip(rows, said, strict=True)
        ]
        kept = list(itertools.compress(rows, wanted))
        levels = {name: words for name in self.phenotypes if (words := _levels(kept, name))}
        notes += [f"{name} has the levels {', '.join(words)}." for name, words in levels.items()]
        site_of = _site_reader(kept, self.site)
        people = []
        for row, cell, keep in zip(rows, said, wanted, strict=True):
            label = labels.get(_word(cell))
            if not keep:
                reason = f"neither case nor control ({self.label} is {cell!r})"
                people.append(Person(row[self.id] or row.where, left_out=reason))
                continue
            if not row[self.id]:
                raise row.wrong(self.id, "A labelled row needs an id.")
            phenotypes: dict[str, float] = {}
            for name in self.phenotypes:
                phenotypes |= _coded(row, name, levels.get(name), every_level=unlabelled)
            motion = row.number(self.motion) if self.motion else None
            group = (
                _word(row[self.group]) if self.group and not is_missing(row[self.group]) else None
            )
            people.append(Person(row[self.id], label, site_of(row), phenotypes, motion, group, tr))
        return people, notes, levels

    def _labels(
        self, rows: list[Row], column: str, lenient: bool, notes: list[str]
    ) -> dict[str, int]:
        labels = {_word(v): 1 for v in self.positive} | {_word(v): 0 for v in self.negative}
        counts = Counter(_word(row[column]) for row in rows)
        for side, values in (("positive", self.positive), ("negative", self.negative)):
            if not lenient and not any(counts[_word(value)] for value in values):
                has = ", ".join(f"{value!r} ({count})" for value, count in counts.most_common(12))
                raise BenchError(
                    f"No row's {column} is among {side} = {list(values)}. "
                    f"Choose from what the sheet has: {has}."
                )
        told = [
            f"{v} is a {'case' if case else 'control'} ({counts[v]})" for v, case in labels.items()
        ]
        notes.append(f"{column}: {', '.join(told)}.")
        return labels

    def _check(self) -> None:
        if both := set(map(_word, self.positive)) & set(map(_word, self.negative)):
            raise BenchError(f"The label {min(both)!r} is both positive and negative.")
        for role, column in (("label", self.label), ("id", self.id), ("site", self.site)):
            inputs = [*self.phenotypes, *filter(None, [self.motion])]
            if column and column_key(column) in map(column_key, inputs):
                raise BenchError(
                    f"The {role} column, {column!r}, cannot be a phenotype or motion too."
                )


def _word(cell: str) -> str:
    return tidy(cell).casefold().rstrip(".")


def _level(cell: str) -> str:
    return SPELLINGS.get(_word(cell), _word(cell))


def _levels(rows: list[Row], name: str) -> list[str]:
    """The words of a phenotype. One of numbers has none."""
    levels = sorted({_level(row[name]) for row in rows if not is_missing(row[name])})
    if any(NUMBER.match(level) for level in levels):
        return []
    if len(levels) > MAX_LEVELS:
        raise BenchError(
            f"The phenotype {name} has {len(levels)} different words, such as {levels[0]!r}. "
            f"A phenotype holds numbers, or at most {MAX_LEVELS} words."
        )
    return levels


def _coded(row: Row, name: str, levels: list[str] | None, every_level: bool) -> dict[str, float]:
    """Numbers stay numbers. Words become a 0 or 1 for each level but the first.

    A cohort to be predicted keeps every level, since its first need not be training's.
    """
    if levels is None:
        return {name: row.number(name)}
    if is_missing(row[name]):
        return {}
    coded = levels if every_level else levels[1:]
    return {f"{name}={level}": float(_level(row[name]) == level) for level in coded}


def _site_reader(rows: list[Row], column: str | None) -> Callable[[Row], str]:
    """A site typed in several letter cases is one site, under its commonest spelling."""
    if column is None:
        return lambda row: ONE_SITE
    counts = Counter(row[column] for row in rows)
    spelling = {name.casefold(): name for name in sorted(counts, key=lambda n: (counts[n], n))}

    def site(row: Row) -> str:
        if is_missing(row[column]):
            raise row.wrong(column, "Every labelled subject needs a site.")
        return spelling[row[column].casefold()]

    return site
