import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from boldbench.benchmark import Result, Slurm, dry_run, run, status, sweep
from boldbench.benchmark.data.loading import split_cohort
from boldbench.benchmark.runs import store
from boldbench.benchmark.sweeps import local, slurm, snapshot
from boldbench.benchmark.sweeps.plan import plan_sweep
from boldbench.benchmark.training import devices, trainer
from boldbench.registry import BenchError, Subjects

DATA = "demo:subjects=80,rois=12,frames=64"
HEAD = f'name = "quick"\ndata = "{DATA}"\nsplit = "kfold3"\n'
NET = "enc_roi:width=32,hidden=32,heads=1"
PLUGINS = """
import os, signal, time
from boldbench.plugins.baselines.prevalence import Majority
from boldbench.registry import register

@register("baselines", "faulty")
class Faulty(Majority):
    def fit(self, train, validation, context):
        if context.fold == 0 and not os.path.exists("mended"):
            raise KeyError("a slip")
        if context.fold == 1 and not os.path.exists("mended"):
            os.kill(os.getpid(), signal.SIGKILL)
        super().fit(train, validation, context)

@register("baselines", "slow")
class Slow(Majority):
    def fit(self, train, validation, context):
        with open("fits", "a") as file:
            file.write(f"{context.fold} {context.seed}\\n")
        while not os.path.exists("go"):
            time.sleep(0.01)
        super().fit(train, validation, context)
"""


def suite(text, head=HEAD):
    Path("plugins.py").write_text(PLUGINS)
    Path("suite.toml").write_text(head + text)
    return "suite.toml"


def scores(out):
    jobs = sorted(Path(out).glob("*/*/*/fold*/job.json"))
    return {str(job.relative_to(out)): json.loads(job.read_text())["scores"] for job in jobs}


def started(*more):
    line = [sys.executable, "-m", "boldbench.benchmark", "sweep", "suite.toml", *more]
    return subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_a_network_that_may_stop_early_gets_a_range_of_times():
    name = suite('models = ["mean_mlp"]\n[recipe]\nepochs = 100\npatience = 9')
    (line,) = dry_run(name).lines
    assert line.least_seconds_left == pytest.approx(line.seconds_left / 10)


def test_a_sweep_is_its_runs_and_repeats_nothing(bench):
    name = suite(f'seeds = [0, 1]\nmodels = ["site", "{NET}+rank4"]\n[recipe]\nepochs = 2')
    estimated = dry_run(name)
    assert estimated.lines[1].seconds_left > estimated.lines[0].seconds_left
    assert not Path("results").exists()
    assert "12 jobs: 12 done" in bench(f"sweep {name} --jobs 2").stdout
    run("site", DATA, split="kfold3", seeds=[0, 1], out="runs")
    run(f"{NET}+rank4", DATA, split="kfold3", seeds=[0, 1], recipe={"epochs": 2}, out="runs")
    assert scores("results") == scores("runs")
    assert "saved" not in bench(f"sweep {name}").stderr
    assert json.loads(bench(f"status {name} --split loso --json").stdout)["left"] == 16


def test_some_of_a_suites_models(bench):
    text = 'models = ["site", "majority", "enhanced_transformer"]\n'
    name = suite(text + '[[grid]]\nmodel = "pheno"\npheno.c = [1, 2, 3]')
    whole = plan_sweep(name)
    part = plan_sweep(name, models=["enc_dec+rank+coattn4+local+cnn", "pheno", "pheno:c=2"])
    titles = [experiment.title for experiment, _ in part.seeds.values()]
    assert titles == ["enhanced_transformer with phenotypes", "pheno", "pheno:c=2.0"]
    assert part.seeds.keys() < whole.seeds.keys()
    assert (len(whole.choices), len(part.choices)) == (1, 0)
    assert "6 jobs: 6 done" in bench(f"sweep {name} --model site --model pheno --jobs 0").stdout
    assert status(name).counts["done"] == 6
    with pytest.raises(BenchError, match="quick has no model length"):
        status(name, models="length")


