"""The tangent embedding beside nilearn's and pyriemann's, which are best with one BLAS thread."""

import copy

import pytest
from nilearn.connectome import ConnectivityMeasure
from threadpoolctl import threadpool_limits

from boldbench.benchmark import load_cohort
from boldbench.registry.connectivity import connectivity, fit_tangents

SUBJECTS = {116: 400, 400: 40, 1000: 4}  # by the number of ROIs


@pytest.mark.parametrize("who", ["ours", "nilearn", "pyriemann"])
@pytest.mark.parametrize("rois", SUBJECTS)
def test_tangent(benchmark, rois, who):
    cohort = load_cohort(f"demo:subjects={max(SUBJECTS[rois], 20)},rois={rois},sites=1")
    runs = [subject.runs[0] for subject in cohort.subjects[: SUBJECTS[rois]]]
    series = [run.series.astype(float) for run in runs]
    if who == "pyriemann":
        space = pytest.importorskip("pyriemann.tangentspace").TangentSpace()

    def embed():
        if who == "ours":  # copies, whose covariances are not yet known
            return fit_tangents(connectivity([[copy.copy(r)] for r in runs], "covariance"))[0]
        with threadpool_limits(1):
            if who == "nilearn":
                return ConnectivityMeasure(kind="tangent").fit_transform(series)
            return space.fit_transform(ConnectivityMeasure().fit_transform(series))

    benchmark.group = f"tangent embedding, {rois} ROIs"
    rounds = {"rounds": 3, "warmup_rounds": 1} if who == "ours" else {"rounds": 1}
    assert len(benchmark.pedantic(embed, **rounds)) == len(runs)
