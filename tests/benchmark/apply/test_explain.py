import csv
import dataclasses
import re
from pathlib import Path
from types import SimpleNamespace

import nibabel
import numpy as np
import pandas
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.utils import Bunch

from boldbench.benchmark import explain, load_cohort, run
from boldbench.benchmark.apply.importance import ImportanceSums
from boldbench.benchmark.apply.regions import load_regions
from boldbench.benchmark.data.loading import split_cohort
from boldbench.plugins.baselines.prevalence import Majority
from boldbench.plugins.datasets.demo import Demo
from boldbench.registry import BenchError, Subjects, register

pytestmark = pytest.mark.usefixtures("_one_thread")

DATA = "demo:subjects=240,rois=24"
PLANTED = np.isin(np.arange(24), Demo(rois=24).planted)
TINY = "enc_dec:width=32,hidden=64,heads=1+local5+rank4+coattn1"


def table(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


@pytest.mark.renders
def test_tangent_recovers_the_planted_rois_and_edges_and_names_them(bench):
    places = np.random.default_rng(0).uniform(-40, 40, (24, 3))
    lines = [f"{roi + 1},area <{roi + 1}>,{x},{y},{z}" for roi, (x, y, z) in enumerate(places)]
    Path("regions.csv").write_text("\n".join(["id,name,x,y,z", *lines[::-1]]))
    folder = run("tangent", DATA, split="kfold").folder
    assert "ROIs are stable" in bench("explain --regions regions.csv --out told", folder).stdout
    rows = sorted(table("told/rois.csv"), key=lambda row: int(row["roi"]))
    assert roc_auc_score(PLANTED, [float(row["importance"]) for row in rows]) > 0.9
    assert rows[4]["name"] == "area <5>"
    for edge in table("told/edges.csv")[:10]:
        assert PLANTED[[int(edge["roi_a"]) - 1, int(edge["roi_b"]) - 1]].all()
    report = Path("told/report.md").read_text()
    assert "area <" not in report
    links = re.findall(r"\]\((\S+)\)", report)
    assert {"rois-brain.png", "edges-brain.png"} <= {*links}
    assert all(Path("told", link).is_file() for link in links)


def test_with_no_effect_nothing_is_stable():
    for seed in range(3):
        found = explain(run("tangent", f"{DATA},effect=0,seed={seed}", split="kfold"))
        assert "Nothing is stable" in found.report.read_text()
        assert not found.edges.stable.any()


def test_stability_has_few_false_alarms_with_the_model_refitted():
    alarms = 0
    for seed in range(200):
        rng, tally, fold = (
            np.random.default_rng(seed),
            ImportanceSums(range(200)),
            np.arange(200) // 40,
        )
        features, labels = rng.normal(size=(200, 30, 8)), np.arange(200) % 2
        for held in range(5):
            weights = np.tensordot(labels[fold != held] - 0.5, features[fold != held], 1)
            shares = (features[fold == held] * weights).sum(2)
            tally.add([shares], labels[fold == held], np.zeros(40), np.flatnonzero(fold == held))
        alarms += tally.importance().stable.any()
    assert alarms <= 14  # 5% of 200, and the error of counting


def test_the_transformers_importance_and_maps():
    recipe = {"epochs": 7, "lr": 3e-3, "batch_size": 32}
    result = run(TINY, DATA, split="kfold3", recipe=recipe, phenotypes=False)
    found = explain(result, subjects=["sim00007"])
    assert roc_auc_score(PLANTED, found.rois.value) > 0.75
    occluded = explain(result, occlude=True, out="occluded")
    assert roc_auc_score(PLANTED, occluded.rois.value) > 0.75

    maps = {site.kind: own for site, own in found.maps.items()}
    assert maps["co-attention"].shape == (240, 24, 60)
    np.testing.assert_allclose(maps["co-attention"].sum(2), 1, atol=1e-5)
    np.testing.assert_allclose(maps["kept"].sum(1), 4, atol=1e-5)
    saved = np.load(found.report.with_name("co-attention-decoder.joint.attention.npz"))
    assert sorted(saved["subjects"]) == [f"sim{n:05}" for n in range(240)]
    with pytest.raises(BenchError, match="tests a subject called 'nobody'"):
        explain(result, subjects=["nobody"])


@pytest.mark.parametrize(
    "model",
    [
        "sc_cnn_attention",
        "bnt+rank5",
        "enc_roi:width=32+fc",
        "fcnet",
        "bolt",
        "stack",
        "site",
        "length",
    ],
)
def test_any_model_is_explained(model):
    recipe = None if model in ("stack", "site", "length") else {"epochs": 1}
    found = explain(run(model, "demo:subjects=48,rois=8,frames=48", recipe=recipe))
    assert found.rois.value.any() == (model not in ("site", "length"))
    kinds = {"sc_cnn_attention": ["gates"], "bnt+rank5": ["kept"]}.get(model, [])
    assert [site.kind for site in found.maps] == kinds


@pytest.mark.parametrize("model", ["corr", "stack"])
def test_a_linear_models_contributions_add_up_to_its_logit(model, cohort):
    fitted = run(model, cohort, phenotypes=False).estimator()
    test = Subjects.of(cohort, split_cohort(cohort, None)[1][0].test, ["series", "site"])
    test = test[test.sites == "site-1"]
    scores = fitted.predict(test)
    rest = np.log(scores / (1 - scores)) - fitted.contributions(test).sum((1, 2))
    np.testing.assert_allclose(rest, rest[0], atol=1e-3)


def test_a_result_whose_plugin_is_not_loaded_says_so(cohort, monkeypatch):
    register("baselines", "mine")(type("Mine", (Majority,), {}))
    result = run("mine", cohort)
    monkeypatch.setattr("boldbench.registry.naming.discovery._registered", {})
    with pytest.raises(BenchError, match="give their files with --plugin"):
        explain(result, data=cohort)


def test_another_cohort_is_refused():
    cohort = load_cohort("demo:subjects=40,rois=8")
    result = run("corr", cohort)
    with pytest.raises(BenchError, match="made in Python"):
        explain(result.folder)
    with pytest.raises(BenchError, match="fingerprint"):
        explain(result, data=dataclasses.replace(cohort, subjects=cohort.subjects[1:]))


def with_rois(rois, atlas=None):
    return SimpleNamespace(rois=rois, atlas=atlas)


def test_aals_names_are_built_in(real_data):
    table = pandas.read_csv(real_data / "samples/atlases/aal116_centroids.csv")
    labels, numbers = (table[c].astype(str) for c in ("Tzourio_Mazoyer_code", "SRI24_code"))
    for cohort in (with_rois([*labels]), with_rois([*numbers], "aal")):
        assert load_regions(cohort, None, None).names == [*table.Tzourio_Mazoyer_name]
    assert load_regions(with_rois([*numbers], "other"), None, None).names == [*numbers]


def test_places_come_from_an_atlas_image_by_id_or_by_order(monkeypatch):
    labels = np.zeros((10, 10, 10), np.int16)
    labels[1:4, 1:4, 1:4], labels[6:9, 6:9, 6:9] = 2001, 9170
    nibabel.save(nibabel.Nifti1Image(labels, np.diag([2.0, 2, 2, 1])), "atlas.nii")
    by_id = load_regions(with_rois(["9170", "2001"]), None, "atlas.nii").coordinates
    np.testing.assert_allclose(by_id, [[14] * 3, [4] * 3])
    np.testing.assert_allclose(
        load_regions(with_rois(["1", "2"]), None, "atlas.nii").coordinates, by_id[::-1]
    )
    with pytest.raises(BenchError, match="Is it the same atlas"):
        load_regions(with_rois(["1", "2", "3"]), None, "atlas.nii")
    renumbered = np.unique(labels, return_inverse=True)[1].reshape(labels.shape).astype(np.int16)
    nibabel.save(nibabel.Nifti1Image(renumbered, np.diag([2.0, 2, 2, 1])), "numbered.nii")
    in_order = load_regions(with_rois(["2001", "9170"]), None, "numbered.nii").coordinates
    np.testing.assert_allclose(in_order, by_id[::-1])
    with pytest.raises(BenchError, match="Is it the same atlas"):
        load_regions(with_rois(["9170", "2001"]), None, "numbered.nii")
    lut = pandas.DataFrame({"index": [0, 2001, 9170], "name": ["Background", "first", "last"]})
    monkeypatch.setattr(
        "nilearn.datasets.fetch_atlas_aal", lambda **_: Bunch(maps="atlas.nii", lut=lut)
    )
    assert load_regions(with_rois(["9170", "2001"]), None, "aal").names == ["last", "first"]


def test_a_real_table_of_regions_fits_both_ways_of_numbering_aal(real_data):
    path = real_data / "samples/atlases/aal116_centroids.csv"
    assert (
        load_regions(with_rois(["2002"]), path, None).names
        == load_regions(with_rois(["2"]), path, None).names
    )
    assert load_regions(with_rois(["2002"]), path, None).names == ["PreCG.R"]


def test_a_site_of_one_class_gets_a_report():
    result = run("corr", "demo:subjects=80,rois=8,confound=1", split="loso")
    assert "80 held-out subjects" in explain(result).report.read_text()


def test_folds_that_overlap_count_each_subject_once(cohort):
    folds = split_cohort(cohort, "kfold")[1]
    once, twice = (explain(run("corr", cohort, split=f), data=cohort) for f in (folds, folds * 2))
    assert len(twice.rows) == 80
    np.testing.assert_allclose(twice.rois.p, once.rois.p, rtol=1e-5)
