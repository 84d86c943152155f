import csv
import dataclasses
import errno
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from boldbench.benchmark import Result, run
from boldbench.benchmark.data.loading import split_cohort
from boldbench.plugins.baselines.prevalence import Majority
from boldbench.registry import BenchError, Fold, Run, register

TINY = "enc_dec:width=32,hidden=64,heads=1+local5+rank4+coattn1"
MODELS = [(TINY, {"epochs": 3, "lr": 1e-3}), ("site", None), ("pheno_site", None), ("motion", None)]


def changed(cohort, rows, change):
    subjects = [
        dataclasses.replace(s, **change(s)) if i in rows else s
        for i, s in enumerate(cohort.subjects)
    ]
    return dataclasses.replace(cohort, subjects=subjects)


@pytest.mark.parametrize(("model", "recipe"), MODELS)
def test_nothing_about_a_test_subject_reaches_the_fit(cohort, model, recipe):
    fold = split_cohort(cohort, "kfold")[1][0]

    def scores(cohort):
        assert Fold.holding_out(cohort, fold.test, 0) == fold
        result = run(model, cohort, split=[fold], recipe=recipe)
        assert not result.cached
        return result.jobs[0].scores

    original = scores(cohort)
    assert scores(changed(cohort, fold.test, lambda s: {"label": 1 - s.label})) == original
    odd = {"phenotypes": {"age": 900}, "motion": 50, "site": "new", "runs": [Run(np.eye(12))]}
    assert scores(changed(cohort, fold.test[1:], lambda s: odd))[0] == original[0]


def test_a_fold_alone_scores_as_it_does_among_the_others(cohort):
    options = {"split": "kfold3", "recipe": {"epochs": 2}}
    together = run(TINY, cohort, seeds=[0, 1], out="together", **options)
    (alone,) = run(TINY, cohort, folds=[2], seeds=[1], out="alone", **options).jobs
    assert alone.scores == together.jobs[5].scores != together.jobs[2].scores


def test_a_job_is_rerun_exactly_when_its_key_changes(cohort):
    def cached(model=TINY, cohort=cohort, recipe=(), **options):
        return run(model, cohort, recipe={"epochs": 1, **dict(recipe)}, **options).cached

    assert not cached()
    assert cached("enc_dec:heads=1,hidden=64,width=32+coattn1+rank:k=4+mlp+local5")
    assert cached(recipe={"lr": "0.00001", "weight_decay": 0}, device="cpu")
    assert not cached(recipe={"kernels": "reference"})
    assert not cached(recipe={"lr": 1e-4})
    assert not cached(recipe={"tr": 2})
    assert not cached(phenotypes=False)
    assert not cached(seeds=[0, 1])
    assert not cached(split="official:seed=1")
    assert not cached(cohort=dataclasses.replace(cohort, subjects=cohort.subjects[1:]))
    assert not cached(TINY.replace("rank4", "rank5"))


@pytest.mark.parametrize("phenotypes", [True, False])
def test_a_model_is_given_only_what_it_declares(cohort, phenotypes):
    given = []

    @register("baselines", "spy")
    class Spy(Majority):
        needs, accepts = ("site",), ("phenotypes",)

        def fit(self, train, validation, context):
            given.append(set(train.columns) | set(validation.columns))
            super().fit(train, validation, context)

        def predict(self, subjects):
            given.append(set(subjects.columns))
            return super().predict(subjects)

    expected = {"site", "phenotypes"} if phenotypes else {"site"}
    assert set(run("spy", cohort, phenotypes=phenotypes).experiment.inputs) == expected
    assert given == [expected | {"labels"}, expected]


@pytest.mark.parametrize("scores", [[0.5], [np.nan] * 24, [1.5] * 24])
def test_scores_must_be_probabilities(cohort, scores):
    register("baselines", "odd")(type("Odd", (Majority,), {"predict": lambda self, _: scores}))
    with pytest.raises(BenchError, match="must give a probability for each of 24"):
        run("odd", cohort)


def test_each_predictions_file_keeps_its_own_rows(cohort):
    whole = run("pheno", cohort, split="kfold", seeds=[0, 1])
    part = run("pheno", cohort, split="kfold", folds=[1])
    for result in (whole, part):
        with result.predictions_file.open() as file:
            header, *rows = csv.reader(file)
        assert header == ["subject", "site", "fold", "seed", "label", "score"]
        assert [float(row[5]) for row in rows] == result.predictions.score.tolist()
    assert Result.load(part.folder).jobs == whole.jobs


def test_many_writers_of_one_job_lose_nothing(cohort):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: run("site", cohort, split="kfold", quiet=True), range(8)))
    assert all(result.jobs == results[0].jobs for result in results)
    assert len(list(results[0].folder.iterdir())) == 6


def test_a_full_disk_is_named_and_leaves_no_half_job(cohort, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(BenchError, match="No space left"):
            run("site", cohort)
    assert not list(Path("results").rglob("*fold*"))
    assert not run("site", cohort).cached


@pytest.mark.parametrize(("content", "message"), [("{", "is damaged"), ('{"format": 99}', "newer")])
def test_an_unreadable_job_is_named_and_kept(cohort, content, message):
    (file,) = run("site", cohort).folder.glob("*/job.json")
    file.write_text(content)
    with pytest.raises(BenchError, match=message):
        run("site", cohort)
    assert file.read_text() == content


def test_ctrl_c_loses_no_finished_fold(bench):
    data = "demo:subjects=80,rois=12,frames=64"
    command = [Path(sys.executable).with_name("bench"), "run", "--model", TINY, "--json"]
    command += ["--data", data, "--split", "kfold", "--set", "epochs=4"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if "fold 1, seed 0: saved" in line)
        process.send_signal(signal.SIGINT)
        rest = process.stderr.read()
    assert (process.returncode, "Interrupted" in rest, "Traceback" in rest) == (130, True, False)
    resumed = bench("", *command[1:])
    assert resumed.exit_code == 0
    assert ("fold 1," in resumed.stderr, "fold 4," in resumed.stderr) == (False, True)
    unbroken = run(TINY, data, split="kfold", recipe={"epochs": 4}, out="b")
    path = Path(json.loads(resumed.stdout)["predictions"])
    assert path.read_text() == unbroken.predictions_file.read_text()
