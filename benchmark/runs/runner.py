"""`run`: score one model on one cohort, doing only the jobs that are not yet stored."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Unpack

from ...registry import BenchError, Cohort, Fold, load_plugin_files
from ...registry.paths import user_path
from ..data.introduction import introduce
from ..data.request import CohortOptions, CohortRequest
from ..output.progress import Progress
from .experiment import Experiment, SplitCohort
from .jobs import Job
from .model import Model
from .result import Result
from .store import load_job


def run(
    model: str,
    data: str | Path | Cohort = "demo",
    *,
    split: str | Sequence[Fold] | None = None,
    seeds: Iterable[int] = (0,),
    folds: Iterable[int] | None = None,
    recipe: Mapping[str, object] | None = None,
    phenotypes: bool = True,
    force: bool = False,
    device: str = "auto",
    out: str | Path = "results",
    plugins: Iterable[str | Path] = (),
    quiet: bool = False,
    **options: Unpack[CohortOptions],
) -> Result:
    """The arguments are those of `bench run`. `recipe` is `--set`, and `quiet` hides progress.

    `data` may also be a Cohort, and `split` a list of its Folds.
    """
    # Whatever can be refused without the data is refused first.
    load_plugin_files(plugins)
    chosen = Model.named(model, recipe)
    chosen.check(device)
    seeds = check_numbers(seeds, "seed", 2**32)

    divided = SplitCohort.of(CohortRequest.of(data, **options), split)
    experiment, count = Experiment.of(chosen, divided, phenotypes), len(divided.folds)
    folds = check_numbers(
        range(count) if folds is None else folds, f"fold of {divided.split}", count
    )

    folder = experiment.folder(user_path(out))
    jobs = [Job(experiment, folder, fold, seed) for seed in seeds for fold in folds]
    left = [job for job in jobs if force or not job.finished()]
    with Progress(len(left), quiet) as progress:
        introduce(divided.cohort, progress.console)
        for job in left:
            name = f"fold {job.fold}, seed {job.seed}"
            job.do(device, progress.start(name), force=force)
            progress.finish(name)

    finished = [load_job(job.place, experiment.record) for job in jobs]
    result = Result(folder, experiment.record, finished, cached=not left)
    result.write_files()
    return result


def check_numbers(given: Iterable[int], what: str, count: int) -> list[int]:
    numbers = sorted(set(given))
    if not numbers:
        raise BenchError(f"Give at least one {what}.")
    for number in numbers:
        if number != int(number) or not 0 <= number < count:
            raise BenchError(f"A {what} is a whole number from 0 to {count - 1}. Got {number}.")
    return [int(number) for number in numbers]
