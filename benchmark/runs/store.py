"""Jobs on disk. Each is a folder that appears whole or not at all, so writers need no lock."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Iterator, Sized
from dataclasses import dataclass, field
from pathlib import Path

import safetensors.numpy

from ...registry import BenchError, State
from ...registry.io.writing import draft_of, write_to_disk
from ..training.checkpoint import encode_arrays
from ..training.context import Fit
from . import format1
from .formats import FORMAT, decode, digest, encode, plain, typed
from .record import Record

JOB_FILE, ARRAYS_FILE, VALUES_FILE = "job.json", "model.safetensors", "model.json"


@dataclass(frozen=True)
class Provenance:
    fit_seconds: float
    predict_seconds: float
    process_peak_bytes: int | None
    networks: list[Fit]
    versions: dict[str, str]
    # Of a grid's choice: the folder of the member that was chosen, and each member's cost.
    chosen: str | None = None
    validation_costs: list[float] | None = None


@dataclass(frozen=True)
class FinishedJob:
    """A score for each of a fold's test subjects, and where the scores came from."""

    experiment: Record
    fold: int
    seed: int
    provenance: Provenance
    subjects: list[str]
    sites: list[str]
    labels: list[int]
    scores: list[float]
    motion: list[float | None]
    validation_scores: list[float] | None  # a network's, at its best epoch
    families: list[str] | None = None  # each named after a member. Format 1 did not keep them.
    matches: list[str] | None = None  # as in `Cohort.matches`. Nor did it keep these.
    files: dict[str, str] = field(default_factory=dict, compare=False)  # its model's checksums

    @property
    def title(self) -> str:
        return f"fold {self.fold}, seed {self.seed}"

    @property
    def seconds(self) -> float:
        return self.provenance.fit_seconds + self.provenance.predict_seconds

    @property
    def seal(self) -> str:
        """Ties its model, fold, seed and people together."""
        people = self.subjects, self.sites, self.labels, self.families
        record = self.experiment
        return digest([record.key, record.model, record.test, self.fold, self.seed, people])[:16]


@dataclass(frozen=True)
class Training:
    """What a saved model was fitted to."""

    rois: list[str]
    phenotypes: list[str]
    subjects: list[str]
    data: str | None  # these three load the cohort again
    data_dir: str | None
    atlas: str | None
    excerpts: list[str] = field(default_factory=list)  # of each run, to find it under another id
    levels: dict[str, list[str]] = field(default_factory=dict)  # of phenotypes given as words
    codes: dict[str, list[float]] = field(default_factory=dict)  # of those with just two numbers
    images: list[str] = field(default_factory=list)  # their digests, if the model read them
    test_data: str | None = None
    test_data_dir: str | None = None
    scans: list[str] = field(default_factory=list)  # what format 1 has in place of excerpts


def job_folder(experiment: Path, fold: int, seed: int) -> Path:
    return experiment / f"fold{fold}-seed{seed}"


def save_job(
    folder: Path,
    job: FinishedJob,
    state: State,
    training: Training | None = None,
    replace: bool = False,
) -> None:
    """If another process has finished the same job first, its files stand, unless `replace`."""
    with draft_of(folder) as draft, draft_of(folder) as replaced:
        draft.mkdir()
        job = dataclasses.replace(job, files=save_state(draft, state, training))
        write_to_disk(draft / JOB_FILE, [encode(plain(job) | {"seal": job.seal})])
        if replace and folder.exists():
            folder.rename(replaced)
        try:
            draft.rename(folder)
        except OSError:
            if not (folder / JOB_FILE).exists():
                raise


def save_state(folder: Path, state: State, training: Training | None = None) -> dict[str, str]:
    """Returns the files' checksums."""
    files = {
        ARRAYS_FILE: encode_arrays(state.arrays, format=str(FORMAT)),
        VALUES_FILE: encode({"values": dict(state.values), "training": training}),
    }
    for name, content in files.items():
        write_to_disk(folder / name, [content])
    return {name: _checksum(content) for name, content in files.items()}


def load_job(folder: Path, expected: Record | None = None) -> FinishedJob:
    """Refuses a job that is damaged, is in another's folder, or is not of `expected`."""
    with _reading(folder / JOB_FILE):
        version, content = decode(folder / JOB_FILE)
        if version == 1:
            format1.upgrade_job(content)
        seal = content.pop("seal", None)
        job = typed(FinishedJob, content)
        _check(job, seal if version > 1 else job.seal)
    foreign = expected is not None and not job.experiment.keys & expected.keys
    if foreign or job_folder(folder.parent, job.fold, job.seed) != folder:
        raise BenchError(
            f"{folder} holds another job: {job.title} of {job.experiment.title} on "
            f"{job.experiment.place}, with the key {job.experiment.key[:12]}. Move it away."
        )
    return job


def load_state(folder: Path, checksums: dict[str, str]) -> State:
    with _reading(folder / ARRAYS_FILE):
        arrays = safetensors.numpy.load(_verified(folder / ARRAYS_FILE, checksums))
    with _reading(folder / VALUES_FILE):
        _verified(folder / VALUES_FILE, checksums)
        return State(arrays, decode(folder / VALUES_FILE)[1]["values"])


def load_training(folder: Path, checksums: dict[str, str]) -> Training:
    with _reading(folder / VALUES_FILE):
        _verified(folder / VALUES_FILE, checksums)
        return typed(Training, decode(folder / VALUES_FILE)[1]["training"])


def _check(job: FinishedJob, seal: object) -> None:
    columns: list[Sized] = [
        job.sites,
        job.labels,
        job.scores,
        job.motion,
        job.families or job.subjects,
        job.matches or job.subjects,
    ]
    if any(len(column) != len({*job.subjects}) for column in [job.subjects, *columns]):
        raise ValueError("it does not have one score, site and label for each subject")
    if not job.scores or not all(0 <= score <= 1 for score in job.scores):
        raise ValueError("its scores are not probabilities")
    if not {*job.labels} <= {0, 1} or not 0 <= job.fold < job.experiment.folds:
        raise ValueError("its labels or its fold are invalid")
    if seal != job.seal:
        raise ValueError("its model, fold, seed or people are not those that were saved")


def _verified(path: Path, checksums: dict[str, str]) -> bytes:
    content = path.read_bytes()
    if path.name in checksums and checksums[path.name] != _checksum(content):
        raise ValueError("it is not the file that this job saved")
    return content


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        raise BenchError(
            f"{path} is damaged ({error}). Copy its folder again, or delete that to rerun the job."
        ) from error
