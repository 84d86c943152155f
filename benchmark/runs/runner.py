"""`run`: score one model on one cohort, doing only the jobs that are not yet stored."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ...registry import BenchError, Cohort, Fold, load_plugin_file
from ...registry.naming.parts import resolve_part
from ...registry.paths import user_path
from ..data.loading import load_cohort, split_cohort
from ..data.source import Source
from ..data.twins import refuse_shared_scans
from ..output.progress import Progress, introduce
from .experiment import Experiment
from .jobs import Task
from .model import Model
from .result import Result
from .store import load_job


def run(
    model: str,
    data: str | Path | Cohort = "demo",
    *,
    data_dir: str | Path | None = None,
    atlas: str | None = None,
    split: str | Sequence[Fold] | None = None,
    seeds: Iterable[int] = (0,),
    folds: Iterable[int] | None = None,
    recipe: Mapping[str, object] | None = None,
    phenotypes: bool = True,
    permute_labels: int | None = None,
    device: str = "auto",
    out: str | Path = "results",
    plugins: Iterable[str | Path] = (),
    quiet: bool = False,
) -> Result:
    """The arguments are those of `bench run`. `recipe` is `--set`, and `quiet` hides progress.

    `data` may also be a Cohort, and `split` a list of its Folds.
    """
    # Whatever can be refused without the data is refused first.
    for file in plugins:
        load_plugin_file(file)
    chosen = Model.named(model, recipe)
    chosen.check(device)
    if isinstance(split, str):
        resolve_part(split, "splits")
    seeds = check_numbers(seeds, "seed", 2**32)

    cohort = load_cohort(data, data_dir, atlas, permute_labels)
    inputs = chosen.inputs(cohort, phenotypes)
    source = Source.of(data, data_dir, atlas, permute_labels)
    experiment = Experiment(chosen, inputs, cohort, *split_cohort(cohort, split), source)
    if "series" in inputs:
        refuse_shared_scans(cohort, experiment.folds)
    count = len(experiment.folds)
    folds = check_numbers(
        range(count) if folds is None else folds, f"fold of {experiment.split}", count
    )

    folder = experiment.folder(user_path(out))
    tasks = [Task(experiment, folder, fold, seed) for seed in seeds for fold in folds]
    jobs = {task: load_job(task.place) for task in tasks if task.place.exists()}
    left = [task for task in tasks if task not in jobs]
    with Progress(len(left), quiet) as progress:
        introduce(cohort, progress.console)
        for task in left:
            name = f"fold {task.fold}, seed {task.seed}"
            task.do(device, progress.start(name))
            progress.finish(name)
            jobs[task] = load_job(task.place)

    result = Result(folder, [jobs[task] for task in tasks], cached=not left)
    result.write_predictions()
    return result


def check_numbers(given: Iterable[int], what: str, count: int) -> list[int]:
    numbers = sorted(set(given))
    if not numbers:
        raise BenchError(f"Give at least one {what}.")
    for number in numbers:
        if number != int(number) or not 0 <= number < count:
            raise BenchError(f"A {what} is a whole number from 0 to {count - 1}. Got {number}.")
    return [int(number) for number in numbers]
