"""Whole commands, each in a process of its own."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from boldbench.benchmark import run, sweep
from boldbench.benchmark.runs import store
from boldbench.registry import State

DATA = "demo:subjects=60,rois=16"
MODELS = ["site", "pheno", "corr", "enc_dec:width=32+rank8"]
SUITE = f'data = "{DATA}"\nsplit = "kfold"\nmodels = {json.dumps(MODELS)}\nrecipe.epochs = 2\n'


def python(*words):
    return subprocess.run(
        [sys.executable, *words], check=True, capture_output=True, text=True
    ).stdout


def bench(line):
    return python("-m", "boldbench.benchmark", *line.split())


@pytest.mark.parametrize("way", ["sweep", "sweep --jobs 2", "a run a job", "a run a model"])
def test_40_short_jobs(benchmark, way):
    Path("suite.toml").write_text(f"{SUITE}seeds = [0, 1]")
    jobs = [f"--seed {seed} --fold {fold}" for seed in (0, 1) for fold in range(5)]
    lines = [
        f"run --model {model} --data {DATA} --split kfold {job}"
        + " --set epochs=2" * ("enc" in model)
        for model in MODELS
        for job in (jobs if way == "a run a job" else ["--seed 0 --seed 1"])
    ]
    benchmark.group = "40 short jobs"
    benchmark.pedantic(lambda: [*map(bench, [f"{way} suite.toml"] if "sweep" in way else lines)])
    assert len([*Path("results").rglob("job.json")]) == 40


@pytest.mark.parametrize("way", ["sweep", "import torch"])
def test_1000_finished_jobs(benchmark, way):
    benchmark.group = "1,000 finished jobs"
    if way == "import torch":
        assert benchmark.pedantic(python, ("-c", f"{way}; print(1)"), rounds=5)
        return
    Path("suite.toml").write_text(f"{SUITE}seeds = {[*range(50)]}")
    sweep("suite.toml", jobs=2, quiet=True)
    assert "1000 done" in benchmark.pedantic(bench, ("sweep suite.toml",), rounds=5)


def test_a_page_of_50_models_by_10_seeds_by_1000_subjects(benchmark):
    result = run("site", "demo:subjects=1000,rois=4,frames=16", split="kfold", out="template")
    rng = np.random.default_rng(0)
    for model, seed, job in ((m, s, j) for m in range(50) for s in range(10) for j in result.jobs):
        scores = 1 / (1 + np.exp(-rng.normal(np.array(job.labels) * model / 50)))
        made = dataclasses.replace(
            job,
            experiment=dataclasses.replace(
                job.experiment, model=f"model{model}", key=f"{model:012}", former_key=None
            ),
            seed=seed,
            scores=scores.tolist(),
        )
        store.save_job(
            store.job_folder(Path(f"results/d/s/{model}"), job.fold, seed), made, State()
        )
    benchmark.group = "leaderboard"
    benchmark.pedantic(bench, ("leaderboard",))
    assert Path("leaderboards/demo-kfold5/table.csv").read_text().count("\n") == 51
