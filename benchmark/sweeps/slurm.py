"""Running a sweep's jobs as a SLURM array, through submitit."""

import functools
import itertools
import os
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...registry import BenchError, load_plugin_files
from ...registry.naming.discovery import plugin_files
from ..data.loading import load
from ..output.progress import Progress
from ..output.words import slug
from ..runs.jobs import Job
from ..training.allocator import allow_tuning
from .attempt import Outcome, WorkerRequest, attempt, failed
from .plan import Plan

MAX_ARRAY = 1000  # SLURM's default limit
DEFAULT_MEMORY, MEMORY_OPTIONS = "8G", ("mem", "mem-per-cpu", "mem-per-gpu")
MAX_TIMEOUTS = 100  # of one array task, before it is given up
POLL_SECONDS, QUEUE_POLLS = 2, 15  # between looks at the files, and those between asking SLURM


@dataclass(frozen=True)
class Slurm:
    """What each task of the array asks for."""

    partition: str | None = None
    time: int | str = 60  # minutes, or as sbatch writes it: "2:00:00"
    memory: int | str | None = None  # a bare number is gigabytes
    gpus: int = 0
    cpus: int = 4
    options: Mapping[str, str] = field(default_factory=dict)  # more for sbatch, such as account

    def __post_init__(self) -> None:
        if self.gpus > 1:
            raise BenchError(
                f"--gpus {self.gpus} would leave GPUs idle, since a job trains on one. "
                "Give --gpus 1: each task of the array gets its own."
            )
        if self.memory is not None and self._memory_options:
            raise BenchError(f"sbatch takes --memory or {self._memory_options[0]}, and not both.")

    @property
    def _memory_options(self) -> list[str]:
        return [key for key in self.options if key.replace("_", "-") in MEMORY_OPTIONS]

    @property
    def memory_per_node(self) -> str | None:
        memory = str(self.memory or DEFAULT_MEMORY)
        if self._memory_options:
            return None
        return f"{memory}G" if memory.isdigit() else memory

    @property
    def minutes(self) -> int:
        """submitit tells a time-out from a pre-emption by this number."""
        text = str(self.time)
        if clock := re.fullmatch(r"(?:([0-9]{1,3})-)?([0-9]{1,4}):([0-5][0-9]):([0-5][0-9])", text):
            days, hours, minutes, seconds = (int(part or 0) for part in clock.groups())
            text = str((days * 24 + hours) * 60 + minutes + (seconds > 0))
        if not re.fullmatch(r"0*[1-9][0-9]{0,6}", text):
            raise BenchError(f"--time is minutes, or [D-]H:MM:SS. Got {self.time!r}.")
        return int(text)


@dataclass(frozen=True)
class Bundle:
    """One task of the array. Run again after a requeue, it goes on from its checkpoints."""

    jobs: list[tuple[WorkerRequest, int, int]]
    plugins: list[str]
    device: str

    def __call__(self) -> None:
        load_plugin_files(self.plugins)
        allow_tuning()
        cohort, experiment = functools.lru_cache(1)(load), None
        for request, fold, seed in self.jobs:
            experiment = request.experiment(cohort(request.request), experiment)
            job = Job(experiment, request.folder, fold, seed)
            job.experiment.model.check(self.device)
            outcome = attempt(job, self.device, lambda share, note: None, wait=True)
            print(f"{job}: {outcome.status}. {outcome.message}", flush=True)
            if outcome.status == "cannot write":
                raise BenchError(outcome.message)

    def checkpoint(self) -> Any:
        """submitit requeues, on pre-emption or time-out, only what has this method."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def run_on_slurm(
    plan: Plan, jobs: list[Job], device: str, slurm: Slurm, progress: Progress
) -> Iterator[tuple[Job, Outcome]]:
    groups = _groups(jobs)
    for job in jobs:
        job.failure.unlink(missing_ok=True)
    array = _submit(plan, groups, device, slurm)
    progress.console.print(
        f"Submitted array {array[0].job_id.partition('_')[0]}, with logs in "
        f"{array[0].paths.folder}. It goes on if you stop this command, and `bench status` "
        "follows it."
    )
    left = {job: element for group, element in zip(groups, array, strict=True) for job in group}
    for poll in itertools.count(1):
        if not left:
            return
        time.sleep(POLL_SECONDS)
        queued = None if poll % QUEUE_POLLS else _queued()
        ended = {
            element.job_id
            for element in dict.fromkeys(left.values())
            if element.paths.result_pickle.exists()
            or (queued is not None and element.job_id not in queued)
        }
        for job, element in list(left.items()):
            if (state := job.state) == "done":
                yield job, Outcome("done")
            elif state == "failed":
                yield job, Outcome("failed", job.why_failed)
            elif element.job_id in ended:
                why = (
                    f"SLURM job {element.job_id} ended before finishing it: see "
                    f"{element.paths.stderr}."
                )
                yield job, failed(job, why)
            else:
                continue
            del left[job]


def _queued() -> set[str] | None:
    """The user's jobs that wait or run. Not every cluster keeps accounts of those that ended."""
    command = ["squeue", "--me", "--noheader", "--array", "--all", "--format=%i"]
    try:
        return {*subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()}
    except (OSError, subprocess.CalledProcessError):
        return None


def _groups(jobs: list[Job]) -> list[list[Job]]:
    """A network's job is worth a task of its own. A quick model's jobs share one."""
    groups: dict[object, list[Job]] = {}
    for job in jobs:
        groups.setdefault(job if job.experiment.model.recipe else job.folder, []).append(job)
    found = list(groups.values())
    return [[*itertools.chain(*found[i::MAX_ARRAY])] for i in range(min(len(found), MAX_ARRAY))]


def _submit(plan: Plan, groups: list[list[Job]], device: str, slurm: Slurm) -> list[Any]:
    try:
        import submitit
    except ImportError:
        raise BenchError("--slurm needs submitit: pip install 'boldbench[slurm]'.") from None

    def bundle(group: list[Job]) -> Bundle:
        jobs = [(WorkerRequest.of(t), t.fold, t.seed) for t in group]
        # A GPU that was asked for and cannot be used is an error, and no reason to take the CPU.
        return Bundle(jobs, plugin_files(), "cuda" if slurm.gpus and device == "auto" else device)

    try:
        executor = submitit.SlurmExecutor(plan.out.absolute() / "slurm" / "%A", MAX_TIMEOUTS)
        executor.update_parameters(
            job_name=slug(plan.suite.name),
            partition=slurm.partition,
            time=slurm.minutes,
            mem=slurm.memory_per_node,
            gres=f"gpu:{slurm.gpus}" if slurm.gpus else None,
            cpus_per_task=slurm.cpus,
            array_parallelism=MAX_ARRAY,
            signal_delay_s=30,
            setup=[
                f"export OMP_NUM_THREADS={slurm.cpus} HF_HUB_OFFLINE=1",
                # From SLURM 22.05 to 23.02, srun does not inherit --cpus-per-task.
                f"export SRUN_CPUS_PER_TASK={slurm.cpus}",
            ],
            additional_parameters={"requeue": True, **slurm.options},
        )
        # Inside another job, its SLURM_ variables would pass for this array's.
        configuration = {k: v for k, v in os.environ.items() if k.startswith("SLURM_CONF")}
        with submitit.helpers.clean_env():
            os.environ.update(configuration)  # which says where the cluster is
            return executor.submit_array([bundle(group) for group in groups])
    except (RuntimeError, OSError) as error:
        raise BenchError(f"SLURM did not take the jobs: {error}") from error
