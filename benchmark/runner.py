"""`run`: score one model on one cohort, doing only the jobs that are not yet stored."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..registry import BenchError, Cohort, Fold, load_plugin_file
from ..registry.part import resolve_part
from .context import JobContext
from .data.loading import load_cohort, split_cohort
from .data.twins import refuse_shared_scans
from .experiment import Experiment
from .model import Model
from .progress import Progress, introduce
from .result import Result
from .store import check_writable, job_folder, load_job, save_job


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
    seeds = _numbers(seeds, "seed", 2**32)

    cohort = data if isinstance(data, Cohort) else load_cohort(data, data_dir, atlas)
    inputs = chosen.inputs(cohort, phenotypes)
    experiment = Experiment(chosen, inputs, cohort, *split_cohort(cohort, split))
    if "series" in inputs:
        refuse_shared_scans(cohort, experiment.folds)
    count = len(experiment.folds)
    folds = _numbers(range(count) if folds is None else folds, f"fold of {experiment.split}", count)

    folder = experiment.folder(Path(out).expanduser())
    places = {(fold, seed): job_folder(folder, fold, seed) for seed in seeds for fold in folds}
    jobs = {key: load_job(place) for key, place in places.items() if place.exists()}
    left = [key for key in places if key not in jobs]
    if left:
        check_writable(folder)
    with Progress(len(left), quiet) as progress:
        introduce(cohort, progress.console)
        for fold, seed in left:
            with progress.job(fold, seed) as report:
                job, state = experiment.run_job(
                    JobContext(seed, fold, device, chosen.recipe, report)
                )
                save_job(places[fold, seed], job, state)
            jobs[fold, seed] = load_job(places[fold, seed])  # another process may have been first

    result = Result(folder, [jobs[key] for key in places], cached=not left)
    result.write_predictions()
    return result


def _numbers(given: Iterable[int], what: str, count: int) -> list[int]:
    numbers = sorted(set(given))
    if not numbers:
        raise BenchError(f"Give at least one {what}.")
    for number in numbers:
        if number != int(number) or not 0 <= number < count:
            raise BenchError(f"A {what} is a whole number from 0 to {count - 1}. Got {number}.")
    return [int(number) for number in numbers]