def test_grids_and_recipe_keys_apply_where_they_have_a_meaning():
    text = 'phenotypes = [true, false]\nmodels = ["pheno", "bnt", "enc_time"]\n'
    text += "recipe.crop = [30, 40]\n"
    text += '[[grid]]\nmodel = "enhanced_transformer"\nphenotypes = false\nrecipe.crop = 50\n'
    plan = plan_sweep(suite(text + 'rank.k = [5, "off"]\ncoattn.heads = [4, 8]'))
    assert [experiment.title for experiment, _ in plan.seeds.values()] == [
        "pheno",
        "bnt",
        *(f"enc_time [crop={c}]{given}" for given in (" with phenotypes", "") for c in (30, 40)),
        *(f"enc_dec+cnn+local20{r}{h} [crop=50]" for r in ("+rank5", "") for h in ("+coattn4", "")),
    ]
    assert len(plan.choices) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('model = ["site"]', "Did you mean 'models'"),
        ('models = ["sight"]', "Did you mean 'site'"),
        ('models = ["site"]\nseeds = ["0"]', "seeds takes a whole number"),
        ('models = ["site"]\nseeds = [-1]', "seeds takes a whole number >= 0. Got -1"),
        ('models = ["site"]\n[recipe]\nepoch = 2', "Did you mean 'epochs'"),
        ("models = []", "empty list"),
        ("models = [site]", "Cannot read suite.toml as TOML"),
        ('include = ["suite.toml"]', "in a circle"),
        ('[[grid]]\nmodel = "enc_dec"\nrank.k = [1, 2]', "has no part 'rank'"),
        ('[[grid]]\nmodel = "site"\nrecipe.lr = [1, 2]', "not a network"),
        (
            f'[[grid]]\nmodel = "enc_dec"\nrecipe.lr = {[*range(5001)]}',
            "over 5,000",
        ),
    ],
)
def test_a_wrong_suite_is_refused_before_any_data(text, message):
    with pytest.raises(BenchError, match=message):
        sweep(suite(text, head='data = "absent"\n'))


def test_a_suite_saved_by_notepad_is_the_same_suite():
    plain = plan_sweep(suite('models = ["site"]'))
    Path("suite.toml").write_text(Path("suite.toml").read_text(), "utf-8-sig", newline="\r\n")
    assert plan_sweep("suite.toml").seeds.keys() == plain.seeds.keys()


def test_a_grid_is_chosen_on_validation_fold_by_fold(cohort):
    name = suite(f'[[grid]]\nmodel = "{NET}"\nrecipe.lr = [1e-3, 3e-3, 1e-2]\nrecipe.epochs = 3')
    *members, chosen = sweep(name, jobs=0).results
    assert "chosen among recipe.lr=0.001/0.003/0.01" in chosen.model
    for fold, job in enumerate(chosen.jobs):
        losses = [min(m.jobs[fold].provenance.networks[0].validation_losses) for m in members]
        assert job.scores == members[np.argmin(losses)].jobs[fold].scores
    test = Subjects.of(cohort, split_cohort(cohort, "kfold3")[1][0].test, ["series", "phenotypes"])
    assert Result.load(chosen.folder).estimator().predict(test).tolist() == chosen.jobs[0].scores


def test_a_model_that_fits_its_validation_subjects_is_not_chosen_for_memorising_them():
    head = 'data = "demo:subjects=80,rois=30,effect=0"\nsplit = "kfold3"\n'
    done = sweep(suite('[[grid]]\nmodel = "corr"\ncorr.c = [0.1, 1e5]', head), jobs=0)
    cautious, _, chosen = done.results
    assert chosen.predictions.score.tolist() == cautious.predictions.score.tolist()


