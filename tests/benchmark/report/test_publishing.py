"""Marks, what is published of whom, and what a page may replace."""

import dataclasses
import json
import re
import shutil
from pathlib import Path

import lab
import numpy as np
import pytest

from boldbench.benchmark import check_leaderboard, compare, leaderboard, run, sweep
from boldbench.benchmark.report import figures, layout
from boldbench.benchmark.report.pages import Page
from boldbench.benchmark.stats.significance import Difference
from boldbench.plugins.baselines.prevalence import Majority
from boldbench.registry import BenchError, Run, register

DATA = "demo:subjects=120,rois=10,frames=64"
OUT = Path("leaderboards")
PUBLISHED = Path(__file__).parents[3] / "leaderboards"


pytestmark = pytest.mark.usefixtures("_unplotted")


def scored(model, data=DATA, **options):
    return run(model, data, split="kfold3", quiet=True, **options)


def rows(name="demo-kfold3", out=OUT):
    return {row.label: row for row in Page.read(out / name).rows}


def text(name="demo-kfold3"):
    return (OUT / f"{name}.md").read_text()


def register_noise(seeded):
    @register("baselines", "noise")
    class Noise(Majority):
        def fit(self, train, validation, context):
            super().fit(train, validation, context)
            self.rng = np.random.default_rng(context.seed if seeded else None)

        def predict(self, subjects):
            return self.rng.random(len(subjects))


def test_no_published_row_at_chance_shares_a_mark_or_a_colour_with_one_above_it():
    page = Page.read(PUBLISHED / "adhd200-aal-kfold5")
    for mark in (lambda row: row.verdict, lambda row: figures.COLOURS[figures._chance(row)]):
        above, rest = ({mark(r) for r in page.rows if r.above_chance == on} for on in (True, False))
        assert above
        assert rest
        assert not above & rest
    shown = (PUBLISHED / "adhd200-aal-kfold5.md").read_text()
    assert shown.index("inconclusive if not") < shown.index("| Model |")
    assert re.search(r"\| tangent\+combat \|.*\| above chance \| first \| series, corrected", shown)
    assert re.search(r"\| enc_dec \|.*\| not above chance \| worse \(p = 0.003, but 0.08 c", shown)


def test_a_page_and_compare_give_one_verdict():
    for model in ("corr", "tangent", "site", "motion"):
        scored(model)
    leaderboard()
    first, *others = rows().values()
    for row in others:
        found = compare(row.label, first.label, DATA, split="kfold3").summary()
        assert row.verdict == f"{found['a']['chance']}, {found['mark']}"
        assert row.difference.p == pytest.approx(found["p"], abs=1e-6)


def test_models_are_called_alike_only_by_a_test_with_the_power_to_say_so():
    assert Difference(0.01, p=0.5, detectable=0.04).verdict == "not significantly different"
    assert Difference(0.01, p=0.5, detectable=0.2).verdict == "inconclusive"
    assert Difference(-0.2, p=0.01, detectable=0.2).chance_verdict == "not above chance"


def test_a_lone_row_at_chance_and_an_undefined_auc_head_nothing():
    scored("corr", f"{DATA},effect=0")
    run("site", "demo:subjects=60,rois=4,sites=2,confound=1", split="kfold")
    index = leaderboard()[0].read_text()
    assert (rows()["corr"].verdict, rows("demo-kfold5")["site"].verdict) == (
        "not above chance",
        "no verdict",
    )
    assert "| none is above chance |" in index
    assert "corr" not in index.partition("| Cohort")[2]
    assert "no fold tests a case and a control from one site" in text("demo-kfold5")


def test_a_grid_is_ranked_by_its_choice_and_not_by_its_luckiest_member():
    Path("grid.toml").write_text(
        f'data = "{DATA}"\nsplit = "kfold3"\n[[grid]]\nmodel = "corr"\ncorr.c = [0.01, 1, 100]'
    )
    sweep("grid.toml", jobs=0)
    assert "corr (chosen among" in leaderboard()[0].read_text()
    assert [label for label, row in rows().items() if row.group == "ranked"] == [
        "corr (chosen among corr.c=0.01/1/100)"
    ]


@pytest.mark.parametrize("seeded", [True, False])
def test_every_seed_of_a_model_that_does_not_say_it_is_deterministic_counts(seeded):
    register_noise(seeded)
    assert compare(scored("noise"), scored("corr")).significant is None
    result = scored("noise", seeds=range(3))
    leaderboard()
    row = rows()["noise"]
    assert (row.random, row.value) == (
        True,
        pytest.approx(result.metrics.auc_within_site, abs=1e-6),
    )


def test_seeds_that_agree_show_a_model_to_be_deterministic():
    register("baselines", "steady")(type("Steady", (Majority,), {}))
    assert compare(scored("steady"), scored("corr")).significant is None
    assert compare(scored("steady", seeds=[0, 1]), scored("corr")).significant


def test_other_scores_for_a_published_seed_are_said_and_can_replace_the_row(bench):
    register_noise(seeded=False)
    scored("noise")
    leaderboard()
    before, again = rows()["noise"], scored("noise", force=True)
    file = OUT / "demo-kfold3/scores" / before.file
    assert f"To replace the row, delete {file}" in bench("leaderboard").stderr
    assert rows()["noise"] == before
    file.unlink()
    leaderboard()
    assert rows()["noise"].value == pytest.approx(again.metrics.auc_within_site, abs=1e-6)


