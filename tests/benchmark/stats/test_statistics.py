import dataclasses

import numpy as np
import pytest
from scipy import stats
from simulation import DESIGNS, World, held_out
from sklearn import metrics

from boldbench.benchmark import compare, leaderboard, load_cohort, run
from boldbench.benchmark.data.loading import split_cohort
from boldbench.benchmark.report.entries import from_result
from boldbench.benchmark.stats import diagnostics, resampling
from boldbench.benchmark.stats.metrics import Predictions, measure
from boldbench.benchmark.stats.resampling import Bootstrap, Estimate
from boldbench.benchmark.stats.significance import difference, holm

MANY = {"cases": 1e6, "controls": 1e6}


@pytest.fixture
def sample():
    """One fold at one site, with ties."""
    rng, label = np.random.default_rng(0), np.arange(400) % 3 // 2
    scores = (1 / (1 + np.exp(-rng.normal(label - 0.5)))).round(2)
    motion = scores + rng.normal(size=400)
    return dataclasses.replace(
        held_out(label, np.full(400, "a"), np.zeros(400, int)), motion=motion
    ), scores[None]


def test_every_resample_is_scikit_learns_metric_with_those_weights(sample):
    people, scores = sample
    bootstrap = Bootstrap(people, resamples=3)
    bootstrap.widening = 1
    found, label = bootstrap.estimates(scores), people.label
    for draw, weights in enumerate(bootstrap.counts.T[1:]):
        assert weights[label == 1].sum() == label.sum()
        auc = metrics.roc_auc_score(label, scores[0], sample_weight=weights)
        balanced = metrics.balanced_accuracy_score(label, scores[0] > 0.5, sample_weight=weights)
        assert found["auc"].draws[draw] == pytest.approx(auc)
        assert found["balanced_accuracy"].draws[draw] == pytest.approx(balanced)


def test_the_interval_of_one_test_set_is_scipys_bootstrap(sample):
    people, scores = sample
    groups = [scores[0, people.label == value] for value in (1, 0)]

    def auc(cases, controls, axis):
        return stats.mannwhitneyu(cases, controls, axis=axis).statistic / (133 * 267)

    theirs = stats.bootstrap(groups, auc, n_resamples=2000, method="percentile", random_state=0)
    bootstrap = Bootstrap(people)
    bootstrap.widening = 1
    ours = bootstrap.estimates(scores)["auc"].interval
    assert ours == pytest.approx(tuple(theirs.confidence_interval), abs=0.005)


def test_estimates_are_the_runs_own_metrics_and_copies_of_a_seed_narrow_nothing(cohort):
    result = run("pheno", cohort, split="kfold")
    entry, people = from_result(result)
    once, tenfold = (Bootstrap(people).estimates(entry.matrix.repeat(n, 0)) for n in (1, 10))
    for name, estimate in once.items():
        assert estimate.value == pytest.approx(getattr(result.metrics, name))
        assert estimate.interval == pytest.approx(tenfold[name].interval)


@pytest.mark.parametrize("same_seeds", [True, False])
def test_with_no_noise_from_subjects_it_is_scipys_t_test_over_seeds(same_seeds):
    a, b = np.array([0.7, 0.74, 0.71, 0.76]), np.array([0.69, 0.70, 0.71, 0.72])
    ours = difference(Estimate(a, np.zeros(9), MANY), Estimate(b, np.zeros(9), MANY), same_seeds)
    theirs = stats.ttest_rel(a, b) if same_seeds else stats.ttest_ind(a, b, equal_var=False)
    assert ours.p == pytest.approx(theirs.pvalue)
    assert ours.interval == pytest.approx(tuple(theirs.confidence_interval()))


def test_the_detectable_difference_is_2_8_standard_errors():
    draws = np.random.default_rng(0).normal(0, 0.01, 20000)
    one = np.array([0.6])
    found = difference(Estimate(one, draws, MANY), Estimate(one, 0 * draws, MANY), False)
    assert found.detectable == pytest.approx(0.028, abs=0.0005)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_diagnostics_agree_with_scipy_and_scikit_learn(sample):
    people, scores = sample
    found = diagnostics.calibration(people, scores)
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(people.label, scores[0]))
    assert diagnostics.calibration(people, np.full((1, 400), 0.9))["ece"] == pytest.approx(
        0.9 - 133 / 400
    )
    rho = stats.spearmanr(scores[0], people.motion).statistic
    assert diagnostics.motion_correlation(people, scores) == pytest.approx(rho)
    assert diagnostics.motion_correlation(people, 0 * scores) is None
    rates, found, _ = metrics.roc_curve(people.label, scores[0])
    expected = np.interp(np.linspace(0, 1, 21), rates, found)[1:]
    np.testing.assert_allclose(
        diagnostics.roc(people, scores)[1:], expected, atol=0.005 + 2 / 133
    )  # rounding, and two cases


