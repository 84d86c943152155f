"""A suite, with its cohorts loaded and its grids spelled out: every job that it stands for."""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Unpack

from ...registry import BenchError, Cohort, load_plugin_files, resolve, suggest
from ...registry.naming.parts import resolve_part
from ...registry.paths import user_path
from ..data.loading import load, reads_files
from ..data.request import CohortOptions, CohortRequest
from ..runs.experiment import Experiment, SplitCohort
from ..runs.jobs import Job
from ..runs.model import MissingInput, Model
from ..runs.objects import name_of
from ..runs.permutations import null_experiments
from ..runs.runner import check_numbers
from .choice import Choice
from .grids import members
from .suite import Axes, Grid, Suite
from .suite_file import load_suite

MAX_JOBS = 1_000_000


@dataclass
class Plan:
    suite: Suite
    out: Path
    seeds: dict[Path, tuple[Experiment, set[int]]] = field(default_factory=dict)  # by folder
    choices: dict[Path, Choice] = field(default_factory=dict)
    nulls: dict[Path, list[Experiment]] = field(default_factory=dict)  # by their result's folder
    cohorts: list[Cohort] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # why some models are left out

    @functools.cached_property
    def jobs(self) -> list[Job]:
        """Seed by seed, so that a sweep cut short leaves whole seeds of every model."""
        jobs = [
            Job(experiment, folder, fold, seed)
            for folder, (experiment, seeds) in self.seeds.items()
            for seed in seeds
            for fold in range(len(experiment.data.folds))
        ]
        cohorts = {cohort: place for place, cohort in enumerate(self.cohorts)}
        return sorted(jobs, key=lambda job: (cohorts[job.experiment.data.cohort], job.seed))

    def add(self, experiment: Experiment, seeds: Iterable[int]) -> None:
        self.seeds.setdefault(experiment.folder(self.out), (experiment, set()))[1].update(seeds)


def plan_sweep(
    suite: str | Path,
    *,
    models: Iterable[object] = (),
    data: str | Path | None = None,
    split: str | None = None,
    seeds: Iterable[int] = (),
    recipe: Mapping[str, object] | None = None,
    permutations: int | None = None,
    out: str | Path = "results",
    plugins: Iterable[str | Path] = (),
    **options: Unpack[CohortOptions],
) -> Plan:
    """The arguments are those of `bench sweep`. What is given beats the suite's.

    `models` keeps only those of the suite's models, or stands for its "*".
    """
    load_plugin_files(plugins)
    plan = Plan(load_suite(suite), user_path(out))
    test_dir = options.pop("test_data_dir", None)
    asked = CohortRequest.of("" if data is None else str(data), **options)
    seeds = check_numbers(seeds, "seed", 2**32) if seeds else []
    sections = [
        section.overridden(asked, split, seeds, recipe or {}, permutations)
        for section in plan.suite.sections
    ]

    # Whatever can be refused without the data is refused first.
    names = [
        resolve(name_of(one)).name for one in ([models] if isinstance(models, str) else models)
    ]
    grids = [[*_spelled_out(plan, section, names)] for section in sections]
    offered = {model.spec.name for own in grids for _, some, _ in own for model in some}
    wanted = offered if plan.suite.any_model else _wanted(plan.suite, {*names}, offered)
    for named in {name for section in sections for name in section.splits if name}:
        resolve_part(named, "splits")
    several = len({request.word for section in sections for request in section.cohorts}) > 1

    cohort_of, count = functools.cache(load), 0
    for place, (section, whole) in enumerate(zip(sections, grids, strict=True)):
        for request, name in itertools.product(section.cohorts, section.splits):
            request = _located(request, asked.data_dir, several, test_dir)
            with _left_out_if_refused(plan, bool(section.any_model and place)):
                divided = SplitCohort.of(request, name, cohort_of(request))
                plan.cohorts += [divided.cohort] * (divided.cohort not in plan.cohorts)
                for grid, kept, axes in _narrowed(whole, wanted):
                    count += len(kept) * len(divided.folds) * len(grid.seeds) * len(grid.phenotypes)
                    if count > MAX_JOBS:
                        raise BenchError(f"The suite {plan.suite.name} has over {MAX_JOBS:,} jobs.")
                    if grid.atlas is None or divided.cohort.atlas in (None, grid.atlas):
                        _add_grid(plan, grid, kept, axes, divided)
    if not plan.seeds:
        raise BenchError(" ".join([f"No model of {plan.suite.name} applies.", *plan.skipped]))
    return plan


