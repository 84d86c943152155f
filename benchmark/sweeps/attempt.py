"""One try at a job, wherever it runs. A failure is recorded, and not raised."""

import contextlib
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...registry import BenchError, Cohort, Fold, Input, Recipe, resolve
from ...registry.io.writing import StorageError, save_file
from ..data.request import CohortRequest
from ..runs.experiment import Experiment, SplitCohort
from ..runs.jobs import Job
from ..runs.model import Model


@dataclass(frozen=True)
class Outcome:
    status: Literal["done", "busy", "failed", "cannot write"]
    message: str = ""


def attempt(job: Job, device: str, report: Callable[[float, str], None], wait: bool) -> Outcome:
    try:
        return Outcome("done" if job.do(device, report, wait) else "busy")
    except StorageError as error:
        return Outcome("cannot write", str(error))
    except Exception as error:
        message = str(error) if isinstance(error, BenchError) else repr(error)
        return failed(job, f"{traceback.format_exc()}\n{message}")


def failed(job: Job, account: str) -> Outcome:
    """The last line of `account` says why."""
    with contextlib.suppress(StorageError):
        save_file(job.failure, f"{job}\n\n{account}\n".encode(errors="backslashreplace"))
    return Outcome("failed", account.splitlines()[-1])


@dataclass(frozen=True)
class WorkerRequest:
    """An experiment as another process is told of it: no cohort, and no plugin's code."""

    model: str
    recipe: Recipe | None
    inputs: tuple[Input, ...]
    request: CohortRequest
    split: str
    folds: list[Fold]
    auxiliary: bool
    draws: range | None
    folder: Path
    key: str

    @classmethod
    def of(cls, job: Job) -> "WorkerRequest":
        experiment, data = job.experiment, job.experiment.data
        return cls(
            model=experiment.model.spec.name,
            recipe=experiment.model.recipe,
            inputs=experiment.inputs,
            request=data.request,
            split=data.split,
            folds=data.folds,
            auxiliary=experiment.auxiliary,
            draws=experiment.draws,
            folder=job.folder.absolute(),
            key=experiment.record.key,
        )

    def experiment(self, cohort: Cohort, last: Experiment | None) -> Experiment:
        """The `last` that this process made is used again where it can be, with its hashes."""
        data = SplitCohort(self.request, cohort, self.split, self.folds)
        if last and (last.data.cohort, last.data.split, last.data.folds) == (
            cohort,
            self.split,
            self.folds,
        ):
            if last.record.key == self.key:
                return last
            data = last.data
        model = Model(resolve(self.model), self.recipe)
        experiment = Experiment(model, self.inputs, data, self.auxiliary, self.draws)
        if experiment.record.key != self.key:
            raise BenchError(
                f"The code of {self.model}, or the cohort, has changed since the sweep began."
            )
        return experiment