def test_a_failed_job_or_a_killed_worker_stops_no_other(bench):
    line = suite('models = ["faulty", "site"]') + " --plugin plugins.py"
    printed = bench(f"sweep {line}")
    assert printed.exit_code == 1
    assert "4 done, 0 running, 2 failed" in bench(f"status {line}").stdout
    assert "killed by signal 9" in printed.stdout
    assert 'raise KeyError("a slip")' in next(Path().rglob("failed-fold0-seed0.txt")).read_text()
    Path("mended").touch()
    assert bench(f"sweep {line}").exit_code == 0
    assert not [*Path().rglob("failed-*"), *Path("results").rglob(".*")]


def test_two_sweeps_at_once_do_each_job_once_and_show_as_running():
    name = suite('seeds = [0, 1]\nmodels = ["slow"]')
    both = [started("--plugin", "plugins.py") for _ in range(2)]
    try:
        until(lambda: Path("fits").exists() and len(Path("fits").read_text().splitlines()) == 2)
        assert status(name, plugins=["plugins.py"]).counts == {"running": 2, "left": 4}
    finally:
        Path("go").touch()
    assert [one.wait() for one in both] == [0, 0]
    assert len(Path("fits").read_text().splitlines()) == len(scores("results")) == 6


def test_killing_a_sweep_at_random_moments_changes_no_score(monkeypatch):
    name = suite(f'models = ["{NET}+rank4"]\nrecipe = {{epochs = 12, batch_size = 8, mixup = 1}}')
    sweep(name, jobs=0, out="unbroken")
    monkeypatch.setenv("BOLDBENCH_CHECKPOINT_SECONDS", "0")
    rng = random.Random(0)
    for kill, workers in ((signal.SIGKILL, "2"), (signal.SIGINT, "1"), (signal.SIGKILL, "0")):
        since, process = time.time(), started("--jobs", workers)

        def saved_again(since=since, process=process):
            try:
                files = Path("results").rglob("*.safetensors")
                return process.poll() is not None or any(f.stat().st_mtime > since for f in files)
            except FileNotFoundError:
                return False

        until(saved_again)
        time.sleep(rng.uniform(0, 0.15))
        process.send_signal(kill)
        process.wait()
        until(lambda: not status(name).counts["running"])
    monkeypatch.delenv("BOLDBENCH_CHECKPOINT_SECONDS")
    assert not sweep(name, jobs=0).failures
    assert scores("results") == scores("unbroken")
    assert not [*Path("results").rglob(".*")]


