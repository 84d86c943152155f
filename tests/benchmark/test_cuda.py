"""The trainer on CUDA. `make gpu` runs these."""

import numpy as np
import pytest
import torch

from boldbench.benchmark import check, run
from boldbench.benchmark.model import Model
from boldbench.benchmark.speed.cases import training_step

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

PATHS = [{}, {"graphs": True}, {"kernels": "triton"}, {"kernels": "triton", "graphs": True}]


@pytest.mark.parametrize("path", PATHS, ids=str)
def test_training_gives_the_cpus_scores(cohort, path):
    # Without the sub-layers' dropout, both devices make all the same draws.
    model = "enc_dec:width=64,hidden=64,heads=2,dropout=0+local5+rank4+coattn2"
    recipe = {"epochs": 4, "lr": 1e-4, "batch_size": 32, "precision": "float32"}
    cpu = run(model, cohort, recipe=recipe, device="cpu", out="cpu")
    cuda = run(model, cohort, recipe=recipe | path, device="cuda", out="cuda")
    np.testing.assert_allclose(cuda.predictions.score, cpu.predictions.score, atol=2e-3)
    used = cuda.jobs[0].provenance["networks"][0]["kernels"]
    assert f"rank: {'triton' if 'kernels' in path else 'torch'}_attention" in used


@pytest.mark.parametrize("path", PATHS, ids=str)
def test_a_step_never_waits_for_the_device(path):
    model = Model.named("enhanced_transformer", path | {"batch_size": 8})
    with training_step(model, 116, torch.device("cuda")) as (step, _):
        first = [step() for _ in range(3)][0]  # noqa: RUF015
        torch.cuda.set_sync_debug_mode("error")
        try:
            last = step()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert last.isfinite()
    assert last != first


@pytest.mark.parametrize("name", ["sc_cnn_attention", "bnt", "bolt", "mean_lstm", "deepfmri"])
def test_whole_series_and_connectivity_conform(name):
    assert [o for o in check(name, device="cuda") if o.status == "failed"] == []


def test_a_schedule_reaches_a_captured_graph(cohort):
    recipe = {"epochs": 6, "lr": 1e-3, "decay_to": 0, "batch_size": 11, "precision": "float32"}
    eager, replayed = (
        run("enc_time:width=64,dropout=0", cohort, recipe=recipe | {"graphs": g}, out=str(g))
        for g in (False, True)
    )
    np.testing.assert_allclose(replayed.predictions.score, eager.predictions.score, atol=2e-3)
