"""A result's key changes when its scores could, and at no other time."""

import dataclasses
import sys
import threading
import types
from pathlib import Path

import pytest

from boldbench.benchmark import compare, explain, leaderboard, predict, run
from boldbench.benchmark.data.request import CohortRequest
from boldbench.benchmark.runs.experiment import Experiment, SplitCohort
from boldbench.benchmark.runs.model import Model
from boldbench.registry import BenchError, Recipe, Run
from boldbench.registry.naming import discovery
from boldbench.registry.nn import Kernel

DATA = "demo:subjects=40,rois=4,frames=32"
NET = "enc_roi:width=8,hidden=8,heads=1,depth=1"
PLUGIN = '''
import numpy as np
from boldbench.plugins.baselines.prevalence import Majority
from boldbench.registry import register

SCORE = 0.25

def score():
    return SCORE

@register("baselines", "mine")
class Mine(Majority):
    """One score for all."""

    def predict(self, subjects):
        return np.full(len(subjects), score())
'''


def mine(**options):
    result = run("mine", DATA, quiet=True, **options)
    return result.cached, result.jobs[0].scores[0]


def from_file(text, **options):
    Path("mine.py").write_text(text)
    return mine(plugins=["mine.py"], **options)


@pytest.fixture
def cell(monkeypatch):
    """Runs code as a notebook does: in one module, which has no file."""
    monkeypatch.setitem(sys.modules, "notebook", notebook := types.ModuleType("notebook"))
    return lambda code: exec(compile(code, "<cell>", "exec"), vars(notebook))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCORE = 0.25", "# A comment\n\n\nSCORE = (\n    0.250\n)"),
        ("One score for all.", "Other words."),
        ("def score", "import json\n\ndef unused():\n    return 1\n\ndef score"),
        ("@register", '@register("baselines", "other")\nclass Other(Majority): pass\n\n@register'),
    ],
)
def test_comments_layout_and_other_plugins_in_the_file_change_nothing(old, new):
    from_file(PLUGIN)
    assert from_file(PLUGIN.replace(old, new)) == (True, 0.25)


def test_a_declared_version_stands_for_the_code():
    versioned = PLUGIN.replace("    def predict", "    version = 1\n\n    def predict")
    from_file(versioned)
    assert from_file(edited := versioned.replace("0.25", "0.5")) == (True, 0.25)
    assert from_file(edited.replace("version = 1", "version = 2")) == (False, 0.5)


@pytest.mark.parametrize(
    "where",
    ["from helper import score", "def score():\n    import helper\n    return helper.score()"],
)
def test_a_helper_in_another_folder_is_followed(monkeypatch, where):
    Path("lib").mkdir()
    monkeypatch.syspath_prepend("lib")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    text = PLUGIN.replace("def score():\n    return SCORE", where)
    try:
        for value, cached in ((0.125, False), (0.125, True), (0.875, False), (0.125, True)):
            Path("lib/helper.py").write_text(f"def score():\n    return {value}\n")
            assert from_file(text) == (cached, value)
    finally:
        sys.modules.pop("helper", None)


def test_a_module_that_was_edited_after_its_import_spoils_no_key(cell, monkeypatch):
    monkeypatch.syspath_prepend(".")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("late.py").write_text("def score():\n    return 0.125\n")
    cell(PLUGIN + "from late import score")
    Path("late.py").write_text("def score():\n    return 0.875\n")
    assert mine() == (False, 0.125)
    del sys.modules["late"]
    cell("from late import score")
    assert mine() == (False, 0.875)
    del sys.modules["late"]


@pytest.mark.parametrize(
    "edit",
    [
        "SCORE = 0.75",
        "def score():\n    return 0.75",
        "settings = {'score': np.array([0.75])}\nscore = lambda: settings['score'][0]",
        "import functools\nscore = functools.partial(max, 0, 0.75)",
        "class Holder:\n    value = 0.75\nscore = lambda holder=Holder(): holder.value",
    ],
)
def test_a_helper_in_another_cell_is_followed(cell, edit):
    cell(PLUGIN)
    assert mine() == (False, 0.25)
    cell(PLUGIN.replace("return SCORE", "# the same\n    return (\n        SCORE\n    )"))
    assert mine() == (True, 0.25)
    cell(edit)
    assert [mine(), mine()] == [(False, 0.75), (True, 0.75)]