@pytest.mark.parametrize("model", ["timm:model=test_resnet", "fcnet", "sc_cnn_attention"])
def test_a_job_resumes_from_its_checkpoint_to_the_same_scores(model, monkeypatch):
    data, recipe, epochs = "demo:subjects=40,rois=6,frames=40", {"epochs": 4, "decay_to": 0}, []
    unbroken = run(model, data, recipe=recipe, out="unbroken")
    monkeypatch.setenv("BOLDBENCH_CHECKPOINT_SECONDS", "0")
    real = trainer.Trainer._epoch

    def interrupted(self, *arguments):
        epochs.append(len(arguments[-1].epochs))
        if len(epochs) == 3:
            raise KeyboardInterrupt
        return real(self, *arguments)

    monkeypatch.setattr(trainer.Trainer, "_epoch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run(model, data, recipe=recipe)
    resumed = run(model, data, recipe=recipe)
    assert epochs == [0, 1, 2, 2, 3]
    assert resumed.jobs[0].scores == unbroken.jobs[0].scores


def test_a_resumed_jobs_time_includes_its_earlier_attempts(monkeypatch):
    monkeypatch.setenv("BOLDBENCH_CHECKPOINT_SECONDS", "0")
    real, hours, interrupts = trainer.Trainer._epoch, [], iter([0, 1, 0, 0, 1, 0])
    monkeypatch.setattr(time, "perf_counter", lambda: 3600 * len(hours))

    def an_hour_long(self, *arguments):
        hours.append(1)
        if next(interrupts):
            raise KeyboardInterrupt
        return real(self, *arguments)

    monkeypatch.setattr(trainer.Trainer, "_epoch", an_hour_long)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            run("mean_mlp", DATA, recipe={"epochs": 4})
    (job,) = run("mean_mlp", DATA, recipe={"epochs": 4}).jobs
    assert job.provenance.fit_seconds == 4 * 3600  # the two lost epochs are not its cost


def test_a_full_disk_stops_the_sweep_and_damages_nothing(monkeypatch):
    name, write, room = suite('models = ["site", "pheno"]'), store.write_to_disk, iter(range(7))

    def filling(path, content):
        if next(room, None) is None:
            write(path, [content[0][:10]])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(store, "write_to_disk", filling)
        with pytest.raises(BenchError, match=r"No space left on device\. Finished jobs are safe"):
            sweep(name, jobs=0)
    assert status(name).counts == {"done": 2, "left": 4}
    sweep(name, jobs=0), sweep(name, jobs=0, out="roomy")
    assert scores("results") == scores("roomy")


def test_results_of_two_machines_merge_by_copying():
    name = suite('seeds = [0, 1]\nmodels = ["site"]')
    for seed in (0, 1):
        sweep(name, jobs=0, seeds=[seed], out=f"machine{seed}")
        shutil.copytree(f"machine{seed}", "results", dirs_exist_ok=True)
    assert status(name).counts == {"done": 6}


def test_workers_share_the_cores_the_gpus_and_one_copy_of_the_cohort(cohort, monkeypatch):
    jobs = plan_sweep(suite(f'seeds = [0, 1, 2]\nmodels = ["{NET}"]')).jobs
    monkeypatch.setattr(local, "cores", lambda: 8)
    assert local.share(jobs, 3, "cpu") == [("cpu", 2), ("cpu", 3), ("cpu", 3)]
    assert local.share(jobs, 50, "cpu") == [("cpu", 1)] * 8
    monkeypatch.setattr(devices, "usable_gpus", lambda: (["cuda:0", "cuda:1"], ""))
    assert local.share(jobs, 4, "auto") == [("cuda:0", 4), ("cuda:1", 4)]
    with snapshot.write_snapshot(cohort) as file:
        mapped = snapshot.read_snapshot(file.fileno())
    assert not mapped.subjects[0].runs[0].series.flags.owndata
    assert type(cohort).fingerprint.func(mapped) == cohort.fingerprint


def test_an_array_runs_through_submitit_and_reports_its_failures(monkeypatch):
    """On submitit's local executor, which takes none of SLURM's options."""
    submitit, asked = pytest.importorskip("submitit"), {}

    class Local(submitit.LocalExecutor):
        def __init__(self, folder, max_num_timeout):
            super().__init__(str(folder).replace("%A", "%j"))

        def update_parameters(self, **options):
            asked.update(options)

        def submit_array(self, bundles):
            assert (os.environ["SLURM_CONF"], os.environ.get("SLURM_JOB_ID")) == ("lab.conf", None)
            return super().submit_array(bundles)

    monkeypatch.setattr(submitit, "SlurmExecutor", Local)
    monkeypatch.setattr(slurm, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(slurm, "_queued", lambda: None)
    monkeypatch.setenv("SLURM_CONF", "lab.conf")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    name = suite('models = ["faulty", "site"]')
    cluster = Slurm(partition="short", time="2:00:00", memory=16, gpus=1)
    Path("plugins.py").write_text(PLUGINS.replace("context.fold == 1", "False"))
    done = sweep(name, slurm=cluster, device="cpu", plugins=["plugins.py"])
    assert done.counts == {"done": 5, "failed": 1}
    assert [*done.failures.values()] == ["KeyError('a slip')"]
    script = submitit.slurm.slurm._make_sbatch_string("true", "logs", **asked)
    for option in ("partition=short", "time=120", "mem=16G", "gres=gpu:1", "requeue"):
        assert f"#SBATCH --{option}\n" in script
    assert "export SRUN_CPUS_PER_TASK=4" in script
