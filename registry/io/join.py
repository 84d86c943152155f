"""Joining people to their scans by id. Nobody is dropped without a reason."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..cohort import Cohort, Run, Subject
from ..errors import BenchError, suggest
from .ids import id_key, pair_keys
from .runs import Reading, Scan, read_runs

USUAL = Reading()
Listed = defaultdict[str, list[str]]  # ids, by what is said of them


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
    how: Reading = USUAL,
    **details: Any,
) -> Cohort:
    """`slot` tells this cohort from others in the cache, and `details` go to the Cohort.

    A subject takes their id from their files, so that retyping a sheet changes no fold.
    """
    matched, left_out = _match(_people_by_id(people), scans_by_id(scans))
    if not matched:
        why = "; ".join(
            f"{len(ids)} {reason} (such as {min(ids)})" for reason, ids in left_out.items()
        )
        raise BenchError(f"The cohort {name} has no labelled subject with a series: {why}.")

    read = read_runs([scan for _, own in matched for scan in own], how, repr((name, slot)))
    remaining, subjects = zip(read.runs, read.repairs, strict=True), []
    repaired: Listed = defaultdict(list, details.pop("repaired", {}))
    for person, own in matched:
        id, usable, faults = own[0].subject, [], set()
        for scan, (run, repairs) in zip(own, remaining, strict=False):
            if run is None:
                faults.add(f"with fewer than {how.min_frames} usable frames")
            elif run.flat_rois == len(read.rois):
                faults.add("with every ROI flat or missing")
            else:
                usable.append((scan, run))
                for repair in [*repairs, *_overruled(scan, run, person)]:
                    repaired[repair].append(id)
        for fault in faults:
            left_out[f"one run only, {fault}" if usable else fault].append(id)
        if usable:
            subjects.append(_subject(person, usable))

    present = {subject.id for subject in subjects}
    tested = {*details.pop("holdout", ())}
    ids = {person.id: own[0].subject for person, own in matched}
    details |= {
        "holdout": frozenset(ids.get(id, id) for id in tested) & present,
        "unlabelled": frozenset(ids[p.id] for p, _ in matched if p.label is None) & present,
        "left_out": _sorted(left_out),
        "repaired": _sorted(repaired),
    }
    return Cohort(name, subjects, read.rois, **details)


def _sorted(listed: Listed) -> dict[str, list[str]]:
    return {what: sorted({*ids}) for what, ids in sorted(listed.items())}


def _people_by_id(people: Iterable[Person]) -> dict[str, Person]:
    by_id: dict[str, Person] = {}
    for person in people:
        other = by_id.setdefault(id_key(person.id), person)
        if other is not person and repr(other) != repr(person):
            raise BenchError(
                f"The sheet has two different rows for one id: {other.id} and {person.id}."
            )
    return by_id


def scans_by_id(scans: Iterable[Scan]) -> dict[str, list[Scan]]:
    owned: dict[str, list[Scan]] = defaultdict(list)
    for scan in scans:
        (own := owned[id_key(scan.subject)]).append(scan)
        if own[0].subject != scan.subject:
            raise BenchError(
                f"The ids {own[0].subject} and {scan.subject} would be one subject: "
                f"see {own[0].path} and {scan.path}. Rename one."
            )
    return dict(owned)


def _match(
    by_id: dict[str, Person], owned: dict[str, list[Scan]]
) -> tuple[list[tuple[Person, list[Scan]]], Listed]:
    """Those who have a label and a scan, and the ids of the others by the reason."""
    pairs, matched = pair_keys(owned, by_id), []
    left_out: Listed = defaultdict(list)
    for key, own in sorted(owned.items()):
        person = by_id[pairs[key]] if key in pairs else None
        if person is None or person.left_out:
            reason = person.left_out if person else None
            left_out[reason or "with a series but not in the sheet"].append(own[0].subject)
        else:
            matched.append((person, own))
    for key in by_id.keys() - pairs.values():
        left_out[by_id[key].left_out or "labelled but with no series"].append(by_id[key].id)
    return matched, left_out


def _overruled(scan: Scan, run: Run, person: Person) -> list[str]:
    given, header = scan.tr or person.tr, run.tr or scan.header_tr
    if header and given and abs(given / header - 1) > 0.01:
        source = "its sidecar" if scan.tr else "the cohort file"
        return [f"a header's TR of {header:g} s, overruled by {given:g} s from {source}"]
    return []


def _subject(person: Person, pairs: Sequence[tuple[Scan, Run]]) -> Subject:
    runs = [
        Run.scored(run.series, scan.tr or person.tr or run.tr, run.missing, run.flat_rois)
        for scan, run in pairs
    ]
    moved = [scan.motion for scan, _ in pairs if scan.motion is not None]
    motion = sum(moved) / len(moved) if person.motion is None and moved else person.motion
    id = pairs[0][0].subject
    return Subject(
        id, person.label or 0, person.site, runs, person.phenotypes, motion, person.group
    )
