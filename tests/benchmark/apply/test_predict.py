import csv
import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

from boldbench.benchmark import audit, compare, load_cohort, predict, run
from boldbench.registry import BenchError, Run, Subjects

DATA = "demo:subjects=90,rois=10,frames=64"


@pytest.fixture
def halves():
    """Two cohorts of other people, from one population."""
    whole = load_cohort("demo:subjects=200,rois=10,frames=64")
    parts = (("old", whole.subjects[:120]), ("new", whole.subjects[120:]))
    return [
        dataclasses.replace(whole, name=name, subjects=own, holdout=frozenset(), simulated=False)
        for name, own in parts
    ]


def write_cohort(cohort, sheet=None, keys=""):
    Path("lab").mkdir(exist_ok=True)
    for subject in cohort.subjects:
        np.save(f"lab/{subject.id}.npy", subject.runs[0].series)
    table = ""
    if sheet:
        Path("lab/people.csv").write_text("\n".join(sheet))
        table = f'[participants]\nfile = "people.csv"\nid = "id"\n{keys}'
    Path("lab/lab.toml").write_text(f'series = "{{subject}}.npy"\n{table}')
    return "lab/lab.toml"


def test_a_new_cohort_gets_the_mean_logit_of_the_saved_models(halves):
    old, new = halves
    result = run("tangent", old)
    found = predict(result.folder, new)
    given = Subjects.of(new, range(80), ["series"])
    scores = np.array([result.estimator(fold).predict(given) for fold in range(5)])
    expected = np.log(scores / (1 - scores)).mean(0)
    np.testing.assert_allclose(np.log(found.scores / (1 - found.scores)), expected, atol=1e-4)
    assert found.metrics.auc > 0.9
    assert found.warnings == []


def test_on_its_own_cohort_it_warns_and_gives_the_held_out_scores(bench):
    result = run("corr", DATA, split="kfold")
    printed = bench(f"predict --data {DATA} --json", result.predictions_file)
    assert "90 of the 90 subjects were seen in training" in printed.stderr
    assert json.loads(printed.stdout)["metrics"] == pytest.approx(vars(result.metrics))


def test_a_training_scan_is_found_under_another_id_and_left_out_of_the_metrics():
    cohort = load_cohort(DATA)
    renamed = [dataclasses.replace(s, id=f"x{s.id}") for s in cohort.subjects]
    found = predict(run("corr", cohort), dataclasses.replace(cohort, subjects=renamed))
    assert found.measured.tolist() == [s.id in cohort.holdout for s in cohort.subjects]


def test_a_cohort_with_no_sheet_or_some_labels_is_scored(halves, bench):
    old, new = halves
    folder = run("corr", old).folder
    printed = bench(f"predict --data {write_cohort(new)} --out scored", folder).stdout
    assert "no metrics" in printed
    assert "None of them is a diagnosis" in printed
    with next(Path("scored").glob("*.csv")).open() as file:
        rows = list(csv.DictReader(file))
    assert {row["label"] for row in rows} == {""}
    expected = predict(folder, new).scores
    np.testing.assert_allclose([float(row["score"]) for row in rows], expected, atol=1e-5)
    assert "needs 'label'" in bench("run --model corr --data lab/lab.toml").stderr

    said = [f"{s.id},{s.label if n % 2 else 'pending'}" for n, s in enumerate(new.subjects)]
    file = write_cohort(new, ["id,dx", *said], 'label = "dx"\npositive = 1\nnegative = 0')
    found = predict(folder, file)
    assert (len(found.scores), found.measured.sum()) == (80, 40)


def test_phenotypes_are_matched_by_name_and_level(halves):
    def lab(cohort, sexes, columns):
        said = [
            f"{s.id},{s.label},{sexes[s.label if n else 1 - s.label]},9"
            for n, s in enumerate(cohort.subjects)
        ]
        keys = f'label = "dx"\npositive = 1\nnegative = 0\nphenotypes = {columns}'
        return write_cohort(cohort, ["id,dx,sex,age", *said], keys)

    result = run("pheno", lab(halves[0], "FM", ["sex"]))
    assert predict(result, lab(halves[1], "MM", ["age", "sex"])).scores.min() > 0.8
    assert predict(result, lab(halves[1], "FF", ["age", "sex"])).scores.max() < 0.2
    with pytest.raises(BenchError, match="Name and code sex=m as in training"):
        predict(result, lab(halves[1], "FM", ["age"]))


def test_other_rois_are_refused(halves):
    old, new = halves
    coded = [str(2001 + roi) for roi in range(10)]
    result = run("corr", dataclasses.replace(old, atlas="aal", rois=coded))
    assert predict(result, dataclasses.replace(new, atlas="aal")).metrics
    for other in ({"atlas": "ez"}, {}, {"atlas": "aal", "rois": coded[::-1]}):
        with pytest.raises(BenchError, match="give --same-rois"):
            predict(result, dataclasses.replace(new, **other))
    assert predict(result, new, same_rois=True).metrics
    with pytest.raises(BenchError, match="different parcellations"):
        predict(result, "demo:subjects=20,rois=11", same_rois=True)


@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [("FM", ["girl", "boy"], "'boy' and 'girl', which the models never saw"),
     ("FM", ["boy", "M"], "'boy', which"), ("01", "12", "only as 0 or 1, and here it is also 2")],
)  # fmt: skip
def test_a_phenotype_that_is_coded_otherwise_is_refused(halves, trained, given, message):
    def lab(cohort, sexes):
        said = [f"{s.id},{s.label},{sexes[n % 2]}" for n, s in enumerate(cohort.subjects)]
        keys = 'label = "dx"\npositive = 1\nnegative = 0\nphenotypes = ["sex"]'
        return write_cohort(cohort, ["id,dx,sex", *said], keys)

    result = run("pheno", lab(halves[0], trained))
    with pytest.raises(BenchError, match=message):
        predict(result, lab(halves[1], given))


@pytest.mark.parametrize(
    "change", [lambda s: s.round(1), lambda s: s[4:], lambda s: (s[10:-5] * 40 + 900).round()]
)
def test_predict_and_the_audit_recognise_the_same_copies(halves, change):
    old, new = halves
    copies = [
        dataclasses.replace(s, id=f"x{s.id}", runs=[Run(change(s.runs[0].series))])
        for s in old.subjects[:30]
    ]
    found = predict(run("corr", old), dataclasses.replace(new, subjects=[*new.subjects, *copies]))
    assert found.trained_on.any(0).tolist() == [False] * 80 + [True] * 30
    twins = audit(dataclasses.replace(old, subjects=[*old.subjects, *copies])).twins
    assert twins == [[s.id, f"x{s.id}"] for s in old.subjects[:30]]


def test_applied_scores_are_never_taken_for_the_training_cohorts(halves):
    old, new = halves
    files = [predict(run(model, old), new).file for model in ("corr", "pheno")]
    with pytest.raises(BenchError, match="Scores that `bench predict` wrote cannot be used"):
        compare(*files)