def test_a_row_goes_with_its_scores_file():
    for model in ("corr", "motion", "site", "majority"):
        scored(model)
    leaderboard()
    shutil.rmtree("results")
    for gone, left in (
        ("majority", "not above chance, worse"),
        ("corr", "not above chance, no verdict"),
    ):
        (OUT / "demo-kfold3/scores" / rows()[gone].file).unlink()
        leaderboard()
        assert (gone in rows(), rows()["site"].verdict, check_leaderboard()) == (False, left, [])
    leaderboard(data=DATA)
    assert rows()["site"].difference.p is not None
    shutil.rmtree(OUT / "demo-kfold3/scores")
    leaderboard()
    assert [path.name for path in OUT.rglob("*") if path.is_file()] == ["README.md"]


def test_a_labs_scores_are_published_only_when_asked_for(bench):
    lab.write_lab(40)
    score = str(scored("pheno", "lab.toml").predictions.score[0])[:8].encode()
    assert "--share-scores" in bench("leaderboard").stderr
    scored("corr", "lab.toml", out="more")
    leaderboard("more")
    assert ({*rows("lab-kfold3")}, check_leaderboard()) == ({"pheno", "corr"}, [])
    assert not any(score in path.read_bytes() for path in OUT.rglob("*") if path.is_file())
    assert not (OUT / "lab-kfold3/scores").exists()
    assert bench("leaderboard --share-scores").exit_code == 0
    assert score in next(OUT.glob("*/scores/pheno*")).read_bytes()
    assert check_leaderboard(data="lab.toml") == []
    shutil.rmtree(OUT / "lab-kfold3/scores")
    shutil.rmtree("results")
    leaderboard()
    assert ({*rows("lab-kfold3")}, check_leaderboard()) == ({"pheno", "corr"}, [])


def test_a_cohort_that_is_made_from_a_public_one_is_private(cohort):
    scored("site", dataclasses.replace(cohort, name="ours"))
    scored("site", cohort, permute_labels=0)
    leaderboard()
    assert [path.parent.name for path in OUT.glob("*/scores")] == ["demo-null0-kfold3"]


def test_rows_and_pages_of_one_name_say_how_they_differ(cohort):
    def changed(**change):
        subjects = [
            dataclasses.replace(s, **{k: f(s) for k, f in change.items()}) for s in cohort.subjects
        ]
        return dataclasses.replace(cohort, subjects=subjects)

    rounded = changed(runs=lambda s: [Run(s.runs[0].series.round(2))])
    scored("pheno", cohort), scored("tangent", cohort), scored("length", cohort)
    scored("pheno", changed(phenotypes=lambda s: {"age": s.phenotypes["age"]}))
    scored("corr", rounded)
    scored("site", dataclasses.replace(cohort, subjects=cohort.subjects[2:]))
    index = leaderboard()[0].read_text()
    assert {"pheno (phenotypes age)", "pheno (phenotypes age, handedness, iq, sex)"} < {*rows()}
    assert layout.name(rows()["corr"]) == "corr ‡"
    assert "The series differ between corr and the other rows" in text()
    assert all(f", {count} subjects" in index for count in (78, 80))
    found = compare("corr", "tangent", rounded, split="kfold3")
    assert "The series differ between the two" in found.notes[-1]


@pytest.mark.parametrize(
    "name",
    [
        "demo-kfold3.md",
        *(
            f"demo-kfold3/{file}"
            for file in ("suite.toml", "table.csv", "summary.json", "forest.png")
        ),
    ],
)
def test_a_users_own_file_is_never_replaced(name):
    (OUT / name).parent.mkdir(parents=True)
    (OUT / name).write_text(
        mine := 'name = "mine"\ndata = "demo"\nphenotypes = true # for boldbench'
    )
    scored("site")
    with pytest.raises(BenchError, match=f"{name} was not written by"):
        leaderboard()
    assert [path.read_text() for path in OUT.rglob("*") if path.is_file()] == [mine]


def test_a_users_own_summary_is_no_page_and_a_damaged_one_of_ours_is_named():
    (OUT / "study").mkdir(parents=True)
    (OUT / "study/summary.json").write_text(json.dumps({"format": 7, "rows": []}))
    scored("site")
    assert (len(leaderboard()), check_leaderboard()) == (2, [])
    (OUT / "demo-kfold3/summary.json").write_text("{")
    with pytest.raises(BenchError, match=r"summary\.json is damaged"):
        leaderboard()


def test_publishing_again_or_reproducing_one_row_changes_no_file():
    def published():
        return {path: path.read_bytes() for path in OUT.rglob("*") if path.is_file()}

    for model in ("corr", "tangent", "site", "motion", "pheno", "sex"):
        scored(model, f"{DATA},effect=0.3")
    leaderboard()
    before = published()
    shutil.rmtree("results")
    leaderboard()  # from the summary alone
    assert published() == before
    scored("site", f"{DATA},effect=0.3", out="again")
    leaderboard("again")
    assert published() == before
