"""Finding a cohort file's scans, with what the files beside them say."""

import functools
import os
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...registry import BenchError
from ...registry.io import Scan
from ..output.words import counted
from . import bids, patterns
from .sidecars import read_sidecars

JOINED = "a file that joins its other runs, which was skipped"


@dataclass(frozen=True)
class Found:
    scans: list[Scan]
    repaired: dict[str, list[str]]
    notes: list[str] = field(default_factory=list)
    atlas: str | None = None


def by_pattern(pattern: str, base: Path, sheets: Collection[str] = ()) -> Found:
    """`sheets` are absolute paths, which are no scans even if they fit the pattern."""
    folder = functools.cache(bids.Folder)
    matches = patterns.match(pattern, base)
    files = [
        (id, bids.File.at(path)) for id, path in matches if os.path.abspath(path) not in sheets
    ]
    joined = bids.joined([file for _, file in files if file.is_series])
    scans = [
        folder(Path(file.path).parent).scan(file, id) if file.is_series else _scan(id, file.path)
        for id, file in files
        if file.path not in joined
    ]
    return Found(scans, {JOINED: [id for id, f in files if f.path in joined]} if joined else {})


def _scan(subject: str, path: str) -> Scan:
    sidecar = re.sub(r"(\.ptseries)?\.\w+(\.gz)?$", ".json", path)
    return Scan(subject, path, *read_sidecars(filter(os.path.exists, [sidecar])))


def in_derivatives(root: Path, wanted: Mapping[str, str]) -> Found:
    folder = bids.Folder(root)
    if not (series := folder.series):
        raise BenchError(
            f"{root} has no sub-*_atlas-*_timeseries.tsv, as XCP-D, HALFpipe and giga_connectome "
            'write. For other files give a pattern, as in series = "folder/{subject}.csv".'
        )
    wanted = {"atlas" if key == "seg" else key: value for key, value in wanted.items()}
    how = 'one under [bids] in the cohort file, as in {key} = "{value}"'
    files = bids.choose(series, wanted, root, how)
    joined = bids.joined(files)
    tasks = Counter(file.entities.get("task", "") for file in series)
    del tasks[files[0].entities.get("task", "")]
    return Found(
        [folder.scan(file, file.subject) for file in files if file.path not in joined],
        {JOINED: [file.subject for file in files if file.path in joined]} if joined else {},
        [f"Skipped {counted(n, 'file')} of the task {task!r}." for task, n in tasks.items()],
        files[0].entities["atlas"],
    )
