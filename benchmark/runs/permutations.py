"""`--permutations`: the same model and folds, with shuffled labels. A job does several draws."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...registry import BenchError
from ..stats.held_out import cells
from ..stats.metrics import auc
from .experiment import Experiment
from .null import Null, Shuffler
from .result import Result
from .store import job_folder, load_job, load_state

MOST_DRAWS = 100_000
DRAWS_A_JOB, OF_A_NETWORK = 50, 5


def null_experiments(experiment: Experiment, count: int) -> list[Experiment]:
    if count != int(count) or not 0 <= count <= MOST_DRAWS:
        raise BenchError(f"--permutations is a whole number up to {MOST_DRAWS:,}. Got {count}.")
    size = OF_A_NETWORK if experiment.model.recipe else DRAWS_A_JOB
    blocks = (range(start, min(start + size, count)) for start in range(0, count, size))
    return [dataclasses.replace(experiment, draws=block) for block in blocks]


def settle(result: Result, blocks: Sequence[Experiment], out: Path) -> None:
    """Store the result's null beside it, if all its draws have finished."""
    observed, draws = result.metrics.auc_within_site, []
    if observed is None:
        raise BenchError(
            "There is nothing to permute: no fold tests a case and a control from one site."
        )
    data = blocks[0].data
    shuffled = Shuffler(data)
    rows = [row for fold in result.folds for row in data.folds[fold].test]
    first_seed = result.predictions[result.predictions.seed == result.seeds[0]]
    groups = cells(first_seed.fold, first_seed.site)
    for block in blocks:
        places = [job_folder(block.folder(out), job.fold, job.seed) for job in result.jobs]
        if not all(map(Path.exists, places)):
            return
        states = (load_state(place, load_job(place, block.record).files) for place in places)
        scores = np.hstack([state.arrays["scores"] for state in states])
        for draw, own in zip(block.draws or (), scores, strict=True):
            found = auc(shuffled(draw)[rows], own.reshape(len(result.seeds), -1), groups)
            draws.append(0.5 if found is None else found)
    result.save_null(Null(observed, draws))
