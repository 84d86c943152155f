"""On ADHD-200: the tangent embedding beside nilearn's."""

import copy

import pytest
from nilearn.connectome import ConnectivityMeasure
from threadpoolctl import threadpool_limits

from boldbench.benchmark import load_cohort
from boldbench.registry.connectivity import connectivity, fit_tangents


@pytest.fixture(scope="module")
def adhd200(adhd200_folder):
    return load_cohort("adhd200", adhd200_folder, "aal")


@pytest.mark.parametrize("who", ["ours", "nilearn"])
def test_tangent(benchmark, adhd200, who):
    """nilearn is at its best with one BLAS thread."""
    runs = [subject.runs[0] for subject in adhd200.subjects[:466]]

    def embed():
        if who == "ours":  # copies, whose covariances are not yet known
            return fit_tangents(connectivity([[copy.copy(r)] for r in runs], "covariance"))[0]
        with threadpool_limits(1):
            return ConnectivityMeasure(kind="tangent").fit_transform([r.series for r in runs])

    benchmark.group = "tangent embedding"
    assert benchmark.pedantic(embed, rounds=3).shape == (466, 116, 116)
