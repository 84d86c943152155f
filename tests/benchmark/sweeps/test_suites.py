"""The built-in suites, on a stand-in for the whole of ADHD-200."""

import pytest
from athena import write_run, write_sheet

from boldbench.benchmark.runs.model import Model
from boldbench.benchmark.sweeps.plan import plan_sweep
from boldbench.benchmark.sweeps.suite_file import built_in_suites, load_suite
from boldbench.plugins.datasets import adhd200
from boldbench.registry import resolve

pytestmark = pytest.mark.usefixtures("_one_thread", "_undrawn_weights")


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Every site, both archives and five atlases, with few subjects and ROIs."""
    monkeypatch.setattr(adhd200, "TRAINING", 48)
    monkeypatch.setattr(adhd200, "TEST", 8)
    rows = [f"{id},{id % 8 + 1},1,{8 + id % 5},1,{id // 8 % 2},,,100" for id in range(1, 57)]
    write_sheet(tmp_path, rows[:48], adhd200.TABLE.replace("s.tsv", ".csv"))
    write_sheet(tmp_path, rows[48:], adhd200.HOLDOUT_TABLE)
    for id in range(1, 57):
        for atlas in ("cc200", "aal", "ez", "ho", "tt"):
            write_run(
                tmp_path,
                id,
                rois=range(1, 4 + len(atlas) + (atlas == "ho") * 2 - (atlas == "tt")),
                atlas=atlas,
            )
    return tmp_path


@pytest.mark.parametrize("name", ["transformer_paper", "sc_cnn_paper"])
def test_a_paper_runs_to_its_end(name, stand_in, bench):
    crop = 16 if name == "transformer_paper" else 32
    printed = bench(
        f"sweep {name} --seed 0 --set epochs=1 --set crop={crop} --jobs 0 --data-dir", stand_in
    )
    assert printed.exit_code == 0, printed.stdout
    assert "0 running, 0 failed, 0 left" in printed.stdout
    assert "Reported by the authors" in printed.stdout
    assert "ours: adhd200 (aal)" in printed.stdout


def test_every_paper_suite_is_in_one_of_those_two():
    included = {section.name for section in load_suite("transformer_paper").sections}
    whole = {"controls", "standard", "masks", "robustness", "sc_cnn_paper", "transformer_paper"}
    assert included == {*built_in_suites()} - whole - {"compact_masks"}


@pytest.mark.parametrize("name", built_in_suites())
def test_each_reported_model_is_one_that_the_suite_runs(name):
    plan = plan_sweep(name, data="demo:subjects=40,rois=4")
    models = {experiment.record.model for experiment, _ in plan.seeds.values()}
    for section in plan.suite.sections:
        assert {resolve(one.model).name for one in section.reported if one.model} <= models


def test_standard_has_every_built_in_model():
    from boldbench.benchmark import list_plugins

    named = {Model.named(grid.model).spec.name for grid in load_suite("standard").grids}
    for plugin in [*list_plugins("baselines"), *list_plugins("presets")]:
        assert plugin.origin != "boldbench" or resolve(plugin.name).name in named
