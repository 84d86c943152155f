"""The lines of a draft that say what each column of the sheet is for."""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ....registry import BenchError
from ....registry.io import Row, is_missing
from ....registry.io.cells import column_key, word
from ...output.tables import toml_comment, toml_line
from ..cohort_file import FILL_IN
from ..missing_codes import has_codes, likely_codes
from ..people import person_in
from . import columns

MOST_SESSIONS, MOST_SHOWN = 6, 30
PURPOSES = {
    "person": "whose scan it is, where `id` names scans and not people",
    "site": "the site or scanner",
    "group": "the family, so that relatives are always in the same fold",
    "motion": "mean framewise displacement",
}


def choices(values: Iterable[str]) -> str:
    return f"one of: {', '.join([*values][:MOST_SHOWN])}"


class Roles:
    """Drafted from `visits`, which are the rows of each id that has a scan."""

    def __init__(self, header: list[str], id: str, visits: Sequence[Sequence[Row]]) -> None:
        self.header, self.id, self.visits = header, id, visits
        self.rows = [row for rows in visits for row in rows]
        self.phenotypes = [n for n in header if columns.PHENOTYPE.fullmatch(column_key(n))]
        self.used = [*self.phenotypes]
        self.label = self._label()

    def lines(self) -> Iterator[str]:
        yield from self._label_lines()
        yield self._person_line()
        yield from map(self._role_line, columns.SURELY)
        yield toml_line("phenotypes", self.phenotypes, "never a column that restates the diagnosis")
        yield self._missing_line()
        yield toml_comment('test = { split = "test" }  # marks a published test set')
        yield from self._where_lines()

    def _counts(self, column: str) -> Counter[str]:
        return Counter(word(row[column]) for row in self.rows if not is_missing(row[column]))

    def _label(self) -> str | None:
        named = columns.label_columns(self.header)
        sides = {n: [columns.side(n, word(row[n])) for row in self.rows] for n in named}
        clear = [name for name in named if {0, 1} <= {*sides[name]}]
        if clear:
            return clear[0] if all(sides[name] == sides[clear[0]] for name in clear) else None
        plain = [name for name in named if column_key(name) in ("diagnosis", "dx", "dxgroup")]
        return (plain or named)[0] if len(plain or named) == 1 else None

    def _label_lines(self) -> Iterator[str]:
        if (label := self.label) is None:
            yield toml_line(
                "label", FILL_IN, choices(columns.label_columns(self.header) or self.header)
            )
            yield from (toml_line(side, [FILL_IN]) for side in ("positive", "negative"))
            return
        self.used.append(label)
        counts = self._counts(label)
        everyone = {word(row[label]) for row in self.rows[0].sheet.rows}

        def listed(values: Iterable[str]) -> str:
            return ", ".join(f"{value} ({counts[value]})" for value in sorted(values)[:MOST_SHOWN])

        yield toml_line("label", label, f"its values: {listed(counts)}" if counts else "")
        unsure = [value for value in counts if columns.side(label, value) is None]
        for key, side in (("positive", 1), ("negative", 0)):
            sure = sorted(
                value for value in {*counts, *everyone} if columns.side(label, value) == side
            )
            asked = f"are any of these {('controls', 'cases')[side]}? {listed(unsure)}" * bool(
                unsure
            )
            yield toml_line(key, sure if sure and not unsure else [*sure, FILL_IN], asked)
        if unsure:
            yield "# Labels are binary. A value that is in neither list is left out."

    def _person_line(self) -> str:
        ids = [rows[0][self.id] for rows in self.visits]
        repeating = [
            n for n in self.header if n != self.id and not columns.has_role(n) and self._repeats(n)
        ]
        sure = [name for name in repeating if columns.PERSON.fullmatch(column_key(name))]
        if len(sure) == 1:
            return toml_line("person", sure[0], "one person's scans become runs of one subject")
        if possible := sure or [
            name for name in repeating if re.search("(id|key|code)$", name, re.I)
        ]:
            advice = "If these are relatives, make it `group`. If neither, remove this line"
            return toml_line("person", FILL_IN, f"{choices(possible)}. {advice}")
        if alike := _like_sessions(ids):
            advice = "Then add a column of people to the sheet. If not, remove this line"
            return toml_line("person", FILL_IN, f"are {' and '.join(alike)} one person? {advice}")
        return _unfound("person", [])

    def _repeats(self, column: str) -> bool:
        """Whether a few ids at a time share a value, as one person's scans would."""
        firsts = (
            next((word(r[column]) for r in rows if not is_missing(r[column])), "")
            for rows in self.visits
        )
        counts = Counter(filter(None, firsts))
        named = columns.PERSON.fullmatch(column_key(column))
        return (
            1
            < max(counts.values(), default=0)
            <= (len(self.visits) / 2 if named else min(MOST_SESSIONS, len(counts) - 1))
        )

    def _role_line(self, role: str) -> str:
        names = [name for name in self.header if name != self.id and self._counts(name)]
        sure = [name for name in names if columns.SURELY[role].fullmatch(column_key(name))]
        if not sure:
            return _unfound(role, [n for n in names if columns.PERHAPS[role].search(column_key(n))])
        together = {tuple(word(row[name]) for name in sure) for row in self.rows}
        if any(len({word(row[name]) for row in self.rows}) < len(together) for name in sure):
            return toml_line(role, FILL_IN, choices(sure))
        self.used.append(sure[0])
        return toml_line(role, sure[0])

    def _missing_line(self) -> str:
        found = []
        for name in self.used:
            with contextlib.suppress(BenchError):  # a column of words
                measure = name in self.phenotypes or columns.SURELY["motion"].fullmatch(
                    column_key(name)
                )
                if measure and (codes := likely_codes(row.number(name) for row in self.rows)):
                    found.append(has_codes(name, codes))
        if found:
            return toml_line(
                "missing", [FILL_IN], f"the codes for 'not known': {', and '.join(found)}"
            )
        return toml_comment(toml_line("missing", [999], "the codes for 'not known'"))

    def _where_lines(self) -> Iterator[str]:
        differ = [
            name
            for name in self.used
            if any(
                len({word(r[name]) for r in rows if not is_missing(r[name])}) > 1
                for rows in self.visits
            )
        ]
        parting = [
            name
            for name in self.header
            if name not in self.used and 1 < len(self._counts(name)) <= 2 * MOST_SESSIONS
            if all(len({word(row[name]) for row in rows}) == len(rows) for rows in self.visits)
        ]
        yield ""
        if differ and parting:
            yield f"[participants.where]  {toml_comment(f'rows of one id differ in {differ[0]}')}"
            yield toml_line(parting[0], FILL_IN, choices(self._counts(parting[0])))
        else:
            yield toml_comment("[participants.where]  # to use only some rows")
            yield toml_comment(toml_line("visit", "baseline"))


def _unfound(role: str, possible: list[str]) -> str:
    perhaps = f". Perhaps {' or '.join(possible[:MOST_SHOWN])}" if possible else ""
    return toml_comment(toml_line(role, "", f"not found: {PURPOSES[role]}{perhaps}"))


def _like_sessions(ids: Sequence[str]) -> list[str]:
    """Two ids that differ only in a short ending, if many others have the same few endings."""
    stems, endings = defaultdict(list), set()
    for id in ids:
        if person_in(id) == id and (
            parts := re.fullmatch(r"(.*\d)([-_. ]\w{1,8}|[A-Za-z]\d?)", id)
        ):
            stems[parts[1]].append(id)
            endings.add(parts[2].casefold())
    shared = [own for own in stems.values() if len(own) > 1]
    return shared[0][:2] if shared and len(endings) <= min(MOST_SESSIONS, len(stems) - 1) else []
