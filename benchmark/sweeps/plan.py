"""A suite, with its cohorts loaded and its grids spelled out: every job that it stands for."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...registry import BenchError, Cohort, load_plugin_files, resolve, suggest
from ...registry.naming.parts import resolve_part
from ...registry.paths import user_path
from ..data.loading import load, reads_files
from ..data.request import CohortRequest
from ..runs.experiment import Experiment, SplitCohort
from ..runs.jobs import Job
from ..runs.model import MissingInput, Model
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
    models: Iterable[str] = (),
    data: str | Path | None = None,
    data_dir: str | Path | None = None,
    atlas: str | None = None,
    split: str | None = None,
    seeds: Iterable[int] = (),
    recipe: Mapping[str, object] | None = None,
    out: str | Path = "results",
    plugins: Iterable[str | Path] = (),
) -> Plan:
    """The arguments are those of `bench sweep`. From `data` to `recipe`, they beat the suite's.

    `models` keeps only those of the suite's models.
    """
    load_plugin_files(plugins)
    plan = Plan(load_suite(suite), user_path(out))
    given = None if data is None else str(data)
    seeds = check_numbers(seeds, "seed", 2**32) if seeds else []
    sections = [
        section.overridden(given, atlas, split, seeds, recipe or {})
        for section in plan.suite.sections
    ]

    # Whatever can be refused without the data is refused first.
    grids = [[(grid, *members(grid)) for grid in section.grids] for section in sections]
    offered = {model.spec.name for own in grids for _, some, _ in own for model in some}
    wanted = _wanted(plan.suite, models, offered)
    for named in {name for section in sections for name in section.splits if name}:
        resolve_part(named, "splits")
    asked = list(dict.fromkeys(request for section in sections for request in section.cohorts))
    several = len({request.word for request in asked}) > 1
    requests = {request: _located(request, data_dir, several) for request in asked}
    cohorts = {request: load(located) for request, located in requests.items()}
    plan.cohorts += cohorts.values()

    count = 0
    for section, whole in zip(sections, grids, strict=True):
        own = list(_narrowed(whole, wanted))
        for request, name in itertools.product(section.cohorts, section.splits):
            divided = SplitCohort.of(requests[request], name, cohorts[request])
            for grid, kept, axes in own:
                count += len(kept) * len(divided.folds) * len(grid.seeds) * len(grid.phenotypes)
                if count > MAX_JOBS:
                    raise BenchError(f"The suite {plan.suite.name} has over {MAX_JOBS:,} jobs.")
                if grid.atlas is None or divided.cohort.atlas in (None, grid.atlas):
                    _add_grid(plan, grid, kept, axes, divided)
    if not plan.seeds:
        raise BenchError(" ".join([f"No model of {plan.suite.name} applies.", *plan.skipped]))
    return plan


def _wanted(suite: Suite, asked: Iterable[str], offered: set[str]) -> set[str]:
    """Canonical names: those asked for, or else all that the suite offers."""
    names = {resolve(name).name for name in ([asked] if isinstance(asked, str) else asked)}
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


def _located(request: CohortRequest, data_dir: str | Path | None, several: bool) -> CohortRequest:
    if data_dir is not None and several:  # it may hold a folder for each dataset
        if request.is_file or not reads_files(request):
            data_dir = None
        elif (own := user_path(data_dir) / request.word).is_dir():
            data_dir = own
    return CohortRequest.of(request.data or "", data_dir, request.atlas, request.permute_labels)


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
        if axes is not None:
            choice = Choice(grid, axes, experiments, plan.out)
            plan.choices[choice.folder] = choice
            for validation in choice.validations:
                plan.add(validation, grid.seeds)
    if len(reasons) == len(grid.phenotypes) and reasons[0] not in plan.skipped:
        plan.skipped.append(reasons[0])