def test_the_roc_curve_of_noise_is_the_diagonal_however_small_the_sites():
    rows = np.arange(2000)
    people = held_out(rows % 2, (rows // 4).astype(str), 0 * rows)
    found = diagnostics.roc(people, np.random.default_rng(0).random((5, 2000)))
    np.testing.assert_allclose(found, np.linspace(0, 1, 21), atol=0.02)


@pytest.mark.parametrize("name", DESIGNS)
def test_where_there_is_a_verdict_it_holds_its_rate(name):
    rates, error = DESIGNS[name].rates(200, resamples=200), 3 * (0.05 * 0.95 / 200) ** 0.5
    if "no verdict" in name:
        assert rates.verdicts == 0
    else:
        assert rates.verdicts > 0.9
        assert rates.coverage > 0.95 - error
        assert max(rates.unequal, rates.unlike_chance) < 0.05 + error


def test_a_plain_bootstrap_would_fail_that():
    assert World().rates(300, plain=True).unequal > 0.09
    assert World(subjects=200, family=4).rates(200, plain=True).unequal > 0.2


def test_folds_that_overlap_count_each_person_once():
    cohort = load_cohort("demo:subjects=200,rois=4,frames=16,sites=1")
    draws = [fold for seed in range(10) for fold in split_cohort(cohort, f"kfold:seed={seed}")[1]]
    widths = []
    for folds in (draws[:5], draws):
        found = compare(*(run(model, cohort, split=folds) for model in ("pheno", "majority")))
        assert found.summary()["subjects"] == 200
        widths.append(np.ptp(found.difference.interval))
    assert widths[1] > 0.8 * widths[0]
    assert all("200 subjects (100 cases)" in page.read_text() for page in leaderboard()[1:])


def test_someone_in_two_folds_weighs_as_one():
    label, scores = np.array([1, 1, 1, 0]), np.array([[0.9, 0.9, 0.1, 0.1]])
    people = held_out(label, np.zeros(4), np.array([0, 1, 0, 0]), subject=np.array([0, 0, 1, 2]))
    assert Bootstrap(people).estimates(scores)["sensitivity"].value == 0.5
    rows = Predictions(people.subject, people.site, people.fold, 0 * label, label, scores[0])
    assert measure(rows).sensitivity == 0.5


def test_families_reach_the_statistics_from_a_stored_result(cohort):
    subjects = [dataclasses.replace(s, group=str(n // 8)) for n, s in enumerate(cohort.subjects)]
    related = dataclasses.replace(cohort, subjects=subjects)
    found = compare(*(run(m, related, split="kfold").folder for m in ("corr", "majority")))
    assert found.significant is None
    assert "and a test needs 10" in found.verdict
    assert found.summary()["interval"] is None


def test_a_null_run_keeps_each_sites_prevalence_and_loses_the_signal():
    name = "demo:subjects=400,rois=12,confound=0.6"
    real, null = load_cohort(name), load_cohort(name, permute_labels=0)
    assert sorted((s.site, s.label) for s in real.subjects) == sorted(
        (s.site, s.label) for s in null.subjects
    )
    found = run("corr", name, split="kfold", permute_labels=0)
    assert "null0" in str(found.folder)
    assert found.metrics.auc_within_site < 0.58 < 0.9 < run("corr", name).metrics.auc_within_site


def test_many_controls_are_counted_by_sorting_to_the_same_figures(sample, monkeypatch):
    people, scores = sample
    compared = Bootstrap(people, resamples=20).estimates(scores)["auc"].draws
    monkeypatch.setattr(resampling, "FEW_CONTROLS", 0)
    np.testing.assert_allclose(
        Bootstrap(people, resamples=20).estimates(scores)["auc"].draws, compared
    )
