"""A process that does the jobs it is sent, and ends when its sweep does."""

import functools
import os
import queue
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

from ...registry import BenchError, load_plugin_files
from ..runs.jobs import Job
from ..training.allocator import allow_tuning
from .attempt import Outcome, attempt
from .snapshot import read_snapshot

REPORT_SECONDS = 0.5


def serve(connection: Connection) -> None:
    allow_tuning()
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(connection, messages), daemon=True).start()
    plugins, device = messages.get()
    load_plugin_files(plugins)
    # One cohort at a time, so that the last one's connectivity is freed.
    cohort, reported = functools.lru_cache(1)(read_snapshot), 0.0

    def report(share: float, note: str) -> None:
        nonlocal reported
        if time.monotonic() - reported > REPORT_SECONDS:
            reported = time.monotonic()
            connection.send((share, note))

    experiment = None
    while True:
        request, snapshot, fold, seed = messages.get()
        try:
            experiment = request.experiment(cohort(snapshot), experiment)
            job = Job(experiment, request.folder, fold, seed)
        except BenchError as error:
            connection.send(Outcome("failed", str(error)))
        else:
            connection.send(attempt(job, device, report, wait=False))


def _listen(connection: Connection, messages: "queue.SimpleQueue[Any]") -> None:
    try:
        while True:
            messages.put(connection.recv())
    finally:
        os._exit(0)  # even in the middle of a job, whose files are whole or absent
