"""Joining people to their scans by id. Nobody is dropped without a reason."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..cohort import Cohort, Run, Subject
from ..errors import BenchError, suggest
from .runs import read_runs
from .series import Layout


@dataclass(frozen=True)
class Person:
    """A row of a sheet. With a `left_out` reason, nothing else about them is used."""

    id: str
    label: int | None = 0
    site: str = ""
    phenotypes: Mapping[str, float] = field(default_factory=dict)
    motion: float | None = None
    group: str | None = None
    tr: float | None = None  # for scans that do not give their own
    left_out: str | None = None


@dataclass(frozen=True)
class Scan:
    subject: str
    path: str
    tr: float | None = None
    motion: float | None = None  # used where the sheet gives none


def id_key(id: str) -> str:
    """`10042`, `0010042` and `sub-0010042` are one subject, in any letter case."""
    return re.sub(r"^(sub[-_]?(?=[0-9])|sub[-_])?(0+(?=[0-9]+$))?", "", id.casefold())


def keep_sites(people: Iterable[Person], sites: str, known: Iterable[str]) -> list[Person]:
    """Leave out all but the sites named, as in `KKI/NYU`. `all` keeps everyone."""
    by_key = {site.casefold(): site for site in known}
    chosen = set(by_key) if sites == "all" else set(re.split(r"[/.]", sites.casefold()))
    for site in sorted(chosen - set(by_key)):
        raise BenchError(f"There is no site {site!r}. {suggest(site, by_key.values())}")
    return [
        p if p.left_out or p.site.casefold() in chosen else replace(p, left_out="at another site")
        for p in people
    ]


def join(
    name: str,
    people: Iterable[Person],
    scans: Iterable[Scan],
    slot: object,
    layout: Layout = "time_by_roi",
    variable: str | None = None,
    **details: Any,
) -> Cohort:
    """`slot` tells this cohort from others in the cache, and `details` go to the Cohort.

    A subject takes their id from their files, so that retyping a sheet changes no fold.
    """
    by_id, owned = _people_by_id(people), _scans_by_id(scans)
    left_out = _unmatched(by_id, owned)
    matched = sorted(key for key in by_id.keys() & owned.keys() if not by_id[key].left_out)
    if not matched:
        why = "; ".join(
            f"{len(ids)} {reason} (such as {min(ids)})" for reason, ids in left_out.items()
        )
        raise BenchError(f"The cohort {name} has no labelled subject with a series: {why}.")

    paths = [scan.path for key in matched for scan in owned[key]]
    rois, runs = read_runs(paths, layout, variable, repr((name, slot)))
    remaining, subjects = iter(runs), []
    for key in matched:
        own, person = owned[key], by_id[key]
        pairs = [(scan, next(remaining)) for scan in own]
        alive = [(scan, run) for scan, run in pairs if run.flat_rois < len(rois)]
        if len(alive) < len(pairs):
            whom = "one run only, " if alive else ""
            left_out[f"{whom}with every ROI flat or missing"].append(own[0].subject)
        if alive:
            subjects.append(_subject(person, alive))
    reasons = {reason: sorted(ids) for reason, ids in sorted(left_out.items())}
    holdout = frozenset(details.pop("holdout", ())) & {subject.id for subject in subjects}
    unknown = frozenset(s.id for s in subjects if by_id[id_key(s.id)].label is None)
    details |= {"holdout": holdout, "left_out": reasons, "unlabelled": unknown}
    return Cohort(name, subjects, rois, **details)


def _people_by_id(people: Iterable[Person]) -> dict[str, Person]:
    by_id: dict[str, Person] = {}
    for person in people:
        other = by_id.setdefault(id_key(person.id), person)
        if other is not person and repr(other) != repr(person):
            raise BenchError(
                f"The sheet has two different rows for one id: {other.id} and {person.id}."
            )
    return by_id


def _scans_by_id(scans: Iterable[Scan]) -> dict[str, list[Scan]]:
    owned: dict[str, list[Scan]] = defaultdict(list)
    for scan in scans:
        (own := owned[id_key(scan.subject)]).append(scan)
        if own[0].subject != scan.subject:
            raise BenchError(
                f"The ids {own[0].subject} and {scan.subject} would be one subject: "
                f"see {own[0].path} and {scan.path}. Rename one."
            )
    return owned


def _unmatched(by_id: dict[str, Person], owned: dict[str, list[Scan]]) -> dict[str, list[str]]:
    """The ids of those who are left out, by the reason."""
    left_out: dict[str, list[str]] = defaultdict(list)
    for key, person in by_id.items():
        if reason := person.left_out or (key not in owned and "labelled but with no series"):
            left_out[reason].append(owned[key][0].subject if key in owned else person.id)
    for key in owned.keys() - by_id.keys():
        left_out["with a series but not in the sheet"].append(owned[key][0].subject)
    return left_out


def _subject(person: Person, pairs: Sequence[tuple[Scan, Run]]) -> Subject:
    runs = [Run.scored(r.series, scan.tr or person.tr, r.missing, r.flat_rois) for scan, r in pairs]
    moved = [scan.motion for scan, _ in pairs if scan.motion is not None]
    motion = sum(moved) / len(moved) if person.motion is None and moved else person.motion
    id = pairs[0][0].subject
    return Subject(
        id, person.label or 0, person.site, runs, person.phenotypes, motion, person.group
    )
