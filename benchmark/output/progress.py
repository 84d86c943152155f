"""What a command says on stderr while it works."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator, Sequence

from rich import progress
from rich.console import Console

from ...registry import Cohort, Run
from ..data.twins import find_twins
from ..runs.labels import counted

SHOWN_IDS = 5


def messages(quiet: bool) -> Console:
    """A console on stderr, on which users' text stays text and a path is never broken."""
    return Console(
        stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True
    )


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
            disable=quiet or not jobs or not (self.console.is_terminal or self.console.is_jupyter),
        )
        self._task, self._jobs, self._done = self._bar.add_task("", total=jobs), jobs, 0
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

    def finish(self, job: object, outcome: str = "saved") -> None:
        self.report(job, 1, "done")
        del self._shares[job]
        self._done += 1
        started = self._started.pop(job, None)
        after = "" if started is None else f" after {time.perf_counter() - started:.1f} s"
        self.console.print(f"[{self._done}/{self._jobs}] {job}: {outcome}{after}")


def introduce(cohort: Cohort, console: Console) -> None:
    for line in introduction(cohort):
        console.print(line)


def introduction(cohort: Cohort) -> Iterator[str]:
    """The short audit: who is in the cohort, who is not, and what was mended."""
    runs = [run for subject in cohort.subjects for run in subject.runs]
    frames = sorted({len(run.series) for run in runs})
    yield (
        f"{cohort.title}: {len(cohort)} subjects, {cohort.positives} cases, "
        f"{counted(len(cohort.sites), 'site')}, {len(cohort.rois)} ROIs, "
        f"{len(runs)} runs of {' to '.join(map(str, sorted({frames[0], frames[-1]})))} frames"
    )
    yield from (f"  {note}" for note in cohort.notes)
    yield from (f"  Left out, {reason}: {_some(ids)}" for reason, ids in cohort.left_out.items())
    faults: dict[str, Callable[[Run], object]] = {
        "a flat or absent ROI, kept as zeros": lambda run: run.flat_rois,
        "over half of the ROIs flat or absent": lambda run: 2 * run.flat_rois > len(cohort.rois),
        "missing values, set to the ROI's mean": lambda run: run.missing,
    }
    for what, has in faults.items():
        if ids := [subject.id for subject in cohort.subjects if any(map(has, subject.runs))]:
            yield f"  With {what}: {_some(ids)}"
    if twins := [
        " = ".join(cohort.subjects[r].id for r in rows[:4]) for rows in find_twins(cohort)
    ]:
        yield f"  The same scan under two ids: {_some(twins)}"


def _some(ids: Sequence[str]) -> str:
    more = ", ..." if len(ids) > SHOWN_IDS else ""
    return f"{len(ids)} ({', '.join(ids[:SHOWN_IDS])}{more})"
