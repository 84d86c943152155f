"""Reading all the jobs in an experiment's folder."""

import csv
import re
from collections import Counter
from pathlib import Path

from ...registry import BenchError
from ...registry.io.files import read_text, reading
from .record import Record
from .store import FinishedJob, load_job

JOB_NAME = re.compile(r"fold(0|[1-9][0-9]*)-seed(0|[1-9][0-9]*)")


def jobs_in(folder: Path) -> tuple[Record, list[FinishedJob]]:
    """Their experiment, and the jobs by seed, then fold."""
    # A job is only ever under its own name, so "fold0-seed0 copy" is not one.
    jobs = {p: load_job(p) for p in sorted(folder.glob("fold*")) if JOB_NAME.fullmatch(p.name)}
    if not jobs:
        raise BenchError(f"{folder} holds no finished job. Give the folder of a predictions file.")
    return _common_record(jobs), sorted(jobs.values(), key=lambda job: (job.seed, job.fold))


def jobs_of_predictions(file: Path) -> tuple[Record, list[FinishedJob]]:
    """Of the jobs beside a predictions file, those whose scores it holds."""
    with reading(file, csv.Error):
        rows = list(csv.DictReader(read_text(file).splitlines(keepends=True)))
    if rows and {"fold", "seed", "score"} <= rows[0].keys():
        record, stored = jobs_in(file.parent)
        wanted = {(row["fold"], row["seed"]) for row in rows}
        jobs = [job for job in stored if (str(job.fold), str(job.seed)) in wanted]
        if [row["score"] for row in rows] == [str(s) for job in jobs for s in job.scores]:
            return record, jobs
    raise BenchError(
        f"{file} is not the predictions file of the result in its folder. Give a result's "
        "folder. Scores that `bench predict` wrote cannot be used as a result."
    )


def _common_record(jobs: dict[Path, FinishedJob]) -> Record:
    """That of most jobs, in its newest format. A job of any other experiment is refused."""
    votes = Counter(key for job in jobs.values() for key in job.experiment.keys)
    records = [job.experiment for job in jobs.values()]
    record = max(records, key=lambda one: (max(votes[key] for key in one.keys), bool(one.test)))
    first_of_fold: dict[int, FinishedJob] = {}
    for place, job in jobs.items():
        if not job.experiment.keys & record.keys:
            load_job(place, record)  # which says what it holds instead
        first = first_of_fold.setdefault(job.fold, job)
        if (first.subjects, first.sites, first.labels) != (job.subjects, job.sites, job.labels):
            raise BenchError(f"{place} tests other people than {first.title} beside it.")
    return record