def _spelled_out(
    plan: Plan, section: Suite, names: list[str]
) -> Iterator[tuple[Grid, list[Model], Axes]]:
    for grid in section.grids:
        if section.any_model and "*" in grid.model:
            for name in names or [section.any_model]:
                with _left_out_if_refused(plan, grid.model != "*"):
                    own = replace(grid, model=grid.model.replace("*", name))
                    yield _without_idle_seeds(own), *members(own)
        else:
            yield _without_idle_seeds(grid) if section.any_model else grid, *members(grid)


def _without_idle_seeds(grid: Grid) -> Grid:
    """A suite for any model cannot know whether it needs more than one."""
    deterministic = resolve(grid.model).base.traits.deterministic
    return replace(grid, seeds=grid.seeds[:1]) if deterministic else grid


@contextlib.contextmanager
def _left_out_if_refused(plan: Plan, optional: bool) -> Iterator[None]:
    try:
        yield
    except BenchError as error:
        if not optional:
            raise
        plan.skipped += [str(error)] * (str(error) not in plan.skipped)


def _wanted(suite: Suite, names: set[str], offered: set[str]) -> set[str]:
    """Those asked for, or else all that the suite offers."""
    if name := min(names - offered, default=None):
        raise BenchError(f"The suite {suite.name} has no model {name}. {suggest(name, offered)}")
    return names or offered


def _narrowed(
    grids: list[tuple[Grid, list[Model], Axes]], wanted: set[str]
) -> Iterator[tuple[Grid, list[Model], Axes | None]]:
    """To the wanted models. A choice among part of a grid would pass for the whole grid's."""
    for grid, every, axes in grids:
        if kept := [model for model in every if model.spec.name in wanted]:
            yield grid, kept, axes if len(kept) == len(every) > 1 else None


def _located(
    request: CohortRequest, data_dir: str | Path | None, several: bool, test_dir: str | Path | None
) -> CohortRequest:
    if data_dir is not None and several:  # it may hold a folder for each dataset
        if request.is_file or not reads_files(request):
            data_dir = None
        elif (own := user_path(data_dir) / request.word).is_dir():
            data_dir = own
    test = request.test and replace(
        request.test, data_dir=None if test_dir is None else str(test_dir)
    )
    return replace(request, data_dir=None if data_dir is None else str(data_dir), test=test)


def _add_grid(
    plan: Plan,
    grid: Grid,
    models: list[Model],
    axes: Axes | None,  # None where there is no choice to make
    data: SplitCohort,
) -> None:
    reasons = []
    for phenotypes in grid.phenotypes:
        try:
            experiments = [Experiment.of(model, data, phenotypes) for model in models]
        except MissingInput as error:
            reasons.append(str(error))
            continue
        for experiment in experiments:
            plan.add(experiment, grid.seeds)
            for block in (nulls := null_experiments(experiment, grid.permutations)):
                plan.add(block, grid.seeds)
            plan.nulls |= {experiment.folder(plan.out): nulls} if nulls else {}
        if axes is not None:
            choice = Choice(grid, axes, experiments, plan.out)
            plan.choices[choice.folder] = choice
            for validation in choice.validations:
                plan.add(validation, grid.seeds)
    if len(reasons) == len(grid.phenotypes) and reasons[0] not in plan.skipped:
        plan.skipped.append(reasons[0])
