"""What a command says on stderr while it works."""

import contextlib
import functools
import time
from collections.abc import Callable
from typing import Any

from rich import progress
from rich.console import Console

from .notebook import Bar, in_notebook


def messages(quiet: bool) -> Console:
    """A console on which users' text stays text and a path is never broken.

    It writes to stderr, except in a notebook, which would show that as an error.
    """
    plain = (
        {"stderr": False, "force_jupyter": False, "force_terminal": False}
        if in_notebook()
        else {"stderr": True}
    )
    options: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False, **plain}
    return Console(quiet=quiet, soft_wrap=True, **options)


class Progress(contextlib.ExitStack):
    """One bar over all the jobs, with the time left. A log file gets a line for each job."""

    def __init__(self, jobs: int, quiet: bool) -> None:
        super().__init__()
        self.console = messages(quiet)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=self.console,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=120,
            disable=quiet or not jobs or not self.console.is_terminal,
        )
        self._task, self._jobs, self._done = self._bar.add_task("", total=jobs), jobs, 0
        self._in_place = in_notebook() and jobs > 0 and not quiet
        self._line: Bar | None = None
        self._started: dict[object, float] = {}
        self._shares: dict[object, float] = {}

    def __enter__(self) -> "Progress":
        if not self._bar.disable:
            self.enter_context(self._bar)
        return self

    def start(self, job: object) -> Callable[[float, str], None]:
        """Returns what the job reports to."""
        self._started[job] = time.perf_counter()
        self.report(job, 0, "fitting")
        return functools.partial(self.report, job)

    def report(self, job: object, share: float, note: str) -> None:
        self._shares[job] = share
        completed = self._done + sum(self._shares.values())
        self._bar.update(self._task, completed=completed, description=f"{job}: {note}")
        if self._in_place:
            self._line = self._line or Bar(self._jobs)
            self._line.update(completed, f"{job}: {note}")

    def finish(self, job: object, outcome: str = "saved") -> None:
        self.report(job, 1, "done")
        del self._shares[job]
        self._done += 1
        started = self._started.pop(job, None)
        after = "" if started is None else f" after {time.perf_counter() - started:.1f} s"
        line = f"[{self._done}/{self._jobs}] {job}: {outcome}{after}"
        if self._line and outcome != "FAILED":
            self._line.update(self._done, line, at_once=self._done == self._jobs)
        else:
            self.console.print(line)
