import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from boldbench.benchmark.stats.metrics import Predictions, measure


def predictions(label, score, fold=0, site="a", seed=0):
    columns = np.broadcast_arrays("id", site, fold, seed, label, score)
    return Predictions(*columns)


@given(st.integers(0, 999))
def test_metrics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    label, score = rng.permutation([0] * 20 + [1] * 11), rng.random(31).round(1)
    ours = measure(predictions(label, score))
    assert ours.auc == ours.auc_within_site == pytest.approx(metrics.roc_auc_score(label, score))
    assert ours.accuracy == pytest.approx(metrics.accuracy_score(label, score > 0.5))
    assert ours.sensitivity == pytest.approx(metrics.recall_score(label, score > 0.5))
    assert ours.balanced_accuracy == pytest.approx(
        metrics.balanced_accuracy_score(label, score > 0.5)
    )


def test_no_pair_crosses_a_fold_or_for_the_within_site_auc_a_site():
    label, score = [0, 1, 0, 1], [0.1, 0.2, 0.8, 0.9]
    assert measure(predictions(label, score, fold=[0, 0, 1, 1])).auc == 1
    by_site = measure(predictions(label, score, site=list("aabb")))
    assert (by_site.auc, by_site.auc_within_site) == (0.75, 1)


def test_seeds_are_averaged_and_not_pooled():
    assert measure(predictions([0, 1, 0, 1], [0.1, 0.2, 0.9, 0.8], seed=[0, 0, 1, 1])).auc == 0.5


def test_an_undefined_metric_is_none():
    ours = measure(predictions([0, 0], [0.2, 0.7]))
    assert (ours.auc, ours.sensitivity, ours.balanced_accuracy, ours.accuracy) == (
        None,
        None,
        None,
        0.5,
    )
