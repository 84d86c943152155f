"""What released versions stored still opens, whole. tests/released has how it was written."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from boldbench.benchmark import (
    Result,
    check_leaderboard,
    compare,
    explain,
    leaderboard,
    predict,
    run,
    status,
    sweep,
)
from boldbench.benchmark.report.pages import Page

LAB, PAGE = "lab/cohort.toml", Path("leaderboards/lab-kfold2")
NET = "enc_roi:width=8,hidden=8,heads=1,depth=1+rank3+logit"
RECIPE = {"epochs": 2, "crop": 20, "precision": "float32"}


@pytest.fixture(autouse=True)
def expected():
    with tarfile.open(Path(__file__).with_name("released") / "format1.tar.xz") as archive:
        archive.extractall(filter="data")
    return json.loads(Path("expected.json").read_text())


def values():
    return {row.label: row.value for row in Page.read(PAGE).rows}


def test_results_and_saved_models_give_what_they_gave(expected):
    assert len(expected) == 8
    site = next(iter(expected))
    for folder, then in expected.items():
        metrics = vars(Result.load(folder).metrics)
        assert {name: metrics[name] for name in then["metrics"]} == pytest.approx(then["metrics"])
        assert compare(folder, site).difference.value == pytest.approx(then["minus_site"])
        applied = predict(folder, "new/cohort.toml", plugins=["mine.py"])
        assert applied.scores == pytest.approx(then["predicted"], abs=1e-5)
        assert bool(applied.warnings) == ("/mine-" in folder)
        assert explain(folder, data=LAB).rois.value == pytest.approx(then["importance"], abs=1e-4)
        assert predict(folder, LAB).trained_on.sum() == applied.trained_on.shape[0] * 24


def test_built_ins_are_not_trained_again_and_take_more_seeds():
    found = status("study.toml", plugins=["mine.py"])
    assert [line.experiment.title for line in found.lines if line.counts["left"]] == ["mine"]
    options = {"split": "kfold2", "recipe": RECIPE, "phenotypes": False}
    assert run(NET, LAB, seeds=[0, 1], **options).cached
    assert Result.load(run(NET, LAB, seeds=[2], **options).folder).seeds == [0, 1, 2]
    assert compare(NET, "mine", LAB, plugins=["mine.py"], **options).entries[0].seeds == [0, 1, 2]
    before = values()
    sweep("study.toml", jobs=0, plugins=["mine.py"])
    leaderboard(share_scores=True)
    assert len(values()) == len(before) + 1  # `mine`, whose old row cannot be vouched for
    assert check_leaderboard(data=LAB) == []


def test_a_leaderboard_is_checked_compared_and_brought_up_to_date():
    shutil.rmtree("results")
    before, page = values(), PAGE.with_suffix(".md").read_text()
    assert check_leaderboard(data=LAB) == []
    found = compare("tangent", "pheno", LAB, split="kfold2")
    assert found.difference.value == pytest.approx(before["tangent"] - before["pheno"], abs=1e-5)
    leaderboard()
    assert PAGE.with_suffix(".md").read_text() == page
    PAGE.with_suffix(".md").write_text(page.replace(f"{before['tangent']:.3f}", "0.999"))
    assert len(check_leaderboard()) == 1

    leaderboard(data=LAB)
    assert (values(), check_leaderboard(data=LAB)) == (before, [])
    rows = {row.label: row for row in Page.read(PAGE).rows}
    assert rows["tangent"].record.key == run("tangent", LAB, split="kfold2").experiment.key
    assert [rows[label].group for label in ("tangent", "corr:c=0.1")] == ["ranked", "grid member"]
    assert status(PAGE / "suite.toml", data=LAB, plugins=["mine.py"]).counts["done"] == 2


@pytest.mark.parametrize("results", ["kept", "gone"])
def test_withdrawing_a_labs_scores_loses_no_row(results):
    before = values()
    shutil.rmtree(PAGE / "scores")
    if results == "gone":
        shutil.rmtree("results")
    assert leaderboard()[1:] == [PAGE.with_suffix(".md")]
    assert (values(), (PAGE / "scores").exists()) == (before, False)
