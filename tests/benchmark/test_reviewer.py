"""Matching, subsets, targets, corrections, repeats, transfer and permutations."""

import dataclasses
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from neuroCombat import neuroCombat
from scipy import stats
from sklearn.linear_model import LinearRegression

from boldbench.benchmark import (
    check,
    compare,
    explain,
    export_folds,
    leaderboard,
    load_cohort,
    predict,
    run,
    sweep,
)
from boldbench.benchmark.data.request import CohortRequest
from boldbench.benchmark.runs.experiment import SplitCohort
from boldbench.benchmark.runs.null import Shuffler
from boldbench.plugins.corrections.combat import Combat
from boldbench.plugins.corrections.deconfound import Deconfound
from boldbench.registry import BenchError, Cohort, Fold, Run, Subject

pytestmark = pytest.mark.usefixtures("_one_thread")

DATA = "demo:subjects=80,rois=8,frames=64,sites=2"


def planted(through, count=300):
    """Two ROIs are coupled through the label, or through sex or a site that follows it loosely."""
    rng, subjects = np.random.default_rng(0), []
    for number in range(count):
        label = number % 2
        follows = int(rng.random() < (0.8 if label else 0.2))
        sex, site = (
            follows if through == name else int(rng.random() < 0.5) for name in ("sex", "site")
        )
        series = rng.normal(size=(60, 6))
        series[:, 1] += series[:, 0] * {"sex": sex, "site": site, "label": label}[through]
        phenotypes = {"sex": sex, "age": rng.uniform(8, 16)}
        subjects.append(
            Subject(f"s{number:03}", label, "AB"[site], [Run(series)], phenotypes, rng.random())
        )
    return Cohort(through, subjects, range(6))


def test_a_signal_that_comes_only_through_sex_is_removed():
    cohort = planted("sex")
    plain, control = (run(name, cohort, phenotypes=False) for name in ("corr", "sex"))
    assert min(plain.metrics.auc_within_site, control.metrics.auc_within_site) > 0.7
    assert (plain.metrics.auc_matched, control.metrics.auc_matched) == (
        pytest.approx(0.5, abs=0.1),
        0.5,
    )
    corrected = run("corr+deconfound", cohort, phenotypes=False)
    assert corrected.metrics.auc_within_site == pytest.approx(0.5, abs=0.1)
    assert corrected.summary()["imaging_only"]
    assert not compare(plain, control, metric="auc_matched").significant
    page = leaderboard()[1].read_text()
    assert ("Matched AUC" in page, "series, corrected for age, sex, motion" in page) == (True, True)


def test_one_through_the_site_is_removed_and_a_true_effect_survives():
    by_site, true = planted("site"), planted("label")
    assert run("corr", by_site).metrics.auc > 0.7
    assert run("corr+combat", by_site).metrics.auc == pytest.approx(0.5, abs=0.1)
    assert run("corr+combat+deconfound", true).metrics.auc_matched > 0.95


def test_the_matched_auc_is_a_loop_over_pairs():
    cohort = load_cohort(f"{DATA},effect=0.2")
    result = run("corr", cohort, split="kfold")
    rows = result.to_frame()
    rows["sex"] = rows.subject.map({s.id: s.phenotypes["sex"] for s in cohort.subjects})
    pairs = rows[rows.label == 1].merge(rows[rows.label == 0], on=["fold", "site", "sex"])
    assert result.metrics.auc_matched == pytest.approx((pairs.score_x > pairs.score_y).mean())
    unmatched = run("corr", dataclasses.replace(cohort, match=[]), split="kfold")
    assert (unmatched.cached, unmatched.metrics.auc_matched) == (True, None)


def test_combat_is_neurocombats():
    rng, site = np.random.default_rng(0), np.repeat(["a", "b", "c"], [20, 9, 4])
    scale, shift = rng.uniform(0.5, 2, (2, 3, 40))[:, np.unique(site, return_inverse=True)[1]]
    features, ours = rng.normal(size=(33, 40)) * scale + shift, Combat()
    ours.fit(features, {"site": site[:, None]})
    theirs = neuroCombat(features.T, pd.DataFrame({"site": site}), "site")["data"].T
    np.testing.assert_allclose(ours.correct(features, {"site": site[:, None]}), theirs, atol=1e-3)

    features[:, 0], site[0] = 1, "d"  # a flat feature, and a site of one
    ours.fit(features, {"site": site[:, None]})
    assert np.isfinite(ours.correct(features, {"site": site[:, None]})).all()


def test_deconfound_leaves_a_regressions_residuals():
    rng, ours = np.random.default_rng(0), Deconfound()
    given = {"age": rng.normal(10, 2, (30, 1)), "sex": rng.integers(2, size=(30, 1))}
    design, features = np.hstack([*given.values()]), rng.normal(size=(30, 5)) + given["age"]
    ours.fit(features, given)
    residuals = features - LinearRegression().fit(design, features).predict(design)
    np.testing.assert_allclose(ours.correct(features, given), residuals + features.mean(0))


