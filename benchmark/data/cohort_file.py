"""A lab's own cohort, described by a small TOML file."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, cast, get_args

from msgspec import Meta

from ...registry import BenchError, Cohort
from ...registry.cohort import FEWEST_FRAMES, check_tr
from ...registry.io import Layout, Person, Reading, Scan, join
from ...registry.io.files import read_text
from ...registry.paths import user_path
from .images import spelled_as, with_images
from .participants import EVERY_COLUMN, Participants
from .roster import ONE_SITE, Roster
from .scans import Found, by_pattern, in_derivatives
from .toml_files import Table, convert, read_toml

FORMAT = 1
FILL_IN = "FILL IN"  # what a draft leaves to its reader
NUMBERS = ("tr", "min_frames", "format")


class CohortFile(Table, frozen=True):
    series: str | None = None
    images: str | None = None
    participants: Participants | None = None  # only a cohort that is to be predicted may lack it
    name: str | None = None
    layout: str = "time_by_roi"
    tr: float | None = None
    min_frames: Annotated[int, Meta(ge=2)] = FEWEST_FRAMES
    variable: str | None = None
    bids: dict[str, str] = {}
    format: int = FORMAT

    def __post_init__(self) -> None:
        check_tr(self.tr, "tr")
        if not (self.series or self.images):
            raise ValueError("the file needs 'series', or 'images'.")
        if self.layout not in get_args(Layout):
            raise ValueError(f"layout is {' or '.join(get_args(Layout))}. Got {self.layout!r}.")


def load_cohort_file(
    path: Path, data_dir: Path | None, atlas: str | None, unlabelled: bool = False
) -> Cohort:
    """Paths are relative to the file, or to `data_dir` if one is given."""
    described, base = _read(path, atlas, unlabelled), data_dir or path.parent
    table = described.participants
    rows = table.rows(base) if table else []
    found = _find_scans(described, path, base, atlas)
    images = spelled_as(found.scans, _find_images(described, base, found))
    for scan in found.scans:
        if scan.tr and described.tr and abs(scan.tr / described.tr - 1) > 0.01:
            raise BenchError(f"{path} has tr = {described.tr}, and {scan.path} has {scan.tr:g}.")
    details: dict[str, Any] = {
        "atlas": found.atlas,
        "notes": found.notes,
        "repaired": found.repaired,
    }
    scans, people = found.scans, [Person(scan.subject, None, ONE_SITE) for scan in found.scans]
    if table:
        roster = Roster(table, rows, scans, unlabelled)
        scans, people = roster.scans, roster.people
        owners = {before.subject: after.subject for before, after in _renamed(found.scans, scans)}
        images = [replace(one, subject=owners.get(one.subject, one.subject)) for one in images]
        details |= {
            "notes": roster.notes + found.notes,
            "repaired": roster.repaired | found.repaired,
            "levels": roster.levels,
            "holdout": roster.holdout,
            "match": table.match,
        }
    alone = described.series is None
    cohort = join(
        described.name or path.stem,
        [replace(person, tr=described.tr) for person in people],
        scans,
        (path.resolve(), base.resolve(), found.atlas, unlabelled),
        Reading(
            cast(Layout, described.layout),
            described.variable,
            described.min_frames,
            alone,
            bool(described.tr),
        ),
        only_images=alone,
        **details,
    )
    return with_images(cohort, images, described.tr) if images else cohort


def _find_images(described: CohortFile, base: Path, found: Found) -> list[Scan]:
    """Images that have been moved away stop no model that reads series."""
    if described.series is None:
        return found.scans
    try:
        return by_pattern(described.images, base).scans if described.images else []
    except BenchError as error:
        found.notes.append(f"It has no images: {error}")
        return []


def _renamed(before: list[Scan], after: list[Scan]) -> Iterator[tuple[Scan, Scan]]:
    by_path = {scan.path: scan for scan in after}
    return ((scan, by_path[scan.path]) for scan in before)


def _read(path: Path, atlas: str | None, unlabelled: bool) -> CohortFile:
    content = read_toml(path)
    if content.get("format", FORMAT) != FORMAT:
        raise BenchError(
            f"{path} has format {content['format']}, and this boldbench reads {FORMAT}."
        )
    needless = ["positive", "negative"] * unlabelled + ["atlas"] * bool(atlas)
    if keys := [key for key in _unfilled(content) if key not in needless]:
        lines = [f"  {line}" for line in read_text(path).splitlines() if f'"{FILL_IN}"' in line]
        raise BenchError("\n".join([f"In {path}, fill in {', '.join(keys)}:", *lines]))
    content = {k: v if k in NUMBERS else _numbers_as_text(v) for k, v in content.items()}
    if isinstance(table := content.get("participants"), dict):
        table |= {key: content.pop(key) for key in ("match", "missing", "test") if key in content}
        _spell_out(table)
    described = convert(content, CohortFile, str(path))
    if not unlabelled and not (described.participants and described.participants.label):
        raise BenchError(f"In {path}, [participants] needs 'label', except for `bench predict`.")
    return described


def _unfilled(table: dict[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _unfilled(value)
        elif FILL_IN in (value if isinstance(value, list) else [value]):
            yield key


def _spell_out(table: dict[str, Any]) -> None:
    """The shorter ways to write `missing` and `test`."""
    if not isinstance(table.get("missing", {}), dict):
        table["missing"] = {EVERY_COLUMN: table["missing"]}
    test = table.get("test")
    if isinstance(test, dict) and test.keys() == {"column", "value"}:
        table["test"] = {str(test["column"]): test["value"]}


def _numbers_as_text(value: Any) -> Any:
    """A label such as 1, or a column called 2020, needs no quotes."""
    if isinstance(value, dict):
        return {key: _numbers_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_numbers_as_text, value)]
    return str(value) if isinstance(value, int | float) else value


def _find_scans(described: CohortFile, path: Path, base: Path, atlas: str | None) -> Found:
    if described.series is None:
        return by_pattern(described.images or "", base)
    root = base / user_path(described.series)
    if root.is_dir():
        return in_derivatives(root, {**described.bids, **({"atlas": atlas} if atlas else {})})
    if atlas and "{atlas}" not in described.series:
        raise BenchError(f"--atlas needs a BIDS folder or {{atlas}} in `series`, in {path}.")
    if "{atlas}" in described.series and not atlas:
        raise BenchError(f"`series` in {path} has {{atlas}}, so it needs --atlas.")
    sheets = described.participants.paths(base) if described.participants else []
    pattern = described.series.replace("{atlas}", atlas or "")
    return replace(by_pattern(pattern, base, {*map(os.path.abspath, sheets)}), atlas=atlas)
