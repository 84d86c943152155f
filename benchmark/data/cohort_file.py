"""A lab's own cohort, described by a small TOML file."""

import dataclasses
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from ...registry import BenchError, Cohort, suggest
from ...registry.io import Layout, Person, Scan, join
from ...registry.io.files import read_text, reading
from ...registry.paths import user_path
from . import bids, patterns
from .participants import ONE_SITE, Participants

FORMAT = 1
LEAST_TR, MOST_TR = 0.05, 30  # seconds
LAYOUTS = ("time_by_roi", "roi_by_time")
LISTS = ("file", "positive", "negative", "phenotypes")  # one value may stand for a list

T = TypeVar("T")


@dataclass(frozen=True)
class CohortFile:
    series: str
    participants: Participants | None = None  # only a cohort that is to be predicted may lack it
    name: str | None = None
    layout: Layout = "time_by_roi"
    tr: float | None = None
    variable: str | None = None
    bids: Mapping[str, str] = field(default_factory=dict)
    format: int = FORMAT


def load_cohort_file(
    path: Path, data_dir: Path | None, atlas: str | None, unlabelled: bool = False
) -> Cohort:
    """Paths are relative to the file, or to `data_dir` if one is given."""
    with reading(path):
        described = _build(CohortFile, tomllib.loads(read_text(path)), "the file")
    base = data_dir or path.parent
    sheet = described.participants
    if not unlabelled and not (sheet and sheet.label):
        raise BenchError(f"In {path}, [participants] needs 'label', except for `bench predict`.")
    people, notes, levels = sheet.read(base, described.tr, unlabelled) if sheet else ([], [], {})
    root = base / user_path(described.series)
    if root.is_dir():
        wanted = {**described.bids, **({"atlas": atlas} if atlas else {})}
        scans, atlas = _derivatives(root, wanted)
    else:
        if atlas and "{atlas}" not in described.series:
            raise BenchError(f"--atlas needs a BIDS folder or {{atlas}} in `series`, in {path}.")
        if "{atlas}" in described.series and not atlas:
            raise BenchError(f"`series` in {path} has {{atlas}}, so it needs --atlas.")
        sheets = {*map(os.path.abspath, sheet.paths(base) if sheet else ())}
        found = patterns.match(described.series.replace("{atlas}", atlas or ""), base)
        scans = [_scan(id, file) for id, file in found if os.path.abspath(file) not in sheets]
    for scan in scans:
        if scan.tr and described.tr and abs(scan.tr / described.tr - 1) > 0.01:
            raise BenchError(f"{path} has tr = {described.tr}, and {scan.path} has {scan.tr:g}.")
    if sheet is None:
        people = [Person(scan.subject, None, ONE_SITE, tr=described.tr) for scan in scans]
    slot = (path.resolve(), base.resolve(), atlas, unlabelled)
    name, layout = described.name or path.stem, described.layout
    return join(
        name,
        people,
        scans,
        slot,
        layout,
        described.variable,
        atlas=atlas,
        notes=notes,
        levels=levels,
    )


def _scan(subject: str, path: str) -> Scan:
    sidecar = f"{os.path.splitext(path)[0]}.json"
    return Scan(subject, path, *bids.sidecar_facts(filter(os.path.exists, [sidecar])))


def _derivatives(root: Path, wanted: Mapping[str, str]) -> tuple[list[Scan], str]:
    folder = bids.Folder(root)
    if not folder.series:
        raise BenchError(
            f"{root} has no sub-*_atlas-*_timeseries.tsv, as XCP-D and giga_connectome write. "
            'For other files give a pattern, as in series = "folder/{subject}.csv".'
        )
    wanted = {"atlas" if key == "seg" else key: value for key, value in wanted.items()}
    how = 'one under [bids] in the cohort file, as in {key} = "{value}"'
    files = bids.choose(folder.series, wanted, root, how)
    return [folder.scan(file) for file in files], files[0].entities["atlas"]


def _build(kind: type[T], table: dict[str, Any], where: str) -> T:
    if table.get("format", FORMAT) != FORMAT:
        raise ValueError(f"it has format {table['format']}, and this boldbench reads {FORMAT}")
    fields = {each.name: each for each in dataclasses.fields(kind)}  # type: ignore[arg-type]
    for key in table:
        if key not in fields:
            raise ValueError(f"{where} has an unknown key {key!r}. {suggest(key, fields)}")
    for key, each in fields.items():
        if key not in table and each.default is each.default_factory is dataclasses.MISSING:
            raise ValueError(f"{where} needs {key!r}")
    return kind(**{key: _value(key, value) for key, value in table.items()})


def _value(key: str, value: Any) -> Any:
    if key in ("participants", "bids"):
        if not isinstance(value, dict):
            raise ValueError(f"{key} should be a table, [{key}]")
        if key == "bids":
            return {entity: _text(entity, chosen) for entity, chosen in value.items()}
        return _build(Participants, value, "[participants]")
    if key in LISTS:
        return [_text(key, item) for item in (value if isinstance(value, list) else [value])]
    if key == "tr" and not (type(value) in (int, float) and LEAST_TR <= value <= MOST_TR):
        raise ValueError(f"tr is a number of seconds, from {LEAST_TR} to {MOST_TR}. Got {value!r}")
    if key == "layout" and value not in LAYOUTS:
        raise ValueError(f"layout is {' or '.join(LAYOUTS)}. Got {value!r}")
    return value if key in ("tr", "format") else _text(key, value)


def _text(key: str, value: Any) -> str:
    if not isinstance(value, str | int | float):
        raise ValueError(f"{key} should be text. Got {value!r}")
    return str(value)
