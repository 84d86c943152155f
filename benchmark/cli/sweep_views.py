"""A sweep as the terminal shows it."""

import itertools
from collections.abc import Iterator
from typing import get_args

from rich.console import RenderableType

from ...registry import resolve
from ..output.words import counted, duration, figure, figures, p_value
from ..runs.jobs import JobState
from ..runs.result import Result
from ..sweeps.suite import FIGURES, Reported
from ..sweeps.sweeper import ExperimentStatus, Status
from .display import new_table

STATES: tuple[JobState, ...] = get_args(JobState)
SHOWN_FAILURES = 10


def status_view(status: Status) -> Iterator[RenderableType]:
    timed, suite = status.lines[0].seconds_left is not None, status.plan.suite
    yield f"{suite.name}, version {suite.version}. {suite.about}".strip()
    yield from (f"Left out: {reason}" for reason in status.plan.skipped)
    lines = sorted(status.lines, key=lambda line: line.experiment.record.place)
    for place, group in itertools.groupby(lines, lambda line: line.experiment.record.place):
        table = new_table(
            "model", "jobs", *STATES, *(["time left"] if timed else []), numbers_from=1
        )
        for line in group:
            counts = [len(line.jobs), *(line.counts[state] for state in STATES)]
            cost = [_time_left([line])] if timed else []
            table.add_row(line.experiment.title, *(str(count or "") for count in counts), *cost)
        yield from ("", place, table)
    yield tally(status)
    if timed:
        yield f"About {_time_left(status.lines)} on this machine."
    yield from failure_view(status)


def _time_left(lines: list[ExperimentStatus]) -> str:
    """A range, where training may stop early."""
    least = duration(sum(line.least_seconds_left or 0 for line in lines))
    most = duration(sum(line.seconds_left or 0 for line in lines))
    return most if least == most else f"{least} to {most}"


def sweep_view(status: Status) -> Iterator[RenderableType]:
    results = sorted(status.results, key=lambda result: result.experiment.place)
    for place, group in itertools.groupby(results, lambda result: result.experiment.place):
        table = new_table(
            "model", "seeds", "accuracy", "AUC", "AUC in site", "matched", numbers_from=1
        )
        tests = []
        for result in group:
            found = result.metrics
            cells = figures([found.accuracy, found.auc, found.auc_within_site, found.auc_matched])
            table.add_row(result.experiment.title, str(len(result.seeds)), *cells)
            if null := result.null:
                against = f"against {len(null.draws)} permutations"
                tests.append(f"{result.experiment.title}, {against}: {p_value(null.p)}.")
        yield from ("", place, table, *tests)
    reported = [one for section in status.plan.suite.sections for one in section.reported]
    for protocol, some in itertools.groupby(reported, lambda one: one.protocol):
        yield from _beside(protocol, list(some), results)
    yield tally(status)
    yield from failure_view(status)


def failure_view(status: Status) -> Iterator[str]:
    for job, why in itertools.islice(status.failures.items(), SHOWN_FAILURES):
        yield f"Failed: {job}: {why}" + (f"\n  {job.failure}" if job.failure.exists() else "")
    if (more := len(status.failures) - SHOWN_FAILURES) > 0:
        yield f"{more} more failed."


def tally(status: Status) -> str:
    counts = status.counts
    return (
        f"{counted(counts.total(), 'job')}: " + ", ".join(f"{counts[s]} {s}" for s in STATES) + "."
    )


def _beside(protocol: str, some: list[Reported], results: list[Result]) -> Iterator[RenderableType]:
    """Each of a paper's figures, and under it ours for the same model."""
    sites = list(dict.fromkeys(site for one in some for site in one.sites))
    columns = [name for name in FIGURES if any(name in one.figures for one in some)]
    headings = [*sites, "mean"] if sites else columns
    table = new_table("", *headings, numbers_from=1)
    for one in some:
        theirs = [*map(one.sites.get, sites), *map(one.figures.get, columns)]
        table.add_row(one.title, *("" if v is None else figure(v) for v in theirs))
        for result in results:
            record = result.experiment
            same = one.model and record.model == resolve(one.model).name
            if not same or one.atlas not in (None, record.data.atlas or one.atlas):
                continue
            ours = [getattr(result.metrics, name) for name in columns]
            if sites:
                found = {site: metrics.accuracy or 0 for site, metrics in result.by("site").items()}
                ours = [*map(found.get, sites), sum(found.values()) / len(found)]
            whose = f"  ours: {record.place}" + (
                ", phenotypes" if "phenotypes" in record.inputs else ""
            )
            table.add_row(whose, *figures(ours), style="dim")
    yield from (f"Reported by the authors. {protocol}", table)
