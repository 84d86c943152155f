"""One try at a job, wherever it runs. A failure is recorded, and not raised."""

import contextlib
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ...registry import BenchError, Cohort, Fold, Recipe, resolve
from ..runs.experiment import Experiment
from ..runs.jobs import Task
from ..runs.model import Model
from ..runs.store import StorageError, save_file


@dataclass(frozen=True)
class Outcome:
    status: Literal["done", "busy", "failed", "cannot write"]
    message: str = ""


def attempt(task: Task, device: str, report: Callable[[float, str], None], wait: bool) -> Outcome:
    try:
        return Outcome("done" if task.do(device, report, wait) else "busy")
    except StorageError as error:
        return Outcome("cannot write", str(error))
    except Exception as error:
        message = str(error) if isinstance(error, BenchError) else repr(error)
        return failed(task, f"{traceback.format_exc()}\n{message}")


def failed(task: Task, account: str) -> Outcome:
    """The last line of `account` says why."""
    with contextlib.suppress(StorageError):
        save_file(task.failure, f"{task}\n\n{account}\n".encode(errors="backslashreplace"))
    return Outcome("failed", account.splitlines()[-1])


@dataclass(frozen=True)
class Order:
    """An experiment as another process is told of it: no cohort, and no plugin's code."""

    model: str
    recipe: Recipe | None
    fields: dict[str, Any]
    folds: list[Fold]
    folder: Path
    key: str

    @classmethod
    def of(cls, task: Task) -> "Order":
        e = task.experiment
        names = ("inputs", "split", "source", "auxiliary")
        fields = {name: getattr(e, name) for name in names}
        folder = task.folder.absolute()
        return cls(e.model.spec.name, e.model.recipe, fields, e.folds, folder, e.record["key"])

    def experiment(self, cohort: Cohort) -> Experiment:
        model = Model(resolve(self.model), self.recipe)
        experiment = Experiment(model, cohort=cohort, folds=self.folds, **self.fields)
        if experiment.record["key"] != self.key:
            raise BenchError(
                f"The code of {self.model}, or the cohort, has changed since the sweep began."
            )
        return experiment