def test_what_cannot_be_hashed_is_never_cached_and_a_log_is_no_change(cell):
    cell(PLUGIN + "log = []\ndef score():\n    log.append(1)\n    return SCORE")
    assert [mine()[0], mine()[0]] == [False, True]
    vars(sys.modules["notebook"])["lock"] = threading.Lock()
    cell("def score():\n    with lock:\n        return SCORE")
    assert [mine()[0], mine()[0]] == [False, False]


def test_force_fits_again_and_a_failure_loses_nothing(bench):
    text = PLUGIN.replace("return SCORE", "return float(open('score').read())")
    Path("score").write_text("0.25")
    from_file(text, seeds=[0, 1])
    Path("score").write_text("7")
    with pytest.raises(BenchError, match="must give a probability"):
        from_file(text, force=True)
    assert from_file(text) == (True, 0.25)
    Path("score").write_text("0.5")
    assert bench(f"run --model mine --data {DATA} --plugin mine.py --force").exit_code == 0
    assert from_file(text) == (True, 0.5)
    assert [path.name for path in Path().rglob("predictions*")] == ["predictions-seed0.csv"]


def test_an_edited_plugin_is_refused_until_it_is_run_again():
    from_file(PLUGIN)
    old, site = run("mine", DATA), run("site", DATA)
    Path("mine.py").write_text(PLUGIN.replace("0.25", "0.5"))
    uses = [
        lambda: compare("mine", "site", DATA, plugins=["mine.py"]),
        lambda: compare(old.folder, site.folder),
        lambda: predict(old.folder, DATA),
        lambda: explain(old.folder),
    ]
    for use in uses:
        with pytest.raises(BenchError, match=r"the code of mine has changed, in mine\.py"):
            use()
    new = run("mine", DATA)
    assert uses[0]().entries[0].record.key == new.experiment.key
    assert "the earlier one" in compare(old, new).notes[0]
    assert leaderboard()[1].read_text().count("| mine (mine version ") > 1


def test_a_cohort_is_keyed_by_what_the_model_reads(cohort):
    def cached(change):
        other = dataclasses.replace(cohort, subjects=[*map(change, cohort.subjects)])
        return [m for m in ("site", "pheno", "motion", "corr") if not run(m, other).cached]

    cached(lambda s: s)
    assert cached(lambda s: dataclasses.replace(s, motion=s.motion + 1)) == ["motion"]
    assert cached(lambda s: dataclasses.replace(s, phenotypes={"age": s.motion})) == ["pheno"]
    assert cached(lambda s: dataclasses.replace(s, runs=[Run(s.runs[0].series[1:])])) == ["corr"]
    assert len(cached(lambda s: dataclasses.replace(s, site=f"x{s.site}"))) == 4
    without_motion = [dataclasses.replace(s, motion=None) for s in cohort.subjects]
    assert explain(run("corr", cohort), data=dataclasses.replace(cohort, subjects=without_motion))


def test_a_new_recipe_field_at_its_default_changes_no_key(cohort, monkeypatch):
    def key():
        return Experiment.of(
            Model.named(NET), SplitCohort.of(CohortRequest.of(cohort), None)
        ).record.key

    before, method = key(), Recipe.method.fget
    monkeypatch.setattr(Recipe, "method", property(lambda self: method(self) | {"clip": None}))
    monkeypatch.setattr("boldbench.benchmark.runs.experiment.former_key", lambda record: None)
    assert key() == before


def test_a_third_partys_kernel_is_in_the_key_and_the_name(cohort, monkeypatch):
    @discovery.register("kernels", "careless")
    class Careless(Kernel):
        operations, priority = ("gelu",), 1000

        def run(self, call):
            return -call.reference()

    faulty = run(NET, cohort, recipe={"epochs": 1})
    assert faulty.experiment.label.endswith("[epochs=1 kernel careless]")
    assert not run(
        NET, cohort, recipe={"epochs": 1, "kernels": "reference"}, out="other"
    ).experiment.kernels
    monkeypatch.setattr(discovery, "_registered", {})
    run("site", cohort)
    with pytest.raises(BenchError, match="Run it first"):
        compare(NET, "site", cohort)
    sound = run(NET, cohort, recipe={"epochs": 1})
    assert not sound.cached
    assert sound.jobs[0].scores != faulty.jobs[0].scores
