"""A lab's own cohort, described by a small TOML file."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast, get_args

from ...registry import BenchError, Cohort
from ...registry.cohort import check_tr
from ...registry.io import Layout, Person, Scan, join
from ...registry.paths import user_path
from . import bids, patterns
from .participants import ONE_SITE, Participants
from .toml_files import Table, convert, read_toml

FORMAT = 1


class CohortFile(Table, frozen=True):
    series: str
    participants: Participants | None = None  # only a cohort that is to be predicted may lack it
    name: str | None = None
    layout: str = "time_by_roi"
    tr: float | None = None
    variable: str | None = None
    bids: dict[str, str] = {}
    format: int = FORMAT

    def __post_init__(self) -> None:
        check_tr(self.tr, "tr")
        if self.layout not in get_args(Layout):
            raise ValueError(f"layout is {' or '.join(get_args(Layout))}. Got {self.layout!r}.")


def load_cohort_file(
    path: Path, data_dir: Path | None, atlas: str | None, unlabelled: bool = False
) -> Cohort:
    """Paths are relative to the file, or to `data_dir` if one is given."""
    content = read_toml(path)
    if content.get("format", FORMAT) != FORMAT:
        raise BenchError(
            f"{path} has format {content['format']}, and this boldbench reads {FORMAT}."
        )
    described = convert(_numbers_as_text(content), CohortFile, str(path))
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
    name, layout = described.name or path.stem, cast(Layout, described.layout)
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


def _numbers_as_text(value: Any) -> Any:
    """A label such as 1, or a column called 2020, needs no quotes."""
    if isinstance(value, dict):
        return {k: v if k in ("tr", "format") else _numbers_as_text(v) for k, v in value.items()}
    if isinstance(value, list):
        return [*map(_numbers_as_text, value)]
    return str(value) if isinstance(value, int | float) else value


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
