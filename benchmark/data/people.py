"""Gathering a sheet's rows, and the scans, into people: a person may have several of each."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace

from ...registry import BenchError
from ...registry.io import Row, Scan, id_key, is_missing
from ...registry.io.ids import offset_problem, pair_keys
from ...registry.io.join import scans_by_id

SESSION = re.compile(
    r"(?<=[^\W_])([-_ ](ses-[^\W_]+|(ses|session|visit|run|wave|timepoint)[-_ ]?\d+"
    r"|baseline|follow-?up\d*|retest))+$",
    re.I,
)


@dataclass
class Visit:
    """The rows and the scans that share one id."""

    rows: list[Row] = field(default_factory=list)
    scans: list[Scan] = field(default_factory=list)


def visits_of(
    rows: Sequence[Row], column: str, scans: Sequence[Scan]
) -> tuple[list[Visit], list[Scan]]:
    """A visit for each id in the sheet, and the scans that have none."""
    visits: dict[str, Visit] = defaultdict(Visit)
    for row in rows:
        visits[id_key(row[column]) or row.where].rows.append(row)
    whole = {id_key(scan.subject) for scan in scans}
    known = pair_keys(whole, visits)
    owned = scans_by_id(
        scan if id_key(scan.subject) in known else replace(scan, subject=person_in(scan.subject))
        for scan in scans
    )
    if problem := offset_problem(owned, visits):
        raise BenchError(problem)
    pairs = pair_keys(owned, visits)
    for key, row_key in pairs.items():
        visits[row_key].scans = owned[key]
    return [*visits.values()], [scan for key in owned if key not in pairs for scan in owned[key]]


def person_in(id: str) -> str:
    """`sub-01_ses-2` is a scan of `sub-01`."""
    return SESSION.sub("", id)


def by_person(visits: Sequence[Visit], column: str | None) -> dict[str, list[Visit]]:
    """Visits that have scans, by the id of their subject. `column` says whose each is."""
    people: dict[str, list[Visit]] = defaultdict(list)
    for visit in visits:
        if column is None:
            people[id_key(person_in(visit.scans[0].subject))].append(visit)
        elif row := agreed(visit.rows, column, lambda row: id_key(row[column])):
            people[id_key(row[column])].append(visit)
        else:
            raise visit.rows[0].wrong(column, "Every scan needs a person.")

    def name(own: list[Visit]) -> str:
        if column is not None:
            return min(row[column] for v in own for row in v.rows if not is_missing(row[column]))
        # A lone scan keeps its whole id, and so its fold.
        return person_in(own[0].scans[0].subject) if own[1:] else own[0].scans[0].subject

    return {name(own): own for own in people.values()}


def agreed(rows: Sequence[Row], column: str, meaning: Callable[[Row], Hashable]) -> Row | None:
    """A row that has a value in this column, if all that have one mean the same."""
    filled = [row for row in rows if not is_missing(row[column])]
    for other in filled[1:]:
        if meaning(other) != meaning(filled[0]):
            raise BenchError(
                f"One person has two values of {column}: {filled[0][column]!r} in "
                f"{filled[0].where}, and {other[column]!r} in {other.where}. Correct one, or "
                'choose rows in the cohort file, as in [participants.where] visit = "1".'
            )
    return filled[0] if filled else None
