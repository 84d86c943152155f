"""The trainer on CUDA. `make gpu` runs these."""

import numpy as np
import pytest
import torch

from boldbench.benchmark import check, explain, run
from boldbench.benchmark.runs.model import Model
from boldbench.benchmark.speed.cases import training_step

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

PATHS = [{}, {"graphs": False}, {"kernels": "reference"}, {"kernels": "reference", "graphs": False}]
NETWORKS = [
    "bnt", "bolt", "bqn", "brainnetcnn", "compact_transformer", "deepfmri", "fc_hat_like", "fcnet",
    "gcn", "mean_lstm", "mean_mlp", "sc_cnn_attention", "sc_cnn_lstm", "stcal_like", "timm",
]  # fmt: skip
VOXELS = ["cnn3d_like", "cnn4d_like", "em_mi_like", "staae_like", "trans3d_like"]
SMALL = "enc_dec:width=64,hidden=64,heads=2"


@pytest.mark.parametrize("path", PATHS, ids=str)
def test_training_gives_the_cpus_scores(cohort, path):
    model = f"{SMALL}+cnn+local5+rank4+coattn2"
    recipe = {"epochs": 4, "lr": 1e-4, "batch_size": 32, "precision": "float32"}
    cpu = run(model, cohort, recipe=recipe, device="cpu", out="cpu")
    cuda = run(model, cohort, recipe=recipe | path, device="cuda", out="cuda")
    np.testing.assert_allclose(cuda.predictions.score, cpu.predictions.score, atol=2e-3)
    used = cuda.jobs[0].provenance.networks[0].kernels
    assert f"rank: {'reference' if 'kernels' in path else 'triton_attention'}" in used
    assert {"triton" in kernel for kernel in used} == {"kernels" not in path}


def test_without_triton_torchs_attention_trains(cohort, monkeypatch):
    monkeypatch.setattr("boldbench.plugins.kernels.cuda.launch._runs_here", lambda: False)
    model, recipe = f"{SMALL}+local5+rank4+coattn2", {"epochs": 4, "precision": "float32"}
    cpu, cuda = (run(model, cohort, recipe=recipe, device=d, out=d) for d in ("cpu", "cuda"))
    np.testing.assert_allclose(cuda.predictions.score, cpu.predictions.score, atol=2e-3)
    assert "rank: torch_attention" in cuda.jobs[0].provenance.networks[0].kernels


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


@pytest.mark.parametrize("name", NETWORKS + VOXELS)
def test_a_network_conforms(name):
    assert [o for o in check(name, device="cuda") if o.status == "failed"] == []


@pytest.mark.parametrize(
    "model",
    [
        f"{SMALL}+cnn+local5+rank4+coattn2",
        f"{SMALL}+conv+random4+additive+attnpool",
        f"{SMALL}+fc+dilated+bilstm+logit",
        f"{SMALL}+dense",
        *NETWORKS,
    ],
)
def test_a_replay_gives_the_scores_of_ordinary_steps(cohort, model):
    """Between them, the models have every built-in part."""
    recipe = {"epochs": 3, "lr": 1e-4, "decay_to": 0, "batch_size": 11, "precision": "float32"}
    recipe |= {"crop": 40} if Model.named(model).has("crop") else {}
    eager, replayed = (
        run(model, cohort, recipe=recipe | {"graphs": g}, out=str(g)) for g in (False, "auto")
    )
    np.testing.assert_allclose(replayed.predictions.score, eager.predictions.score, atol=2e-3)


@pytest.mark.parametrize("model", [f"{SMALL}+cnn+local5+rank4+coattn2", "sc_cnn_attention"])
def test_a_seed_gives_the_same_scores_twice(cohort, model):
    first, second = (run(model, cohort, recipe={"epochs": 4}, out=out) for out in "ab")
    np.testing.assert_array_equal(first.predictions.score, second.predictions.score)


@pytest.mark.parametrize("model", ["mean_lstm", "sc_cnn_lstm"])
def test_a_recurrent_network_is_explained(cohort, model):
    result = run(model, cohort, recipe={"epochs": 1, "precision": "float32"})
    cpu, cuda = (explain(result, data=cohort, device=d).rois.value for d in ("cpu", "cuda"))
    np.testing.assert_allclose(cuda, cpu, atol=1e-2 * np.abs(cpu).max())
