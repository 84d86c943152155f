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
from .permutations import null_experiments, settle
from .result import Result


def run(
    model: object,
    data: str | Path | Cohort = "demo",
    *,
    split: str | Sequence[Fold] | None = None,
    seeds: Iterable[int] = (0,),
    folds: Iterable[int] | None = None,
    recipe: Mapping[str, object] | None = None,
    phenotypes: bool = True,
    permutations: int = 0,
    force: bool = False,
    device: str = "auto",
    out: str | Path = "results",
    plugins: Iterable[str | Path] = (),
    quiet: bool = False,
    **options: Unpack[CohortOptions],
) -> Result:
    """The arguments are those of `bench run`. `recipe` is `--set`, and `quiet` hides progress.

    `model` is a name, a scikit-learn classifier, or what `from_sklearn` or `from_torch` gives. To
    add parts to one of those, give a tuple: (pipeline, "combat"). `data` may also be a Cohort,
    and `split` a list of its Folds.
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

    out, nulls = user_path(out), null_experiments(experiment, permutations)
    jobs = [
        Job(one, folder, fold, seed)
        for one, folder in ((one, one.folder(out)) for one in (experiment, *nulls))
        for seed in seeds
        for fold in folds
    ]
    left = [job for job in jobs if force or not job.finished()]
    with Progress(len(left), quiet) as progress:
        introduce(divided.cohort, progress.console)
        for job in left:
            name = f"fold {job.fold}, seed {job.seed}"
            if draws := job.experiment.draws:
                name += f", permutations {draws.start + 1} to {draws.stop}"
            job.do(device, progress.start(name), force=force)
            progress.finish(name)

    result = Result.of(experiment.record, jobs[0].folder, divided, seeds, folds, cached=not left)
    result.write_files()
    if nulls:
        settle(result, nulls, out)
    return result


def check_numbers(given: Iterable[int], what: str, count: int) -> list[int]:
    numbers = [given] if isinstance(given, int) else sorted(set(given))
    if not numbers:
        raise BenchError(f"Give at least one {what}.")
    for number in numbers:
        if number != int(number) or not 0 <= number < count:
            raise BenchError(f"A {what} is a whole number from 0 to {count - 1}. Got {number}.")
    return [int(number) for number in numbers]
