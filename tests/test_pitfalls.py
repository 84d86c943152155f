"""Ways to fool oneself that cut across the packages. Those of one module are with its tests."""

import dataclasses
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from boldbench.benchmark import leaderboard, list_plugins, load_cohort, run
from boldbench.benchmark.data.loading import split_cohort
from boldbench.benchmark.runs.model import Model
from boldbench.registry import Cohort, Run, Subject

SMALL = {"timm": "timm:model=test_resnet", "enc_dec": "enc_dec:width=32+fc+rank3"}
MODELS = [SMALL.get(p.name, p.name) for k in ("backbones", "baselines") for p in list_plugins(k)]
MODELS = [model for model in MODELS if "images" not in Model.named(model).needs]  # see test_voxels


def briefly(model, cohort, **options):
    return run(
        model, cohort, recipe={"epochs": 2} if Model.named(model).recipe else None, **options
    )


@pytest.fixture(scope="module")
def rough():
    """Dead and missing ROIs, and runs from two frames to one either side of a crop."""
    cohort, subjects = load_cohort("demo:subjects=42,rois=8,frames=96,sites=2"), []
    for row, subject in enumerate(cohort.subjects):
        series = subject.runs[0].series[: (2, 59, 60, 61, 7, 80, 80)[row % 7]].copy()
        series[:, 0], series[:, 1], series[1, 2] = 0, np.nan, np.nan
        series[:, : 7 * (row % 5 == 0)] = 0
        subjects.append(dataclasses.replace(subject, runs=[Run(series)] * (1 + row % 2)))
    return dataclasses.replace(cohort, subjects=subjects)


@pytest.mark.parametrize("model", MODELS)
def test_rough_data_gets_finite_scores_that_no_test_subject_can_move(model, rough):
    """Other labels, and another scan for one of them, change nobody else's score."""
    (fold,) = folds = split_cohort(rough, None)[1]
    subjects = list(rough.subjects)
    for row in fold.test:
        subjects[row] = dataclasses.replace(subjects[row], label=1 - subjects[row].label)
    noise = [Run(np.random.default_rng(0).normal(size=(70, 8)))]
    subjects[fold.test[0]] = dataclasses.replace(subjects[fold.test[0]], runs=noise, phenotypes={})
    changed = dataclasses.replace(rough, subjects=subjects)
    first, second = (briefly(model, c, split=folds).jobs[0].scores for c in (rough, changed))
    assert len(first) == len(fold.test)
    assert first[1:] == pytest.approx(second[1:], abs=1e-5)


@pytest.mark.parametrize("model", ["corr", "stack", "mean_mlp"])
def test_three_near_copies_of_a_noisy_run_give_chance_and_one_score_a_subject(model):
    rng = np.random.default_rng(0)
    subjects = [
        Subject(
            str(n), n % 2, "a", [Run(own + 0.01 * rng.normal(size=own.shape)) for _ in range(3)]
        )
        for n, own in enumerate(rng.normal(size=(400, 40, 12)))
    ]
    result = briefly(model, Cohort("noise", subjects, range(12)))
    assert len(result.predictions.score) == 400
    assert 0.4 < result.metrics.auc < 0.6


@pytest.mark.usefixtures("_unplotted")
def test_sixteen_writers_and_a_report_lose_nothing_and_count_nothing_twice(cohort):
    start = threading.Barrier(16)

    def write(seed):
        start.wait()
        run("site", cohort, split="kfold", seeds=[seed], quiet=True)

    run("majority", cohort, split="kfold")
    with ThreadPoolExecutor(16) as pool:
        writers = [pool.submit(write, number // 2) for number in range(16)]
        while not all(writer.done() for writer in writers):
            leaderboard()
    assert [writer.exception() for writer in writers] == [None] * 16
    leaderboard()
    (entry,) = (json.loads(p.read_text()) for p in Path("leaderboards").rglob("site-*.json"))
    assert {seed: len(own) for seed, own in entry["scores"].items()} == {
        str(s): 80 for s in range(8)
    }
