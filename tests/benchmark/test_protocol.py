import pytest

from boldbench.benchmark import run
from boldbench.benchmark.runs.experiment import PROTOCOL


def test_scores_are_those_of_this_protocol(cohort):
    """If a change to shared code moves these, stored jobs are stale: raise PROTOCOL with them."""
    recipe = {"epochs": 2, "lr": 1e-3, "batch_size": 32, "precision": "float32"}
    model = "enc_dec:width=32,hidden=64,heads=1+conv2+local5+rank4+coattn1"
    (job,) = run(model, cohort, split="kfold", folds=[1], recipe=recipe, device="cpu").jobs
    assert PROTOCOL == 1
    assert job.scores[:4] == pytest.approx([0.5065, 0.4522, 0.4340, 0.4912], abs=2e-4)
