"""Stored files that were copied, edited or damaged give no wrong number."""

import json
import os
import runpy
import shutil
import tarfile
from pathlib import Path

import lab
import numpy as np
import pytest

from boldbench.benchmark import Result, compare, leaderboard, load_cohort, predict, run
from boldbench.benchmark.report.pages import Page
from boldbench.benchmark.training.checkpoint import Checkpoint
from boldbench.registry import BenchError, State
from boldbench.registry.io import cache, files_in

DATA = "demo:subjects=60,rois=6,frames=48"


def scored(model, **options):
    return run(model, DATA, split="kfold", quiet=True, **options)


def zero_the_middle(path, size=64):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + size] = bytes(size)
    path.write_bytes(content)


def test_a_stray_copy_of_a_job_finishes_no_result_and_lends_no_labels():
    partial, whole = scored("site", folds=range(4)), scored("corr")
    for result in (partial, whole):
        shutil.copytree(result.folder / "fold0-seed0", result.folder / "fold0-seed0 copy")
    leaderboard()
    page = Page.read(Path("leaderboards/demo-kfold5"))
    assert [(row.label, row.value) for row in page.rows] == [
        ("corr", pytest.approx(whole.metrics.auc_within_site, abs=1e-6))
    ]
    assert page.summary.unfinished == ["site"]
    (partial.folder / "fold0-seed0 copy").rename(partial.folder / "fold4-seed0")
    for use in (leaderboard, lambda: scored("site")):
        with pytest.raises(BenchError, match="fold4-seed0 holds another job: fold 0"):
            use()


def test_another_models_job_is_refused():
    own, other = scored("corr"), scored("partial")
    shutil.copytree(other.folder / "fold0-seed0", own.folder / "fold0-seed0", dirs_exist_ok=True)
    for use in (
        lambda: scored("corr"),
        lambda: compare(own.folder, other),
        lambda: predict(own.folder, DATA),
    ):
        with pytest.raises(BenchError, match="holds another job: fold 0, seed 0 of partial"):
            use()


def test_another_jobs_weights_are_refused():
    result = scored("corr")
    shutil.copy(result.folder / "fold1-seed0/model.safetensors", result.folder / "fold0-seed0")
    with pytest.raises(BenchError, match=r"model\.safetensors is damaged"):
        predict(result, DATA)


@pytest.mark.parametrize(
    "edit",
    [
        lambda job: "",
        lambda job: "null",
        lambda job: json.dumps(job)[:200],
        lambda job: json.dumps(job | {"labels": [1 - label for label in job["labels"]]}),
        lambda job: json.dumps(job | {"scores": job["scores"][1:]}),
        lambda job: json.dumps(job | {"scores": [None] * len(job["scores"])}),
        lambda job: json.dumps(job | {"provenance": {}}),
    ],
)
def test_a_damaged_job_is_named_by_every_command(bench, edit):
    file = scored("site").folder / "fold2-seed0/job.json"
    file.write_text(edit(json.loads(file.read_text())))
    options = f"controls --model site --data {DATA} --split kfold"
    for line in (f"status {options}", f"sweep {options}", "leaderboard"):
        done = bench(line)
        assert (done.exit_code, f"{file} is damaged" in done.stderr) == (1, True), line


def test_a_predictions_file_stands_for_its_own_seeds():
    scored("site", seeds=[0, 1])
    assert Result.load(scored("site", seeds=[1]).predictions_file).seeds == [1]


def test_a_damaged_series_cache_is_made_again(monkeypatch):
    lab.write_lab()
    monkeypatch.setattr(cache, "TICK", 0)
    clean = load_cohort("lab.toml").fingerprint
    (file,) = Path(os.environ["BOLDBENCH_CACHE"]).glob("*.runs")
    sound = file.read_bytes()
    zero_the_middle(file)
    assert load_cohort("lab.toml").fingerprint == clean
    assert file.read_bytes() == sound


@pytest.mark.parametrize("damage", [os.remove, lambda path: Path(path).write_text("00")])
def test_a_damaged_unpacked_archive_is_made_again(damage):
    Path("a.txt").write_text("12")
    Path("data").mkdir()
    with tarfile.open("data/study.tar", "w") as archive:
        archive.add("a.txt")
    damage(files_in(Path("data"), "study", r"a\.txt")[1][0])
    assert [Path(p).read_text() for p in files_in(Path("data"), "study", r"a\.txt")[1]] == ["12"]


def test_a_damaged_checkpoint_is_not_resumed():
    checkpoint = Checkpoint(Path("network.safetensors"))
    checkpoint.save(State({"weights": np.ones(1000, "f4")}, {"epoch": 3}))
    assert checkpoint.load().values == {"epoch": 3}
    zero_the_middle(checkpoint.path)
    assert checkpoint.load() is None


def test_a_damaged_numba_cache_is_made_again():
    Path("double.py").write_text(
        "from boldbench.registry.compiling import compiled\n"
        "double = compiled(lambda x: 2 * x)\n"
        "printed = f'{double(21)} {len(double.stats.cache_hits)}'"
    )

    def printed():
        """Each run makes a new function, which has only the files to go by."""
        return runpy.run_path(os.path.abspath("double.py"))["printed"]

    assert [printed(), printed()] == ["42 0", "42 1"]
    zero_the_middle(next(Path().rglob("*.nbc")))
    assert printed() == "42 0"
    os.truncate(next(Path().rglob("*.nbi")), 20)
    assert [printed(), printed()] == ["42 0", "42 1"]
