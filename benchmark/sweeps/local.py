"""Running a sweep's jobs on this machine."""

import contextlib
import os
import signal
import subprocess
import sys
from collections import Counter, deque
from collections.abc import Iterator
from multiprocessing.connection import Pipe, wait

from ...registry import Cohort
from ...registry.naming.discovery import plugin_files
from ...registry.threads import cores
from ..output.progress import Progress
from ..runs.jobs import Job
from .attempt import Outcome, WorkerRequest, attempt, failed
from .snapshot import write_snapshot

POLL_SECONDS = 0.5  # between looks at jobs that another sweep holds
LIVES = 2  # a job whose worker is killed gets one more
THREAD_POOLS = ("OMP", "MKL", "OPENBLAS", "NUMBA")
START = (
    "import sys; from multiprocessing.connection import Connection; sys.path[:] = sys.argv[2:]; "
    f"from {__package__}.worker import serve; serve(Connection(int(sys.argv[1])))"
)


def run_here(jobs: list[Job], device: str, progress: Progress) -> Iterator[tuple[Job, Outcome]]:
    """One after another, in this process."""
    for job in jobs:
        yield job, attempt(job, device, progress.start(job), wait=True)


def share(jobs: list[Job], workers: int, device: str) -> list[tuple[str, int]]:
    """Each worker's device and threads. There is at most one worker a GPU, or else one a core."""
    devices = [device]
    if device in ("auto", "cuda") and any(job.experiment.model.recipe for job in jobs):
        from ..training.devices import usable_gpus

        devices = usable_gpus()[0] or devices
    most = min(len(devices), cores()) if devices[0].startswith(("cuda", "mps")) else cores()
    count = min(workers, most, len(jobs))
    return [(devices[i % len(devices)], (cores() + i) // count) for i in range(count)]


class Worker:
    def __init__(self, device: str, threads: int, snapshots: dict[Cohort, int]) -> None:
        self.share, self.snapshots = (device, threads), snapshots
        self.connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", START, str(theirs.fileno()), *sys.path],
                pass_fds=[theirs.fileno(), *snapshots.values()],
                env=os.environ | {f"{pool}_NUM_THREADS": str(threads) for pool in THREAD_POOLS},
                stdin=subprocess.DEVNULL,
                stdout=2,  # a plugin's prints are messages
                process_group=0,  # Ctrl-C is for the sweep, which then ends its workers
            )
        self._send((plugin_files(), device))

    def give(self, job: Job) -> None:
        self._send(
            (WorkerRequest.of(job), self.snapshots[job.experiment.data.cohort], job.fold, job.seed)
        )

    def hear(self) -> Outcome | tuple[float, str] | None:
        """A job's outcome, or how far it has come, or None if the worker has died."""
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            return None

    def end(self) -> str:
        """How it ended."""
        self.connection.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        self.process.kill()
        if (code := self.process.wait()) >= 0:
            return f"exited with status {code}"
        hint = ", which often means that it ran out of memory" if -code == signal.SIGKILL else ""
        return f"was killed by signal {-code}{hint}"

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # its death is noticed when it is next listened to
            self.connection.send(message)


def run_in_workers(
    jobs: list[Job], shares: list[tuple[str, int]], progress: Progress
) -> Iterator[tuple[Job, Outcome]]:
    with contextlib.ExitStack() as stack:
        cohorts = dict.fromkeys(job.experiment.data.cohort for job in jobs)
        snapshots = {c: stack.enter_context(write_snapshot(c)).fileno() for c in cohorts}

        def start_worker(device: str, threads: int) -> Worker:
            worker = Worker(device, threads, snapshots)
            stack.callback(worker.end)
            return worker

        idle, waiting, deaths = [start_worker(*one) for one in shares], deque(jobs), Counter[Job]()
        busy: dict[object, tuple[Worker, Job]] = {}
        elsewhere: list[Job] = []
        while waiting or busy or elsewhere:
            while idle and waiting:
                worker, job = idle.pop(), waiting.popleft()
                progress.start(job)
                worker.give(job)
                busy[worker.connection] = worker, job
            ready = wait([worker.connection for worker, _ in busy.values()], POLL_SECONDS)
            for connection in ready:
                worker, job = busy[connection]
                outcome = worker.hear()
                if isinstance(outcome, tuple):
                    progress.report(job, *outcome)
                    continue
                del busy[connection]
                if outcome is None:
                    how, worker = worker.end(), start_worker(*worker.share)
                    deaths[job] += 1
                    if deaths[job] < LIVES:
                        waiting.appendleft(job)
                    else:
                        yield job, failed(job, f"Its worker {how}.")
                elif outcome.status == "busy":
                    elsewhere.append(job)
                else:
                    yield job, outcome
                idle.append(worker)
            if idle and not waiting:
                waiting += (freed := [job for job in elsewhere if job.state != "running"])
                elsewhere = [job for job in elsewhere if job not in freed]
