"""A cohort from arrays in memory and a DataFrame, read by the rules of a cohort file."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...registry import BenchError, Cohort, Run, Subject
from ...registry.io import Scan, Sheet, is_missing
from ...registry.io.cells import column_key, word
from ...registry.io.sheets import sheet_of
from ...registry.io.signals import signals, without_padding
from .draft import columns
from .participants import EVERY_COLUMN, Participants
from .roster import Roster

ROW = "row of participants"


def cohort_from_arrays(
    series: Iterable[ArrayLike],
    participants: Any,
    label: str,
    *,
    positive: object = None,
    negative: object = None,
    id: str | None = None,
    site: str | None = None,
    group: str | None = None,
    motion: str | None = None,
    phenotypes: Sequence[str] = (),
    match: Sequence[str] | None = None,
    missing: Iterable[object] = (),
    tr: float | None = None,
    rois: Sequence[str] | None = None,
    name: str = "arrays",
) -> Cohort:
    """`series` has an array of frames × ROIs for each row of the DataFrame, in the same order.

    The other arguments are the keys of a cohort file. Rows with one `id` are one subject's runs.
    `id`, `site`, `group` and `motion` are found by their usual names, and the notes say so.
    """
    sheet, arrays = sheet_of(participants, "the participants"), [*map(np.asarray, series)]
    if len(arrays) != len(sheet.rows):
        raise BenchError(
            f"There are {len(arrays)} series and {len(sheet.rows)} rows of participants."
        )
    digits = len(str(len(arrays)))
    numbered = Sheet(sheet.path, [*sheet.header, ROW], ",")
    numbered.rows.extend(
        type(row)(numbered, row.line, [*row.cells, f"{row.line:0{digits}}"]) for row in sheet.rows
    )
    given = {"id": id, "site": site, "group": group, "motion": motion}
    found = {role: _usual_column(sheet, role) for role, column in given.items() if column is None}
    roles = given | found
    cases, controls = _sides(sheet, label, positive, negative)
    table = Participants(
        file=[],
        id=ROW,
        person=roles["id"],
        label=label,
        positive=cases,
        negative=controls,
        site=roles["site"],
        group=roles["group"],
        motion=roles["motion"],
        phenotypes=_listed(phenotypes),
        match=None if match is None else _listed(match),
        missing={EVERY_COLUMN: _listed(missing)},
    )
    scans = [Scan(row[ROW], str(row.line)) for row in numbered.rows]
    roster = Roster(table, table.cleaned(numbered.rows), scans)

    runs, left_out, repaired = defaultdict(list), defaultdict(list), defaultdict(list)
    for scan in roster.scans:
        run, repairs = _run(arrays, int(scan.path), tr)
        runs[scan.subject].append(run)
        for repair in repairs:
            repaired[repair].append(scan.subject)
    subjects = []
    for one in roster.people:
        if one.left_out:
            left_out[one.left_out].append(one.id)
        else:
            subjects.append(
                Subject(
                    one.id,
                    one.label or 0,
                    one.site,
                    runs[one.id],
                    one.phenotypes,
                    one.motion,
                    one.group,
                )
            )
    width = subjects[0].runs[0].series.shape[1]
    notes = roster.notes + [
        f"The {role} is in the column {column}." for role, column in found.items() if column
    ]
    return Cohort(
        name,
        subjects,
        [str(roi + 1) for roi in range(width)] if rois is None else rois,
        left_out=dict(left_out),
        notes=notes,
        levels=roster.levels,
        repaired=dict(repaired),
        match=table.match,
    )


def _listed(values: Any) -> list[str]:
    several = isinstance(values, Iterable) and not isinstance(values, str)
    return [*map(str, values if several else [values])]


def _usual_column(sheet: Sheet, role: str) -> str | None:
    def fits(key: str) -> bool:
        return (
            key == "id" or bool(columns.PERSON.fullmatch(key))
            if role == "id"
            else bool(columns.SURELY[role].fullmatch(key))
        )

    named = [name for name in sheet.header if fits(column_key(name))]
    if named[1:]:
        raise BenchError(f"The {role} could be {' or '.join(named)}. Choose one with {role}=.")
    return named[0] if named else None


def _sides(
    sheet: Sheet, label: str, positive: object, negative: object
) -> tuple[list[str], list[str]]:
    values = {word(row[label]) for row in sheet.rows if not is_missing(row[label])}
    if positive is None:
        plain = values in ({"0", "1"}, {"false", "true"})
        cases = (
            [max(values)] if plain else [v for v in sorted(values) if columns.side(label, v) == 1]
        )
    else:
        cases = [*map(word, _listed(positive))]
    controls = sorted(values - {*cases}) if negative is None else _listed(negative)
    if not cases or (negative is None and controls[1:]):
        raise BenchError(
            f"Labels are binary, and {label} has {', '.join(sorted(values)[:12])}. Say which are "
            "cases with positive=, and which are controls with negative=."
        )
    return cases, controls


def _run(arrays: list[Any], row: int, tr: float | None) -> tuple[Run, list[str]]:
    values = arrays[row]
    try:
        if values.ndim != 2 or values.dtype.kind not in "fiu":
            raise ValueError(f"it holds {values.dtype} of shape {values.shape}, not frames × ROIs")
        if values.shape[1] != arrays[0].shape[1]:
            raise ValueError(
                f"it is {values.shape}, and the first is {arrays[0].shape}. Each is frames × ROIs"
            )
        values, _, repairs = signals(values, None)
    except ValueError as error:
        raise BenchError(f"Cannot use the series of row {row}: {error}.") from None
    values, padded = without_padding(values)
    return Run(values, tr), repairs + padded
