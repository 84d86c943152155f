"""Doing a job at most once, however many processes want it, and resuming it if it was cut short."""

import contextlib
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...registry.io.writing import writing
from ..training.context import Report
from .context import JobContext
from .experiment import Experiment
from .fitting import fit_and_score, training_of
from .store import FinishedJob, job_folder, load_job, save_job

JobState = Literal["done", "running", "failed", "left"]


@dataclass(frozen=True, eq=False)
class Job:
    """A job that may not have been done yet."""

    experiment: Experiment
    folder: Path  # the experiment's
    fold: int
    seed: int

    def __str__(self) -> str:
        return f"{self.experiment.title}, fold {self.fold}, seed {self.seed}"

    @property
    def place(self) -> Path:
        return job_folder(self.folder, self.fold, self.seed)

    @property
    def scratch(self) -> Path:
        """Holds its lock and its checkpoints."""
        return self.folder / f".{self.place.name}.work"

    @property
    def failure(self) -> Path:
        """Where a sweep leaves its traceback."""
        return self.folder / f"failed-{self.place.name}.txt"

    @property
    def why_failed(self) -> str:
        try:
            return self.failure.read_text("utf-8", "replace").strip().rpartition("\n")[2]
        except OSError:
            return "It is being tried again."

    def finished(self) -> FinishedJob | None:
        """What is stored of it. A folder that is damaged, or holds another job, is refused."""
        return load_job(self.place, self.experiment.record) if self.place.exists() else None

    @property
    def state(self) -> JobState:
        if self.finished():
            return "done"
        with contextlib.suppress(OSError), _locked(self.scratch / "lock", "r", wait=False) as free:
            if not free:
                return "running"
        return "failed" if self.failure.exists() else "left"

    def do(self, device: str, report: Report, wait: bool = True, force: bool = False) -> bool:
        """Whether it is now done. It is not if another process has it, and `wait` is off.

        With `force` it is fitted from the start, and what was stored stands until that is done.
        """
        try:
            with contextlib.ExitStack() as held:
                with writing(self.folder):
                    self.scratch.mkdir(parents=True, exist_ok=True)
                    if not held.enter_context(_locked(self.scratch / "lock", "a", wait)):
                        return False
                if force or not self.place.exists():
                    self.failure.unlink(missing_ok=True)
                    self._fit(device, report, force)
        except Exception:
            # If the job is there, another process finished it, and swept up under us.
            if force or not self.place.exists():
                with contextlib.suppress(OSError):
                    if [*self.scratch.iterdir()] == [self.scratch / "lock"]:  # nothing to resume
                        shutil.rmtree(self.scratch)
                raise
        # With the scratch folder go the drafts of any writer that was killed.
        for leftover in self.folder.glob(f".{self.place.name}.*"):
            shutil.rmtree(leftover, ignore_errors=True)
        return True

    def _fit(self, device: str, report: Report, force: bool) -> None:
        for checkpoint in self.scratch.glob("*.safetensors") if force else ():
            checkpoint.unlink()
        recipe = self.experiment.model.recipe
        context = JobContext(self.seed, self.fold, device, report, self.scratch, recipe=recipe)
        job, state = fit_and_score(self.experiment, context)
        training = (
            None
            if self.experiment.draws
            else training_of(self.experiment.data, self.fold, "images" in self.experiment.inputs)
        )
        save_job(self.place, job, state, training, force)
        for pattern in ("predictions-*.csv", "curves-*.png", "null-*") if force else ():
            for outdated in self.folder.glob(pattern):
                outdated.unlink(missing_ok=True)


@contextlib.contextmanager
def _locked(path: Path, mode: str, wait: bool) -> Iterator[bool]:
    """The system frees the lock when its process dies. Without locks, work is only done twice."""
    with path.open(mode) as file:
        free = True
        if sys.platform != "win32":
            import fcntl

            kind = fcntl.LOCK_SH if mode == "r" else fcntl.LOCK_EX
            try:
                fcntl.flock(file, kind if wait else kind | fcntl.LOCK_NB)
            except OSError as error:
                free = not isinstance(error, BlockingIOError)
        yield free
