"""A lab's sheet and scans, turned into people with labels, sites and phenotypes."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...registry import BenchError
from ...registry.io import Person, Row, Scan, is_missing
from ...registry.io.cells import NUMBER, level, word
from .missing_codes import has_codes, likely_codes
from .participants import Participants, check_found, fits
from .people import Visit, agreed, by_person, visits_of

MAX_LEVELS = 12
ONE_SITE = "all"


class Roster:
    """Making one reads the rows. With `unlabelled`, it keeps those who have no label too."""

    def __init__(
        self, table: Participants, rows: list[Row], scans: Sequence[Scan], unlabelled: bool = False
    ) -> None:
        self.table, self.unlabelled = table, unlabelled
        self.labels = {word(v): 1 for v in table.positive} | {word(v): 0 for v in table.negative}
        self.people: list[Person] = []
        self.notes: list[str] = []  # how the sheet was understood
        self.repaired: dict[str, list[str]] = defaultdict(list)
        self.holdout: set[str] = set()

        self._check_values(rows)
        visits, self.scans = visits_of(rows, table.id, scans)
        kept = self._labelled(by_person(self._scanned(visits), table.person))
        rows = [row for own in kept.values() for row in _rows(own)]
        self.levels = {name: words for name in table.phenotypes if (words := _levels(rows, name))}
        self._refuse_codes(rows)
        self._sites = _spellings(rows, table.site)
        self.people += [self._person(id, own) for id, own in kept.items()]
        if table.label:
            counts = Counter(word(self._said(own)) for own in kept.values())
            told = (
                f"{v} is a {('control', 'case')[c]} ({counts[v]})" for v, c in self.labels.items()
            )
            self.notes.append(f"{table.label}: {', '.join(told)}.")
        self.notes += [f"{name} has the levels {', '.join(w)}." for name, w in self.levels.items()]

    def _check_values(self, rows: list[Row]) -> None:
        table = self.table
        for column, values in table.where.items():
            check_found(rows, column, values, f"[participants.where] {column}")
        if table.label and not self.unlabelled:
            check_found(rows, table.label, table.positive, "positive")
            check_found(rows, table.label, table.negative, "negative")
            for column, values in table.test.items():
                check_found(rows, column, values, f"test.{column}")

    def _scanned(self, visits: list[Visit]) -> list[Visit]:
        """Those with a scan and a chosen row. Nothing in the others' rows can stop the loading."""
        table, scanned = self.table, []
        for visit in visits:
            id = visit.rows[0][table.id] or visit.rows[0].where
            visit.rows = [row for row in visit.rows if fits(row, table.where)]
            if visit.rows and visit.scans:
                scanned.append(visit)
                if id != (own := visit.scans[0].subject):
                    self.repaired["an id that is written otherwise in the sheet"].append(own)
                continue
            said = [row[table.label] for row in visit.rows] if table.label else []
            if not visit.rows:
                reason = "in no row that [participants.where] chooses"
            elif self.unlabelled or any(word(cell) in self.labels for cell in said):
                reason = "labelled but with no series"
            else:
                reason = self._neither(max(said))
            self.people.append(Person(id, left_out=reason))
            self.scans += visit.scans
        return scanned

    def _labelled(self, people: dict[str, list[Visit]]) -> dict[str, list[Visit]]:
        kept = {}
        for id, own in people.items():
            self.scans += [replace(scan, subject=id) for visit in own for scan in visit.scans]
            if self.unlabelled or word(self._said(own)) in self.labels:
                kept[id] = own
            else:
                self.people.append(Person(id, left_out=self._neither(self._said(own))))
        return kept

    def _neither(self, cell: str) -> str:
        return f"neither case nor control ({self.table.label} is {cell!r})"

    def _said(self, own: list[Visit]) -> str:
        """The person's cell in the label's column."""
        if not (column := self.table.label):
            return ""
        # A label such as "n/a" or "-" may be listed, and is then no blank.
        row = agreed(_rows(own), column, lambda row: self.labels.get(word(row[column])))
        return (row or own[0].rows[0])[column]

    def _refuse_codes(self, rows: list[Row]) -> None:
        found = [
            has_codes(name, codes)
            for name in self.table.measures
            if name not in self.levels and self.table.own_codes(name) is None
            if (codes := likely_codes(row.number(name) for row in rows))
        ]
        if found:
            raise BenchError(
                f"In {rows[0].sheet.path}, {', and '.join(found)}, far from all other values. If "
                "those stand for 'not known', list them under [participants], as in "
                "missing = [888]. If they are true values, write missing = { COLUMN = [] }."
            )

    def _person(self, id: str, own: list[Visit]) -> Person:
        table, rows = self.table, _rows(own)
        if own[1:]:
            self.repaired["scans under several ids, taken as one subject's runs"].append(id)
        elif rows[1:]:
            self.repaired["several rows in the sheet, taken as one"].append(id)
        if table.test and any(fits(row, table.test) for row in rows):
            for column in table.test:
                _agreed_word(rows, column)
            self.holdout.add(id)
        phenotypes: dict[str, float] = {}
        for name in table.phenotypes:
            phenotypes |= (
                self._coded(rows, name) if name in self.levels else {name: _mean(own, name)}
            )
        motion = _mean(own, table.motion) if table.motion else math.nan
        group = _agreed_word(rows, table.group) if table.group else None
        label = self.labels.get(word(self._said(own)))
        return Person(
            id, label, self._site(rows), phenotypes, None if math.isnan(motion) else motion, group
        )

    def _site(self, rows: list[Row]) -> str:
        if (column := self.table.site) is None:
            return ONE_SITE
        if (site := _agreed_word(rows, column)) is None:
            raise rows[0].wrong(column, "Every labelled subject needs a site.")
        return self._sites[site]

    def _coded(self, rows: list[Row], name: str) -> dict[str, float]:
        """Words become a 0 or 1 for each level but the first.

        A cohort to be predicted keeps every level, since its first need not be training's.
        """
        if (row := agreed(rows, name, lambda row: level(row[name]))) is None:
            return {}
        coded = self.levels[name] if self.unlabelled else self.levels[name][1:]
        return {f"{name}={one}": float(level(row[name]) == one) for one in coded}


def _rows(visits: list[Visit]) -> list[Row]:
    return [row for visit in visits for row in visit.rows]


def _agreed_word(rows: list[Row], column: str) -> str | None:
    row = agreed(rows, column, lambda row: word(row[column]))
    return word(row[column]) if row else None


def _mean(visits: list[Visit], column: str) -> float:
    """Over a person's scans, since age and motion are of a visit."""
    rows = (agreed(visit.rows, column, lambda row: row.number(column)) for visit in visits)
    known = [row.number(column) for row in rows if row]
    return statistics.fmean(known) if known else math.nan


def _levels(rows: list[Row], name: str) -> list[str]:
    """The words of a phenotype. One of numbers has none."""
    levels = sorted({level(row[name]) for row in rows if not is_missing(row[name])})
    if any(NUMBER.match(one) for one in levels):
        return []
    if len(levels) > MAX_LEVELS:
        raise BenchError(
            f"The phenotype {name} has {len(levels)} different words, such as {levels[0]!r}. "
            f"A phenotype holds numbers, or at most {MAX_LEVELS} words."
        )
    return levels


def _spellings(rows: list[Row], column: str | None) -> dict[str, str]:
    """A site typed in several letter cases is one site, under its commonest spelling."""
    counts = Counter(row[column] for row in rows) if column else Counter()
    return {word(name): name for name in sorted(counts, key=lambda name: (counts[name], name))}
