"""Connectivity, against nilearn."""

import numpy as np
import pytest
from nilearn.connectome import ConnectivityMeasure

from boldbench.registry import Run
from boldbench.registry import connectivity as module
from boldbench.registry.connectivity import connectivity, edges, fit_tangents, tangents


def theirs(kind, runs):
    measure = ConnectivityMeasure(kind=kind)
    return measure, measure.fit_transform([own[0].series.astype(float) for own in runs])


@pytest.fixture(scope="module")
def runs(cohort):
    return [subject.runs for subject in cohort.subjects]


@pytest.mark.parametrize("kind", ["covariance", "correlation", "partial"])
def test_matrices_agree_with_nilearn(runs, kind):
    _, expected = theirs(kind.replace("partial", "partial correlation"), runs)
    np.testing.assert_allclose(connectivity(runs, kind), expected, atol=1e-6)


def test_tangents_of_old_and_new_subjects_agree_with_nilearn(runs):
    measure, expected = theirs("tangent", runs[:60])
    found, whitening = fit_tangents(connectivity(runs[:60], "covariance"))
    np.testing.assert_allclose(found, expected, atol=5e-4)
    new = measure.transform([own[0].series.astype(float) for own in runs[60:]])
    alone = tangents(connectivity(runs[60:61], "covariance"), whitening)
    np.testing.assert_allclose(alone[0], new[0], atol=5e-4)


def test_pearson_is_the_mean_over_a_subjects_runs(runs):
    expected = np.mean([np.corrcoef(own[0].series.T) for own in runs[:3]], 0)
    found = connectivity([[own[0] for own in runs[:3]]])
    np.testing.assert_allclose(found[0], expected, atol=1e-6)
    np.testing.assert_array_equal(edges(found)[0, :3], found[0, [1, 2, 2], [0, 0, 1]])


@pytest.mark.parametrize("kind", ["pearson", "covariance", "correlation", "partial"])
def test_flat_rois_and_two_frames_stay_finite(kind):
    series = np.random.default_rng(0).normal(size=(30, 6)) * [1, 1, 0, 1, 1, 1]
    found = connectivity([[Run(series)], [Run(series[:2])], [Run(0 * series)]], kind)
    assert np.isfinite(found).all()
    assert not np.delete(found[:, 2], 2, axis=1).any()
    if kind == "covariance":
        assert np.isfinite(fit_tangents(found)[0]).all()


def test_a_runs_matrix_is_computed_once(runs, monkeypatch):
    first = connectivity(runs)
    monkeypatch.setattr(module, "_matrix", lambda *_: pytest.fail("computed again"))
    np.testing.assert_array_equal(connectivity(runs[::-1]), first[::-1])
