"""`sweep`, `status` and `dry_run`."""

import contextlib
import functools
import itertools
import sys
from collections import Counter
from collections.abc import Generator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, get_args

from ...registry import BenchError
from ...registry.io.writing import StorageError, check_writable
from ...registry.naming.discovery import defined_in_this_process, entries
from ..data.introduction import introduce
from ..output.progress import Progress
from ..runs.experiment import Experiment
from ..runs.jobs import Job, JobState
from ..runs.permutations import settle
from ..runs.result import Result
from ..runs.store import job_folder
from .attempt import Outcome
from .estimate import job_seconds
from .local import run_here, run_in_workers, share
from .plan import Plan, plan_sweep
from .slurm import Slurm, run_on_slurm


@dataclass(frozen=True)
class ExperimentStatus:
    """The jobs of one experiment."""

    experiment: Experiment
    jobs: list[Job] = field(repr=False)
    counts: Counter[JobState]
    seconds_left: float | None = None  # only in a dry run
    least_seconds_left: float | None = None  # if each network stops as early as it can


@dataclass(frozen=True, repr=False)
class Status:
    plan: Plan
    lines: list[ExperimentStatus]
    failures: dict[Job, str]  # why each failed

    @property
    def counts(self) -> Counter[JobState]:
        return sum((line.counts for line in self.lines), Counter())

    def __repr__(self) -> str:
        return f"<Status of {self.plan.suite.name}: {dict(self.counts)}>"

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""

        def counted(counts: Counter[JobState]) -> dict[str, int]:
            return {"jobs": counts.total(), **{name: counts[name] for name in get_args(JobState)}}

        shown = ("model", "changes", "inputs", "data", "split")
        experiments = [
            {key: value for key, value in asdict(line.experiment.record).items() if key in shown}
            | counted(line.counts)
            | {"folder": str(line.jobs[0].folder), "seconds_left": line.seconds_left}
            | {"least_seconds_left": line.least_seconds_left}
            for line in self.lines
        ]
        return {
            "suite": self.plan.suite.name,
            **counted(self.counts),
            "experiments": experiments,
            "failures": {str(job.failure): why for job, why in self.failures.items()},
        }

    @functools.cached_property
    def results(self) -> list[Result]:
        """Those that are whole: each model's, and then each grid's choice."""
        wanted = [
            (f, e.record, e.data, seeds) for f, (e, seeds) in self.plan.seeds.items() if e.is_result
        ]
        wanted += [
            (f, c.record, c.members[0].data, {*c.grid.seeds}) for f, c in self.plan.choices.items()
        ]
        found = []
        for folder, record, data, seeds in wanted:
            pairs = itertools.product(range(record.folds), seeds)
            if all(job_folder(folder, *pair).exists() for pair in pairs):
                found.append(Result.of(record, folder, data, sorted(seeds), range(record.folds)))
        return found


def sweep(
    suite: str | Path,
    *,
    jobs: int = 1,
    slurm: Slurm | None = None,
    device: str = "auto",
    quiet: bool = False,
    **options: Any,
) -> Status:
    """Do the jobs that are not yet stored. The other options are those of `plan_sweep`.

    A failed job raises nothing: it is in the `failures` of what is returned. `jobs=0` starts no
    worker, and works in this process.
    """
    if jobs < 0:
        raise BenchError(f"--jobs is a number of workers. Got {jobs}.")
    plan = plan_sweep(suite, **options)
    left = [job for job in plan.jobs if not job.finished()]
    _check_models(left, None if slurm else device)
    failures = {}
    with Progress(len(left), quiet) as progress:
        for cohort in plan.cohorts:
            introduce(cohort, progress.console)
        for reason in plan.skipped:
            progress.console.print(f"Left out: {reason}")
        if left:
            check_writable(plan.out)
            with contextlib.closing(_outcomes(plan, left, jobs, slurm, device, progress)) as some:
                for job, outcome in some:
                    if outcome.status == "cannot write":
                        raise StorageError(f"{outcome.message} Finished jobs are safe.")
                    if outcome.status == "failed":
                        failures[job] = outcome.message
                    progress.finish(job, "FAILED" if job in failures else "saved")
    for choice in plan.choices.values():
        choice.settle()
    finished = _status(plan, failures)
    for result in finished.results:
        if result.experiment.grid or not result.predictions_file.exists():
            result.write_files()
        if nulls := plan.nulls.get(result.folder):
            settle(result, nulls, plan.out)
    return finished


def status(suite: str | Path, **options: Any) -> Status:
    """What is done, running, failed and left. The options are those of `plan_sweep`."""
    return _status(plan_sweep(suite, **options), {})


def dry_run(suite: str | Path, *, device: str = "auto", **options: Any) -> Status:
    """The same, with the time that is left on this machine. Nothing is written."""
    found = status(suite, **options)
    _check_models([job for line in found.lines for job in line.jobs], device)
    lines = []
    for line in found.lines:
        left = len(line.jobs) - line.counts["done"]
        least, most = (left * s for s in job_seconds(line.jobs, device)) if left else (0.0, 0.0)
        lines.append(ExperimentStatus(line.experiment, line.jobs, line.counts, most, least))
    return Status(found.plan, lines, found.failures)


def _check_models(jobs: list[Job], device: str | None) -> None:
    """With no device, the jobs will run elsewhere."""
    for model in {job.folder: job.experiment.model for job in jobs}.values():
        if device is not None:
            model.check(device)
        elif model.is_network:
            model.module()


def _outcomes(
    plan: Plan, jobs: list[Job], workers: int, slurm: Slurm | None, device: str, progress: Progress
) -> Generator[tuple[Job, Outcome], None, None]:
    specs = {job.folder: job.experiment.model.spec for job in jobs}.values()
    used = [part.entry for spec in specs for part in (spec.base, *spec.parts)]
    local = [
        entry.name for entry in (*used, *entries(["kernels"])) if defined_in_this_process(entry)
    ]
    if slurm and local:
        raise BenchError(f"SLURM cannot reach {local[0]}. Put it in a file, and give --plugin.")
    if slurm:
        yield from run_on_slurm(plan, jobs, device, slurm, progress)
    elif local or not workers or sys.platform == "win32":
        yield from run_here(jobs, device, progress)
    else:
        shares = share(jobs, workers, device)
        if len(shares) < min(workers, len(jobs)):
            progress.console.print(f"There are cores or GPUs for only {len(shares)} workers.")
        yield from run_in_workers(jobs, shares, progress)


def _status(plan: Plan, failures: dict[Job, str]) -> Status:
    by_folder: dict[Path, list[Job]] = {folder: [] for folder in plan.seeds}
    for job in plan.jobs:
        by_folder[job.folder].append(job)
    lines, reasons = [], {}
    for jobs in by_folder.values():
        counts = Counter[JobState]()
        for job in jobs:
            state = job.state
            if state == "failed":
                reasons[job] = failures.get(job) or job.why_failed
            elif state != "done" and job in failures:  # and its traceback could not be kept
                state, reasons[job] = "failed", failures[job]
            counts[state] += 1
        lines.append(ExperimentStatus(jobs[0].experiment, jobs, counts))
    return Status(plan, lines, reasons)
