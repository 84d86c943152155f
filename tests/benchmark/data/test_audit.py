import dataclasses
import json
from pathlib import Path

import lab
import numpy as np
import pytest

from boldbench.benchmark import audit, load_cohort, run
from boldbench.benchmark.data.loading import split_cohort
from boldbench.benchmark.data.twins import find_twins
from boldbench.registry import BenchError, Run


def changed(cohort, change):
    subjects = [dataclasses.replace(s, **change(row, s)) for row, s in enumerate(cohort.subjects)]
    return dataclasses.replace(cohort, subjects=subjects)


@pytest.mark.renders
def test_the_report_and_its_figure(bench):
    lab.write_lab(40)
    lab.write_series("series/00101.csv", lab.series(0) * [1, 0, 1, np.nan, 1, 1])
    lab.write_series("series/00110.csv", lab.series(1, 21))
    lab.write_sheet(
        [lab.HEADER, *([*r[:2], r[2].replace("B", "$[b]^^$"), *r[3:]] for r in lab.rows(40))]
    )
    found = json.loads(bench("data check --data lab.toml --json").stdout)
    assert (found["flat_rois"], found["same_scan"]) == ({"2": 1, "4": 1}, [["00102", "00110"]])
    assert found["sites"][1] == {
        "name": "A", "cases": 10, "controls": 10, "frames": [20, 21, 22], "trs": [2.0],
        "with_flat_rois": 1, "with_missing_values": 1,
    }  # fmt: skip
    shown = bench("data check --data lab.toml").stdout
    assert all(words in shown for words in ("$[b]^^$", "00102 = 00110", "scan length"))
    assert Path("results/audit-lab.png").read_bytes().startswith(b"\x89PNG")


def test_each_shortcut_is_found_where_it_was_planted():
    null = load_cohort("demo:subjects=400,rois=4,effect=0")
    plants = {
        "site": lambda row, s: {"site": str(s.label if row % 9 else 1 - s.label)},
        "scan length": lambda row, s: {
            "runs": [Run(s.runs[0].series[: 50 + 9 * s.label + row % 9])]
        },
        "head motion": lambda row, s: {"motion": s.motion + s.label},
        "phenotypes": lambda row, s: {"phenotypes": {"iq": s.label + row % 2 / 2}},
    }
    for name, plant in plants.items():
        found = audit(changed(null, plant)).shortcuts
        measured = {key: one.auc for key, one in found.items() if not isinstance(one, str)}
        assert [key for key, auc in measured.items() if auc > 0.7] == [name]


def test_a_copy_is_found_when_rounded_rescaled_or_cut_and_nothing_else_is():
    cohort = load_cohort("demo:subjects=600,rois=20,frames=60")
    source = cohort.subjects[0].runs[0].series
    copies = {5: source, 70: (source * 30 + 9).round(), 599: source[:40]}
    assert find_twins(cohort) == []
    copied = changed(
        cohort, lambda row, s: {"runs": [*s.runs, Run(copies[row])]} if row in copies else {}
    )
    assert find_twins(copied) == [(0, 5, 70, 599)]


def test_a_settling_scanner_and_its_drift_make_no_twins(cohort):
    def raw(row, subject):
        frames = np.arange(len(subject.runs[0].series))[:, None]
        return {"runs": [Run(subject.runs[0].series + 1000 * 0.2**frames + 9 * frames)]}

    assert find_twins(changed(cohort, raw)) == []


@pytest.mark.parametrize("split", ["kfold", "loso"])
def test_no_split_parts_copies_or_their_relatives(cohort, split):
    def change(row, subject):
        if row in (1, 2):
            return {"runs": cohort.subjects[0].runs, "group": str(row)}
        return {"group": "2"} if row == 3 else {}

    for fold in split_cohort(changed(cohort, change), split)[1]:
        assert sum(min(rows) <= 3 for rows in dataclasses.astuple(fold)) == 1


def test_copies_that_cannot_be_kept_together_stop_only_models_that_read_series(cohort):
    copied = changed(cohort, lambda row, s: {"runs": cohort.subjects[0].runs})
    with pytest.raises(BenchError, match=r"sim00000 and sim00001.*the same scan"):
        run("enc_time", copied)
    assert run("site", copied).metrics == run("site", cohort).metrics


def test_a_scan_at_two_sites_sits_the_fold_out_and_the_model_runs(cohort):
    copied = changed(cohort, lambda row, s: {"runs": cohort.subjects[0].runs} if row == 1 else {})
    assert copied.subjects[0].site != copied.subjects[1].site
    assert len(run("corr", copied, split="loso").predictions.score) == 80


@pytest.mark.parametrize(
    "value",
    [
        lambda row, label: label,
        lambda row, label: 70 - 30 * label + row % 20,
        lambda row, label: (1, 3)[row % 2] if label else 2,
        lambda row, label: row if label else np.nan,
    ],
    ids=["the label", "a symptom score", "subtypes", "known only for cases"],
)
def test_a_phenotype_that_tells_the_label_is_refused(cohort, value):
    told = changed(
        cohort, lambda row, s: {"phenotypes": {**s.phenotypes, "dx2": value(row, s.label)}}
    )
    with pytest.raises(BenchError, match="'dx2' tells every subject's label"):
        run("pheno", told)
    assert run("stack", told, phenotypes=False).metrics.auc > 0.5
    assert audit(told).summary()["tell_the_label"] == ["dx2"]


def test_words_that_tell_the_label_are_refused_in_a_sweep_too(bench):
    lab.write_lab(40)
    subtypes = {"ADHD": ("combined", "inattentive"), "control": ("healthy",) * 2}
    rows = [[*r[:4], subtypes[r[1]][n // 2 % 2], r[5]] for n, r in enumerate(lab.rows(40))]
    lab.write_sheet([lab.HEADER, *rows])
    assert "'sex' tells every subject's label" in bench("sweep controls --data lab.toml").stderr
    assert not Path("results").exists()
