import numpy as np
import pytest
from scipy import signal
from sklearn.metrics import roc_auc_score

from boldbench.benchmark import load_cohort, run
from boldbench.plugins.datasets.demo import Demo
from boldbench.registry import BenchError


def separation(cohort, measure):
    values = [measure(subject.runs[0].series) for subject in cohort.subjects]
    return abs(roc_auc_score([subject.label for subject in cohort.subjects], values) - 0.5)


@pytest.mark.simulates
def test_a_seed_gives_one_cohort():
    first, again, other = (load_cohort(f"demo:rois=8,seed={seed}") for seed in (0, 0, 1))
    assert first.fingerprint == again.fingerprint != other.fingerprint


def test_the_default_cohort():
    cohort = load_cohort()
    assert (len(cohort), len(cohort.rois), len(cohort.sites), len(cohort.holdout)) == (
        300,
        190,
        4,
        100,
    )
    assert cohort.simulated
    assert cohort.phenotypes == ("age", "handedness", "iq", "sex")
    assert len({len(subject.runs[0].series) for subject in cohort.subjects}) > 10
    run = cohort.subjects[0].runs[0]
    hertz, power = signal.periodogram(run.series, 1 / run.tr, axis=0)
    assert power[(hertz > 0.008) & (hertz < 0.1)].sum() > 0.8 * power.sum()


@pytest.mark.parametrize("effect", [0, 1])
def test_the_effect_is_in_the_spectrum_and_coupling_of_the_planted_rois(effect):
    demo = Demo(400, rois=60, effect=effect)
    cohort, planted = demo.load(None, None), np.isin(np.arange(60), demo.planted)
    signs = np.resize([1, -1], (30, 1))
    smoothness = separation(cohort, lambda x: (x[1:] * x[:-1])[:, planted].mean())
    coupling = separation(cohort, lambda x: np.corrcoef(x[:, planted].T * signs).mean())
    assert min(smoothness, coupling) > 0.3 if effect else max(smoothness, coupling) < 0.08
    assert separation(cohort, lambda x: (x[1:] * x[:-1])[:, ~planted].mean()) < 0.08


def test_the_site_row_exposes_a_confound():
    confounded = run("site", "demo:rois=4,effect=0,confound=0.8").metrics
    assert (confounded.auc > 0.7, confounded.auc_within_site) == (True, 0.5)
    assert run("site", "demo:rois=4").metrics.auc == pytest.approx(0.5, abs=0.02)


def test_a_cohort_too_large_to_hold_is_refused():
    with pytest.raises(BenchError, match="must be at most"):
        load_cohort("demo:subjects=100000,rois=2000")
