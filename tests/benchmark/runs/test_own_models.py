"""A user's classifier, module or file of scores, from `run` to a page."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression, Perceptron
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from torch import nn

from boldbench.benchmark import (
    Result,
    audit,
    check,
    cohort_from_arrays,
    compare,
    explain,
    export_folds,
    import_scores,
    leaderboard,
    list_results,
    load_cohort,
    predict,
    read_leaderboard,
    run,
    sweep,
)
from boldbench.registry import BenchError, from_sklearn, from_torch
from boldbench.registry.naming import discovery

pytestmark = pytest.mark.usefixtures("_one_thread")

DATA, OTHER = "demo:subjects=80,rois=8,effect=4", "demo:subjects=30,rois=8,frames=64,seed=1"
PLUGIN = """
from sklearn.svm import SVC
from torch import nn
from boldbench.registry import from_sklearn, from_torch, register

register("baselines", "my_svc")(from_sklearn(SVC(C=1), "tangent"))
register("baselines", "my_net")(
    from_torch(lambda rois: nn.Sequential(nn.Flatten(), nn.Linear(rois**2, 2)), "connectivity")
)
"""


def plain_loop():
    """With scikit-learn and nilearn alone, over the exported folds."""
    from nilearn.connectome import ConnectivityMeasure

    cohort, folds = load_cohort(DATA), export_folds(DATA, split="kfold")
    measure = ConnectivityMeasure(kind="correlation", vectorize=True, discard_diagonal=True)
    ids = [subject.id for subject in cohort.subjects]
    x = pd.DataFrame(
        measure.fit_transform([s.runs[0].series.astype(float) for s in cohort.subjects]), ids
    )
    y = pd.Series([subject.label for subject in cohort.subjects], ids)
    for _, rows in folds.groupby("fold"):
        train, test = rows[rows.role != "test"], rows[rows.role == "test"]
        fitted = LogisticRegression().fit(x.loc[train.subject], y[train.subject])
        folds.loc[test.index, "score"] = fitted.predict_proba(x.loc[test.subject])[:, 1]
    return folds


def test_a_classifier_gives_a_plain_loops_scores_and_importing_them_no_difference(bench):
    result, folds = run(LogisticRegression(), DATA, split="kfold"), plain_loop()
    both = result.to_frame().merge(folds, on=["subject", "fold"], validate="1:1")
    np.testing.assert_allclose(both.score_x, both.score_y, atol=1e-5)
    assert len(both) == 80

    assert bench(f"folds --data {DATA} --split kfold").exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv("folds.csv"), folds.drop(columns="score"))
    folds.to_csv("scores.csv", sep=";", decimal=",", index=False)
    said = bench(f"import scores.csv --name in_r --data {DATA} --split kfold --deterministic")
    assert "were supplied, and not run here" in said.stdout
    assert compare(result, "in_r").difference.value == 0
    assert "+0.000" in bench(f"compare in_r {result.model} --data {DATA} --split kfold").stdout
    assert "not run here" in leaderboard()[1].read_text()
    assert bench("leaderboard --check").exit_code == 0
    with pytest.raises(BenchError, match="no saved model"):
        predict(import_scores(folds, "in_r", DATA, split="kfold"), OTHER)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.iloc[1:], "1 score lacking, such as sim"),
        (lambda t: t.assign(fold=t.fold + 1), "numbered from 1"),
        (lambda t: t.assign(fold=t.fold.to_numpy()[::-1]), "a fold that does not test"),
        (lambda t: t.assign(subject="x" + t.subject), "80 scores for someone who is not"),
        (lambda t: pd.concat([t, t.iloc[:1]]), "An earlier row"),
        (lambda t: t.assign(score=-2.0), "from 0 to 1"),
        (lambda t: t.assign(score=np.nan), "from 0 to 1"),
        (lambda t: pd.concat([t.assign(seed=0), t.assign(seed=1).iloc[1:]]), "seed 1 of"),
        (lambda t: t.drop(columns="fold"), "no column 'fold'"),
    ],
)
def test_an_import_must_cover_exactly_the_test(change, message):
    table = export_folds(DATA, split="kfold").query("role == 'test'").assign(score=0.5)
    with pytest.raises(BenchError, match=message):
        import_scores(change(table), "mine", DATA, split="kfold")
    assert not Path("results").exists()


def test_supplied_scores_take_no_models_name_and_folds_replace_no_other_file():
    with pytest.raises(BenchError, match="to an installed model"):
        import_scores("scores.csv", "tangent")
    Path("notes.csv").write_text("mine")
    with pytest.raises(BenchError, match="would be lost"):
        export_folds(DATA, "notes.csv")


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), SVC()),
        make_pipeline(SelectKBest(k=5), KNeighborsClassifier()),
        make_pipeline(StandardScaler(copy=False), Perceptron()),
        RandomForestClassifier(10),
        HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=3),
        from_sklearn(GridSearchCV(SVC(), {"C": [1, 10]}, cv=2), "tangent"),
        (LogisticRegression(), "combat"),
    ],
)
def test_a_saved_classifier_is_restored_where_it_was_never_defined(model, monkeypatch):
    result = run(model, DATA)
    assert result.metrics.auc > 0.8
    monkeypatch.setattr(discovery, "_registered", {})
    again = predict(result.folder, DATA).to_frame().merge(result.to_frame(), on="subject")
    np.testing.assert_allclose(again.score_x, again.score_y, atol=1e-6)


def test_a_classifier_is_keyed_by_its_parameters_and_seeded_by_the_job():
    first, other = run(SVC(), DATA), run(SVC(C=2), DATA)
    assert (run(SVC(), DATA).cached, other.cached) == (True, False)
    assert compare(first, SVC(C=2)).notes == []
    forest = RandomForestClassifier(5, random_state=3)
    seeds = run(forest, DATA, seeds=[0, 1])
    assert seeds.jobs[0].scores != seeds.jobs[1].scores
    assert run(forest, DATA, force=True).jobs[0].scores == seeds.jobs[0].scores
    assert not hasattr(forest, "estimators_")
    assert (first.experiment.deterministic, seeds.experiment.deterministic) == (True, False)


def test_one_that_cannot_be_saved_is_scored_and_says_so_when_needed():
    spread = FunctionTransformer(lambda runs: [np.cov(run.T).ravel() for run in runs])
    result = run(from_sklearn(make_pipeline(spread, SVC()), "series"), DATA)
    assert result.metrics.auc > 0.8
    with pytest.raises(BenchError, match="could not be saved"):
        predict(result, OTHER)


class Net(nn.Module):
    def __init__(self, rois, last=lambda out: out, outputs=1):
        super().__init__()
        self.frame, self.out, self.last = nn.Linear(rois, 16), nn.LazyLinear(outputs), last

    def forward(self, series):
        return self.last(self.out(self.frame(series).abs().mean(1)))


@pytest.mark.parametrize(
    "model",
    [
        Net,
        from_torch(lambda rois: Net(rois, outputs=2)),
        from_torch(lambda rois: Net(rois, lambda out: out.squeeze()), "series"),
    ],
)
def test_a_module_trains_on_the_one_trainer(model):
    result = run(model, DATA, recipe={"lr": 0.03, "epochs": 12, "repeats": 4, "patience": None})
    assert (result.metrics.auc > 0.8, len(result.history())) == (True, 12)
    assert len(predict(result, OTHER).to_frame()) == 30
    assert len(explain(result).to_frame()) == 8
    assert "failed" not in {outcome.status for outcome in check(model)}


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: from_torch(lambda rois: Net(rois + 1)),
            r"\(subject, frame, ROI\) = \(2, 60, 190\)",
        ),
        (
            lambda: from_torch(lambda rois: nn.Conv1d(rois, 1, 3)),
            r"\(subject, frame, ROI\) = \(32, 60, 8\)",
        ),
        (lambda: from_torch(lambda rois: nn.Linear(rois, 1)), r"\(32, 2\).* It gave \(32, 60, 1\)"),
        (lambda: from_torch(lambda rois: nn.GRU(rois, 1)), "It gave a tuple"),
        (
            lambda: from_torch(lambda rois: Net(rois, lambda out: out.sigmoid().squeeze(1))),
            "ends in a Sigmoid",
        ),
        (lambda: from_torch(nn.Linear), "number of ROIs alone"),
        (lambda: Net(8), "new, untrained module"),
        (lambda: LinearRegression(), "not a scikit-learn classifier"),
        (lambda: SVC, r"as in SVC\(\)"),
        (lambda: from_sklearn(SVC(), "tangnet"), "Did you mean 'tangent'"),
        (lambda: from_sklearn(SVC(), "series"), "a list of .* arrays"),
        (lambda: 3, "A model is a name"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(BenchError, match=message):
        run(make(), DATA)


def test_both_work_from_a_file_in_a_sweep_and_an_edit_is_noticed(bench):
    Path("mine.py").write_text(PLUGIN)
    Path("suite.toml").write_text(f'data = "{DATA}"\nmodels = ["my_svc", "my_net"]')
    assert sweep("suite.toml", plugins=["mine.py"]).counts["done"] == 2
    assert bench(f"compare my_svc my_net --data {DATA} --plugin mine.py").exit_code == 0
    line = f"-m boldbench.benchmark run --data {DATA} --plugin mine.py --json --model my_svc"
    assert json.loads(subprocess.check_output([sys.executable, *line.split()]))["cached"]
    Path("mine.py").write_text(PLUGIN.replace("C=1", "C=2").replace("2, 2)", "2, 1)"))
    assert not any(run(name, DATA, plugins=["mine.py"]).cached for name in ("my_svc", "my_net"))
    assert sorted("outdated" in one.state for one in list_results()) == [False, False, True, True]


def test_what_is_stored_is_listed(bench):
    whole, part = run("corr", DATA), run("site", DATA, split="kfold", folds=[0, 1])
    damaged = run("majority", DATA).folder / "fold0-seed0/job.json"
    damaged.write_text("{")
    states = {one.model: one for one in list_results()}
    assert (states["corr"].auc_within_site, states["corr"].folder) == (
        whole.metrics.auc_within_site,
        whole.folder,
    )
    assert (states[part.model].state, states["majority"].state[:7]) == ("2 of 5 jobs", "damaged")
    assert "3 results" in bench("results").stdout
    assert len(json.loads(bench("results --json").stdout)) == 3


@pytest.mark.renders
def test_a_notebook_gets_frames_figures_and_short_reprs():
    first, second = run("corr", DATA, split="kfold"), run("site", DATA, split="kfold")
    page = read_leaderboard(leaderboard()[1])
    for shown in (first, compare(first, second), audit(DATA), page):
        assert (len(repr(shown)) < 200, "<table" in shown._repr_html_()) == (True, True)
        assert len(shown.to_frame()) > 1
        assert shown.plot()._repr_png_().startswith(b"\x89PNG")
    assert first.by_frame("fold").auc.tolist() == [m.auc for m in first.by("fold").values()]
    assert "tangent" in {*read_leaderboard("adhd200-aal-kfold5").to_frame().model}
    assert compare(Result.load(first.folder), "site").difference.value > 0.3


def test_arrays_and_a_dataframe_are_read_as_a_cohort_file_would_be():
    rng = np.random.default_rng(0)
    arrays = [rng.normal(size=(30 + row, 4)) for row in range(6)]
    table = pd.DataFrame(
        {
            "dx": ["ADHD", "ADHD", "TD", "TD", None, "ADHD"],
            "Site": "<b>",
            "age": [8, 10, 9, np.nan, 7, 9],
            "sex": list("MMFMFF"),
        },
        pd.Index(list("aabcde"), name="participant_id"),
    )
    cohort = cohort_from_arrays(arrays, table, "dx", phenotypes=["age", "sex"], tr=2)
    found = [
        (s.id, s.label, [len(r.series) for r in s.runs], dict(s.phenotypes))
        for s in cohort.subjects
    ]
    assert found[:3] == [
        ("a", 1, [30, 31], {"age": 9, "sex=m": 1}),
        ("b", 0, [32], {"age": 9, "sex=m": 0}),
        ("c", 0, [33], {"sex=m": 1}),
    ]
    assert ([*cohort.left_out.values()], cohort.sites) == ([["d"]], ("<b>",))
    for given, labels, message in (
        (arrays[1:], table, "5 series and 6 rows"),
        ([one.T for one in arrays], table, "Each is frames × ROIs"),
        ([np.corrcoef(one.T) for one in arrays], table, "connectivity matrix"),
        (arrays, table.fillna({"dx": "ASD"}), "Labels are binary"),
    ):
        with pytest.raises(BenchError, match=message):
            cohort_from_arrays(given, labels, "dx")
