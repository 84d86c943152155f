"""Jobs on disk. Each is a folder that appears whole or not at all, so writers need no lock."""

import contextlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ...registry import BenchError, State

FORMAT = 1
JOB_FILE, ARRAYS_FILE, VALUES_FILE = "job.json", "model.safetensors", "model.json"


@dataclass(frozen=True)
class Job:
    """A finished job: a score for each of its test subjects, and where they came from."""

    experiment: dict[str, Any]
    fold: int
    seed: int
    provenance: dict[str, Any]
    subjects: list[str]
    sites: list[str]
    labels: list[int]
    scores: list[float]
    motion: list[float | None]
    validation_scores: list[float] | None  # a network's, at its best epoch

    @property
    def title(self) -> str:
        return f"fold {self.fold}, seed {self.seed}"

    @property
    def seconds(self) -> float:
        return self.provenance["fit_seconds"] + self.provenance["predict_seconds"]


@dataclass(frozen=True)
class Training:
    """What a saved model was fitted to."""

    rois: list[str]
    phenotypes: list[str]
    subjects: list[str]
    scans: list[str]  # a mark of each run, which finds it again under another id
    data: str | None  # these three load the cohort again
    data_dir: str | None
    atlas: str | None


class StorageError(BenchError):
    """A folder cannot be written in, so no other job should be tried."""


def job_folder(experiment: Path, fold: int, seed: int) -> Path:
    return experiment / f"fold{fold}-seed{seed}"


def save_job(folder: Path, job: Job, state: State, training: Training | None = None) -> None:
    """If another process has finished the same job first, its files stand."""
    with _draft(folder) as draft:
        draft.mkdir()
        save_state(draft, state, training)
        _write(draft / JOB_FILE, encode(vars(job)))
        try:
            draft.rename(folder)
        except OSError:
            if not (folder / JOB_FILE).exists():
                raise


def save_state(folder: Path, state: State, training: Training | None = None) -> None:
    _write(folder / ARRAYS_FILE, encode_arrays(state.arrays))
    _write(
        folder / VALUES_FILE,
        encode({"values": dict(state.values), "training": training and vars(training)}),
    )


def load_job(folder: Path) -> Job:
    with _reading(folder):
        return Job(**decode(folder / JOB_FILE))


def load_state(folder: Path) -> State:
    with _reading(folder):
        values = decode(folder / VALUES_FILE)["values"]
        return State(safetensors.numpy.load_file(folder / ARRAYS_FILE), values)


def load_training(folder: Path) -> Training:
    with _reading(folder):
        return Training(**decode(folder / VALUES_FILE)["training"])


def save_file(path: Path, content: bytes) -> None:
    """Replace a file in one step, unless it already holds this."""
    if path.is_file() and path.read_bytes() == content:
        return
    with _draft(path) as draft:
        _write(draft, content)
        draft.replace(path)


def check_writable(folder: Path) -> None:
    """Fail before the training that a failed save would lose."""
    with _draft(folder / "probe") as draft:
        draft.touch()


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"Cannot write in {folder}: {error.strerror}.") from error


@contextlib.contextmanager
def _draft(target: Path) -> Iterator[Path]:
    """A hidden path beside `target`, where nothing is left afterwards."""
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        with writing(target.parent):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield draft
    finally:
        with contextlib.suppress(OSError):
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def _write(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def encode_arrays(arrays: Mapping[str, Any], **notes: str) -> bytes:
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, {"format": str(FORMAT), **notes})


def encode(content: dict[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT, **content}).encode()


def decode(path: Path) -> dict[str, Any]:
    content = json.loads(path.read_bytes())
    if (found := content.pop("format")) > FORMAT:
        raise BenchError(f"{path} has format {found}, from a newer boldbench. Upgrade to read it.")
    return content


@contextlib.contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise BenchError(
            f"The job in {folder} is damaged ({error}). Copy it again, or delete it to rerun it."
        ) from error
