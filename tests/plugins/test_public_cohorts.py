"""CNI and ABIDE, on the real data."""

from pathlib import Path

import numpy as np
import pytest

from boldbench.benchmark import load_cohort, run
from boldbench.benchmark.data.twins import find_repeats, find_twins
from boldbench.registry import BenchError, Run


@pytest.fixture(scope="module")
def cni(unpacked):
    return unpacked("cni")


@pytest.mark.parametrize(("atlas", "rois"), [("aal", 116), ("ho", 112), ("cc200", 200)])
def test_cni(cni, atlas, rois):
    cohort = load_cohort("cni", cni, atlas)
    assert (len(cohort), cohort.positives, len(cohort.rois), len(cohort.holdout)) == (
        240,
        120,
        rois,
        40,
    )
    (path,) = cni.glob(f"*/*/{cohort.subjects[0].id}/timeseries_{atlas}.csv")
    expected = Run(np.loadtxt(path, delimiter=",").T).series
    np.testing.assert_array_equal(cohort.subjects[0].runs[0].series, expected)
    assert find_repeats(cohort) == []
    assert run("pheno", cohort, split="kfold").metrics.auc == pytest.approx(0.618, abs=0.05)


def test_cni_from_a_cohort_file_alone(cni):
    Path("cni.toml").write_text("""
        series = "*/*/{subject}/timeseries_{atlas}.csv"
        layout = "roi_by_time"
        [participants]
        file = "*/SupportingInfo/phenotypic_*.csv"
        id = "Subj"
        label = "DX"
        positive = "ADHD"
        negative = "Control"
    """)
    described, built_in = (load_cohort(data, cni, "aal") for data in ("cni.toml", "cni"))
    for one, other in zip(described.subjects, built_in.subjects, strict=True):
        assert (one.id, one.label) == (other.id, other.label)
        np.testing.assert_array_equal(one.runs[0].series, other.runs[0].series)


def test_abide(unpacked):
    folder = unpacked("abide")
    cohort = load_cohort("abide", folder)
    frames = [len(s.runs[0].series) for s in cohort.subjects]
    assert (len(cohort), cohort.positives, len(cohort.sites), len(cohort.rois)) == (
        1035,
        505,
        17,
        200,
    )
    assert (min(frames), max(frames)) == (78, 316)
    constant = sum((np.ptp(np.loadtxt(path), axis=0) == 0).any() for path in folder.rglob("*.1D"))
    assert sum(s.runs[0].flat_rois > 0 for s in cohort.subjects) == constant >= 46
    assert len(find_twins(cohort)) == 1
    # Each pair is borne out by the sheet: it has one IQ, or the very same head motion.
    repeats = [[cohort.subjects[row] for row in rows] for rows in find_repeats(cohort)]
    assert len(repeats) >= 3
    assert all(a.phenotypes["iq"] == b.phenotypes["iq"] or a.motion == b.motion for a, b in repeats)
    trs = [s.runs[0].tr for s in cohort.subjects if s.site == "CMU"]
    assert (trs.count(1.5), trs.count(2.0)) == (13, 14)
    for model, auc in {"site": 0.561, "pheno": 0.603, "motion": 0.61}.items():
        assert run(model, cohort).metrics.auc == pytest.approx(auc, abs=0.03)
    assert len(load_cohort("abide:qc=true", folder)) == 871
    assert load_cohort("abide:sites=UM/ucla", folder).sites == ("UCLA", "UM")
    with pytest.raises(BenchError, match="no cpac/nofilt_noglobal"):
        load_cohort("abide:filtered=false", folder)