@pytest.mark.parametrize("model", ["tangent+combat+deconfound", "spectrum+deconfound:of=site/iq"])
def test_a_corrected_model_is_checked_explained_and_applied(model):
    assert "failed" not in {outcome.status for outcome in check(model)}
    result = run(model, DATA)
    again = predict(result, DATA).to_frame().merge(result.to_frame(), on="subject")
    np.testing.assert_allclose(again.score_x, again.score_y, atol=1e-5)
    assert len(explain(result.folder).to_frame()) == 8


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("tangent+combat", {}),
        ("tangent+deconfound", {}),
        ("sex", {}),
        ("tangent", {"where": "age>9"}),
        ("tangent", {"target": "sex"}),
        ("tangent", {"split": "kfold:repeats=2,train=0.5"}),
        ("tangent", {"permutations": 2}),
        ("tangent", {"test_data": True}),
    ],
)
def test_no_test_subjects_label_or_series_reaches_another_score(model, options):
    cohort, options = load_cohort(DATA), dict(options)
    if options.pop("test_data", None):
        parts = [Cohort(name, cohort.subjects[i::2], cohort.rois) for i, name in enumerate("ab")]
        tested = [subject.id for subject in parts[1].subjects]

        def scores(change):
            test = dataclasses.replace(parts[1], subjects=[*map(change, parts[1].subjects)])
            return run(model, parts[0], test_data=test).jobs[0].scores
    else:
        fold = SplitCohort.of(
            CohortRequest.of(cohort, where=options.get("where", ())), options.pop("split", "kfold")
        )
        tested = [fold.cohort.subjects[row].id for row in fold.folds[0].test]

        def scores(change):
            subjects = [change(s) if s.id in tested else s for s in cohort.subjects]
            changed = dataclasses.replace(cohort, subjects=subjects)
            return (
                run(model, changed, split=[Fold(**vars(fold.folds[0]))], **options).jobs[0].scores
            )

    def flipped(subject):
        sex = {"sex": 1 - subject.phenotypes["sex"]} if "target" in options else {}
        return dataclasses.replace(
            subject, label=1 - subject.label, phenotypes={**subject.phenotypes, **sex}
        )

    def other_scan(subject):
        runs = [Run(np.random.default_rng(0).normal(size=(64, 8)))]
        return dataclasses.replace(subject, runs=runs) if subject.id == tested[0] else subject

    before = scores(lambda subject: subject)
    assert scores(flipped) == before
    assert scores(other_scan)[1:] == pytest.approx(before[1:], abs=1e-6)


def test_subsets_and_targets_read_phenotypes_that_the_model_does_not_get(bench):
    whole = {subject.id: subject for subject in load_cohort(DATA).subjects}
    line = f"run --model stack --data {DATA} --split kfold3 --json --target age>12"
    said = json.loads(
        bench(line, "--where", "sex = 1", "--where", "site!=site-2", "--no-phenotypes").stdout
    )
    rows = pd.read_csv(said["predictions"])
    assert {*rows.subject} == {
        id for id, s in whole.items() if (s.phenotypes["sex"], s.site) == (1, "site-1")
    }
    assert rows.label.tolist() == [whole[id].phenotypes["age"] > 12 for id in rows.subject]
    assert load_cohort(DATA, target="age>12").phenotypes == ("handedness", "iq", "sex")

    page = leaderboard()[1]
    assert "where sex=1, where site!=site-2, target age\\>12" in page.read_text().splitlines()[0]
    (command,) = pd.read_csv(page.with_suffix("") / "table.csv").command
    assert "Read from disk" in bench("", *shlex.split(command)[1:]).stdout
    assert sweep(page.with_suffix("") / "suite.toml").results[0].predictions_file == Path(
        said["predictions"]
    )
    assert len(explain(Path(said["predictions"]).parent).to_frame()) == 8


