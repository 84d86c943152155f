"""Doing a job at most once, however many processes want it, and resuming it if it was cut short."""

import contextlib
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .context import JobContext
from .experiment import Experiment
from .store import job_folder, save_job, writing

Standing = Literal["done", "running", "failed", "left"]


@dataclass(frozen=True, eq=False)
class Task:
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

    @property
    def standing(self) -> Standing:
        if self.place.exists():
            return "done"
        with contextlib.suppress(OSError), _locked(self.scratch / "lock", "r", wait=False) as free:
            if not free:
                return "running"
        return "failed" if self.failure.exists() else "left"

    def do(self, device: str, report: Callable[[float, str], None], wait: bool = True) -> bool:
        """Whether it is now done. It is not if another process has it, and `wait` is off."""
        try:
            with contextlib.ExitStack() as held:
                with writing(self.folder):
                    self.scratch.mkdir(parents=True, exist_ok=True)
                    if not held.enter_context(_locked(self.scratch / "lock", "a", wait)):
                        return False
                if not self.place.exists():
                    self.failure.unlink(missing_ok=True)
                    recipe = self.experiment.model.recipe
                    context = JobContext(self.seed, self.fold, device, recipe, report, self.scratch)
                    save_job(self.place, *self.experiment.run_job(context))
        except Exception:
            if not self.place.exists():  # or else another process finished, and swept up under us
                with contextlib.suppress(OSError):
                    if [*self.scratch.iterdir()] == [self.scratch / "lock"]:  # nothing to resume
                        shutil.rmtree(self.scratch)
                raise
        # With the scratch folder go the drafts of any writer that was killed.
        for leftover in self.folder.glob(f".{self.place.name}.*"):
            shutil.rmtree(leftover, ignore_errors=True)
        return True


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
