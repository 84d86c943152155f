"""`bench results`: what a results folder holds."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from ...registry import BenchError, resolve
from ...registry.io import walk
from ...registry.paths import user_path
from ..runs.experiment import AUXILIARY
from ..runs.key import changes_since
from ..runs.result import Result
from .entries import result_folders


@dataclass(frozen=True)
class Stored:
    model: str
    cohort: str
    split: str
    seeds: list[int]
    auc_within_site: float | None  # of the jobs that are done
    state: str
    bytes: int
    folder: Path


def list_results(results: str | Path = "results") -> list[Stored]:
    """One for each result, whole or not. `pandas.DataFrame` takes the list."""
    if not (root := user_path(results)).is_dir():
        raise BenchError(f"The results folder {results} does not exist.")
    failures = (file for depth in range(4) for file in root.glob("*/" * depth + "failed-fold*.txt"))
    failed = {file.parent for file in failures if file.parent.parent.name not in AUXILIARY}
    found = [_stored(folder) for folder in {*result_folders(root), *failed}]
    return sorted(found, key=lambda one: (one.cohort, one.split, one.model, one.folder))


def _stored(folder: Path) -> Stored:
    size, failed = sum(map(os.path.getsize, walk(folder))), len([*folder.glob("failed-fold*.txt")])
    try:
        result = Result.load(folder)
    except BenchError as error:
        state = f"damaged: {error}" if result_folders(folder) else f"{failed} failed"
        split = folder.resolve().parent
        return Stored(
            folder.name.rpartition("-")[0],
            split.parent.name,
            split.name,
            [],
            None,
            state,
            size,
            folder,
        )
    record = result.experiment
    wanted = record.folds * len(result.seeds)
    states = [f"{len(result.jobs)} of {wanted} jobs"] * (len(result.jobs) < wanted)
    states += [f"{failed} failed"] * bool(failed) + ["supplied"] * (record.origin == "supplied")
    with contextlib.suppress(BenchError):  # a grid's choice, or a plugin that is not loaded
        states += ["outdated"] * bool(changes_since(record, resolve(record.model)))
    states += ["training warnings"] * bool(result.warnings)
    return Stored(
        record.title, record.data.title, record.split, result.seeds, result.metrics.auc_within_site,
        ", ".join(states) or "done", size, folder,
    )  # fmt: skip