def test_a_phenotype_of_words_is_asked_for_in_words():
    subjects = [
        dataclasses.replace(s, phenotypes={"Gender=m": s.phenotypes["sex"]})
        for s in load_cohort(DATA).subjects
    ]
    cohort = Cohort("words", subjects, range(8), levels={"Gender": ["f", "m"]})
    males = [int(s.phenotypes["Gender=m"]) for s in cohort.subjects]
    assert len(load_cohort(cohort, where="sex=Female")) == males.count(0)
    assert [s.label for s in load_cohort(cohort, target="sex").subjects] == males


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("corr", {"where": "__import__('os')"}, "Write one condition"),
        ("corr", {"where": "8<age<12"}, "Write one condition"),
        ("corr", {"where": "agee>9"}, "Did you mean 'age'"),
        ("corr", {"where": "sex=male"}, "a number, such as 0, 1"),
        ("corr", {"where": "site=site-9"}, "Nobody's site"),
        ("corr", {"where": "age>99"}, "Nobody in demo has age>99"),
        ("corr", {"target": "age"}, "Labels are binary"),
        ("sex", {"target": "sex"}, "reads sex, which demo lacks"),
        ("corr+combat", {"split": "loso"}, "no training subject from the site"),
        ("corr+deconfound:of=age/agee", {}, "reads agee"),
        ("mean_mlp+combat", {}, "a table of features"),
        ("corr", {"test_data": "demo:rois=9,subjects=20"}, "different parcellations"),
        ("corr", {"test_data": DATA}, "the same scan"),
        ("corr", {"test_data": f"{DATA},seed=1", "split": "kfold"}, "takes no --split"),
    ],
)
def test_what_cannot_be_asked_is_refused(model, options, message):
    with pytest.raises(BenchError, match=message):
        run(model, DATA, **options)


@pytest.mark.renders
def test_repeats_are_one_result_and_shares_make_a_learning_curve(bench):
    repeated = run("corr", DATA, split="kfold:repeats=3")
    assert {*repeated.to_frame().groupby("subject").size()} == {3}
    assert len({tuple(job.subjects) for job in repeated.jobs}) == 15

    splits = [f"kfold:train={share}" for share in (0.25, 0.5, 1)]
    rows = [{*map(tuple, export_folds(DATA, split=split).to_numpy())} for split in splits]
    assert rows[0] < rows[1] < rows[2]
    assert len({frozenset(row for row in own if row[2] == "test") for own in rows}) == 1
    few, _, whole = (run("corr", DATA, split=split) for split in splits)
    assert (few.experiment.trained, whole.experiment.trained) == (pytest.approx(17, abs=2), 64)
    assert "trained on different subjects" in compare(few, whole).notes[0]
    index = leaderboard()[0].read_text()
    (picture,) = Path("leaderboards").glob("learning-*.png")
    assert (picture.name in index, bench("leaderboard --check").exit_code) == (True, 0)


def test_another_cohort_is_an_ordinary_test(bench):
    other = "demo:subjects=60,rois=8,frames=64,seed=1"
    results = [run(name, DATA, test_data=other) for name in ("corr", "site")]
    (job,) = results[0].jobs
    assert (len(job.subjects), results[0].experiment.trained) == (60, 80)
    assert compare(results[0].folder, "site").difference.interval
    assert "tested on demo:" in leaderboard()[1].read_text().splitlines()[0]


@pytest.mark.renders
def test_permutations_resume_and_make_no_page(bench):
    line = f"run --model corr --data {DATA} --split kfold2 --json --permutations"
    assert json.loads(bench(line, 50).stdout)["permutation_p"] == 1 / 51
    more = bench(line, 59)
    assert (json.loads(more.stdout)["permutation_p"], more.stderr.count("saved")) == (1 / 60, 2)
    _, page = leaderboard()
    assert "| 59 | 0.017 |" in page.read_text()
    assert (page.with_suffix("") / "nulls.png").exists()


def test_a_draw_is_an_ordinary_run_on_its_labels():
    cohort = load_cohort(DATA)
    result = run("tangent", cohort, split="kfold2", permutations=3)
    labels = Shuffler(result.data)(2)
    subjects = [
        dataclasses.replace(s, label=int(label))
        for s, label in zip(cohort.subjects, labels, strict=True)
    ]
    plain = run("tangent", dataclasses.replace(cohort, subjects=subjects), split=result.data.folds)
    assert result.null.draws[2] == pytest.approx(plain.metrics.auc_within_site)
    counts = [one.to_frame().groupby(["fold", "site"]).label.sum() for one in (result, plain)]
    assert counts[0].equals(counts[1])


def test_null_p_values_are_uniform():
    data = "demo:subjects=40,rois=5,frames=32,effect=0,confound=0.5,seed={}"
    ps = [
        run("corr:c=1", data.format(seed), split="kfold2", permutations=9, quiet=True).permutation_p
        for seed in range(30)
    ]
    assert stats.chisquare(np.histogram(ps, [0, 0.35, 0.65, 1.01])[0], [9, 9, 12]).pvalue > 0.01


def test_robustness_asks_everything_that_applies(bench):
    line = f"sweep robustness --data {DATA} --test-data {DATA},seed=1 --permutations 3"
    printed = bench(f"{line} --model spectrum --jobs 0")
    assert printed.exit_code == 0, printed.output
    asked = (
        "+combat",
        "+deconfound",
        "3 permutations",
        "repeats=5",
        "loso",
        "train=0.25",
        "where sex=1",
        "target sex",
        "tested on",
    )
    assert [words for words in asked if words not in printed.stdout] == []
    said = bench(f"status robustness --data {DATA} --model mean_mlp").stdout
    assert "Left out: mean_mlp does not work on a table of features" in said
