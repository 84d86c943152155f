"""Subjects who share a scan or a brain, and keeping them on one side of every split."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from ...registry import BenchError, Cohort, Fold
from .same_person import same_person
from .same_scan import excerpt, linked, scan_numbers

MAX_COPIES, MAX_SESSIONS = 4, 12

_found: WeakKeyDictionary[Cohort, list[tuple[int, ...]]] = WeakKeyDictionary()
_repeats: WeakKeyDictionary[Cohort, list[tuple[int, ...]]] = WeakKeyDictionary()


def find_twins(cohort: Cohort) -> list[tuple[int, ...]]:
    """Sets of the cohort's rows that share a scan."""
    if cohort not in _found:
        owners = [row for row, subject in enumerate(cohort.subjects) for _ in subject.runs]
        scans = scan_numbers([excerpt(run) for s in cohort.subjects for run in s.runs])
        _found[cohort] = _sets(
            cohort, [(owners[run], owners[scan]) for run, scan in enumerate(scans)]
        )
    return _found[cohort]


def find_repeats(cohort: Cohort) -> list[tuple[int, ...]]:
    """Sets of rows that seem to be one person, by their connectivity, and share no one scan."""
    if cohort not in _repeats:
        twins = [{*rows} for rows in find_twins(cohort)]
        pairs = [pair for pair in same_person(cohort) if not any({*pair} <= rows for rows in twins)]
        _repeats[cohort] = _sets(cohort, pairs)
    return _repeats[cohort]


def repeats_kept_together(cohort: Cohort) -> list[tuple[int, ...]]:
    """A public cohort's folds are published, so a guess does not move them. The audit names its."""
    if cohort.public_labels or cohort.simulated:
        return []
    return [rows for rows in find_repeats(cohort) if len(rows) <= MAX_SESSIONS]


def _sets(cohort: Cohort, pairs: Sequence[tuple[int, int]]) -> list[tuple[int, ...]]:
    sets = defaultdict(list)
    for row, first in enumerate(linked(len(cohort), pairs)):
        sets[first].append(row)
    return [tuple(rows) for rows in sets.values() if len(rows) > 1]


def families(cohort: Cohort, keep_holdout: bool = False) -> list[str]:
    """Each subject's family, named after its first member. One person's ids are one family.

    A set of twins that is too large to be a slip is left to be refused. With `keep_holdout`, so
    is one that the published split parts.
    """
    firsts: dict[tuple[str, str], int] = {}
    pairs = [(row, firsts.setdefault(s.family, row)) for row, s in enumerate(cohort.subjects)]
    twins = [rows for rows in find_twins(cohort) if len(rows) <= MAX_COPIES]
    for rows in twins + repeats_kept_together(cohort):
        sides = {cohort.subjects[row].id in cohort.holdout for row in rows}
        if not (keep_holdout and len(sides) > 1):
            pairs += [(rows[0], row) for row in rows]
    return [cohort.subjects[first].id for first in linked(len(cohort), pairs)]


def as_families(cohort: Cohort, keep_holdout: bool) -> Cohort:
    """The cohort with each set of twins in one group, so that no split parts them."""
    if not (find_twins(cohort) or repeats_kept_together(cohort)):
        return cohort
    groups = zip(cohort.subjects, families(cohort, keep_holdout), strict=True)
    return replace(cohort, subjects=[replace(subject, group=group) for subject, group in groups])


def refuse_shared_scans(cohort: Cohort, folds: Sequence[Fold]) -> None:
    """A model that reads series would be tested on a scan that it was fitted to."""
    twins = find_twins(cohort)
    for fold in folds if twins else ():
        tested, fitted = {*fold.test}, {*fold.train, *fold.validation}
        for rows in twins:
            if tested.intersection(rows) and fitted.intersection(rows):
                ids = " and ".join(cohort.subjects[row].id for row in rows[:5])
                raise BenchError(
                    f"{ids} have the same scan, so it would be used for both training and "
                    "testing. Remove the copies. `bench data check` lists all such scans."
                )
