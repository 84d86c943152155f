"""BIDS derivatives: choosing among a folder's files, and finding those of one scan."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...registry import BenchError
from ...registry.io import Scan, read_series, walk
from .patterns import natural
from .sidecars import mean_displacement, read_sidecars

JOINED_ACROSS = ("run", "dir")  # by XCP-D
ACQUISITION = ("sub", "ses", "task", "acq", *JOINED_ACROSS)  # any other entity names a variant
SERIES_ENDINGS = ("timeseries.tsv", "timeseries.ptseries.nii")  # most wanted first


@dataclass(frozen=True)
class File:
    path: str
    entities: dict[str, str]
    ending: str  # such as "timeseries.tsv"

    @classmethod
    def at(cls, path: str) -> "File":
        *pairs, ending = os.path.basename(path).split("_")
        entities = {key: value for key, _, value in (pair.partition("-") for pair in pairs)}
        if "seg" in entities:  # XCP-D and giga_connectome have used both names
            entities["atlas"] = entities.pop("seg")
        return cls(path, entities, ending)

    @property
    def subject(self) -> str:
        return f"sub-{self.entities['sub']}"

    @property
    def is_series(self) -> bool:
        """fMRIPrep's confounds end the same way, but name no atlas."""
        return self.ending in SERIES_ENDINGS and {"sub", "atlas"} <= self.entities.keys()


class Folder:
    def __init__(self, root: Path) -> None:
        self.files = [File.at(path) for path in sorted(walk(root), key=natural)]
        self._by_subject: dict[str | None, list[File]] = defaultdict(list)
        for file in self.files:
            self._by_subject[file.entities.get("sub")].append(file)

    @property
    def series(self) -> list[File]:
        """In one format, where XCP-D has written both."""
        found = [file for file in self.files if file.is_series]
        return [file for file in found if file.ending == SERIES_ENDINGS[0]] or found

    def beside(self, file: File, ending: str, *same: str) -> list[File]:
        """Files of the same scan, or that it inherits from. Those most like it come first."""
        own = file.entities
        found = [
            other
            for other in self._by_subject[own["sub"]] + self._by_subject[None]
            if other.ending == ending
            and all(other.entities.get(key, own.get(key)) == own.get(key) for key in ACQUISITION)
            and all(other.entities.get(key) == own.get(key) for key in same)
        ]
        return sorted(found, key=lambda other: -len(other.entities.items() & own.items()))

    def scan(self, file: File, subject: str) -> Scan:
        sidecars = self.beside(file, "timeseries.json") + self.beside(file, "bold.json")
        tr, motion, _ = read_sidecars(sidecar.path for sidecar in sidecars)
        if motion is None and (tables := self.beside(file, "motion.tsv", *ACQUISITION)):
            motion = mean_displacement(tables[0].path)
        outliers = self.beside(file, "outliers.tsv", *ACQUISITION)
        return Scan(subject, file.path, tr, motion, outliers=outliers[0].path if outliers else None)


def variants(files: Iterable[File]) -> dict[str, list[str]]:
    """The entities on which these files differ, and which therefore must not be mixed."""
    files = list(files)
    keys = {key for file in files for key in file.entities} - set(ACQUISITION) | {"task"}
    values = {key: sorted({file.entities.get(key, "") for file in files}) for key in sorted(keys)}
    return {key: found for key, found in values.items() if len(found) > 1}


def choose(files: list[File], wanted: Mapping[str, str], root: Path, how: str) -> list[File]:
    """The files of one variant. Among several tasks `rest` is the default. `how` is a template."""
    if "task" not in wanted and any(file.entities.get("task") == "rest" for file in files):
        wanted = {"task": "rest", **wanted}
    for key, value in wanted.items():
        present = sorted({file.entities.get(key, "") for file in files})
        files = [f for f in files if f.entities.get(key, "").casefold() == value.casefold()]
        if not files:
            raise BenchError(f"{root} has no {key} {value!r}. It has: {', '.join(present)}.")
    for key, values in variants(files).items():
        raise BenchError(
            f"{root} holds more than one {key}: {', '.join(map(repr, values))}. "
            f"Choose {how.format(key=key, value=values[-1])}."
        )
    return files


def joined(files: list[File]) -> set[str]:
    """The paths of files that only join runs which lie beside them.

    Such a file lacks the entity that parts them, and is as long as they are together.
    """
    marks = {f.path: {p for p in f.entities.items() if p[0] in JOINED_ACROSS} for f in files}
    alike = defaultdict(list)
    for file in files:
        alike[file.ending, frozenset(file.entities.items() - marks[file.path])].append(file.path)
    found = set()
    for paths in alike.values():
        for path in paths:
            parts = [other for other in paths if marks[path] < marks[other]]
            runs = [one for one in parts if not any(marks[one] < marks[other] for other in parts)]
            if runs and _joins(path, runs):
                found.add(path)
    return found


def _joins(path: str, runs: list[str]) -> bool:
    if not runs[1:]:
        return filecmp.cmp(path, runs[0], shallow=False)
    return _rows(path) >= sum(map(_rows, runs)) - len(runs)  # each may have a header


def _rows(path: str) -> int:
    if path.endswith(".tsv"):  # many times as quick as reading its numbers
        return Path(path).read_bytes().count(b"\n")
    return len(read_series(path).values)
