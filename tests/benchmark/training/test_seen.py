"""The recipe's clipping and signs, and what a run says of its training."""

import json

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss

from boldbench.benchmark import leaderboard, run
from boldbench.benchmark.runs import symptoms
from boldbench.benchmark.training import engine
from boldbench.benchmark.training.batches import InputPlan, Loader
from boldbench.registry import Cohort, Recipe, Run, Subject, Subjects

pytestmark = pytest.mark.usefixtures("_one_thread")

TINY = "enc_time:width=16,hidden=16,heads=1,depth=1+logit"
DATA = "demo:subjects=100,rois=8,frames=64"


@pytest.mark.parametrize("most", [0.1, 1e3])
def test_clipping_is_torchs(most):
    weights = [torch.zeros(shape, requires_grad=True) for shape in ((3, 4), (5,))]
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    ours = engine._clipped([weight.grad.clone() for weight in weights], most)
    torch.nn.utils.clip_grad_norm_(weights, most)
    torch.testing.assert_close(ours, [weight.grad for weight in weights])


def test_each_crop_gets_a_sign_of_its_own(cohort):
    runs, rng = [subject.runs for subject in cohort.subjects], np.random.default_rng(0)
    plan = InputPlan("crops", False, Recipe(random_sign=True, batch_size=80))
    loader = Loader(runs, np.empty((80, 0)), plan, torch.device("cpu"))
    batches = loader.epoch(rng, np.arange(80) % 2, False)
    plain, signed = (loader.batch(one[0]).series for one in (batches, loader.signed(batches, rng)))
    signs = (signed * plain).sum((1, 2)).sign()
    torch.testing.assert_close(signed, plain * signs[:, None, None])
    assert 25 < (signs < 0).sum() < 55


@pytest.mark.parametrize("model", [TINY, "mean_lstm:width=4"])
def test_with_random_signs_a_scan_and_its_negative_score_alike(cohort, model):
    flipped = [
        Subject(s.id, s.label, s.site, [Run(-r.series) for r in s.runs]) for s in cohort.subjects
    ]
    both = [
        Subjects.of(one, range(10), ["series"])
        for one in (cohort, Cohort("f", flipped, cohort.rois))
    ]
    for random_sign in (True, False):
        recipe = {"epochs": 1, "random_sign": random_sign}
        fitted = run(model, cohort, recipe=recipe, phenotypes=False).estimator()
        assert np.allclose(*map(fitted.predict, both), atol=1e-6) == random_sign


@pytest.mark.renders
def test_the_history_is_each_epochs_and_the_kept_one_is_marked():
    recipe = {"epochs": 5, "lr": 0.02, "decay_to": 0, "batch_size": 1000}
    result = run(TINY, DATA, split="kfold2", seeds=[0, 1], recipe=recipe)
    history = result.history()
    assert history[["fold", "seed", "epoch"]].drop_duplicates().shape == (20, 3)
    for _, own in history.groupby(["fold", "seed"]):
        assert own.validation_loss[own.kept].tolist() == [own.validation_loss.min()]
        np.testing.assert_allclose(own.learning_rate, 0.01 * (1 + np.cos(np.arange(5) * np.pi / 5)))
        assert own.training_loss.iloc[0] == pytest.approx(np.log(2), abs=0.15)
    assert history.validation_auc.between(0, 1).all()
    assert result.curves_file.read_bytes().startswith(b"\x89PNG")
    last = run(TINY, DATA, recipe=recipe | {"keep": "last"}).history()
    assert last.kept.tolist() == [False] * 4 + [True]
    assert run("corr", DATA).history().empty


@pytest.mark.parametrize(
    ("model", "recipe", "expected"),
    [
        ("mean_mlp", {"lr": 0, "epochs": 2}, symptoms.CONSTANT),
        ("mean_mlp", {"lr": 30, "epochs": 4}, symptoms.DIVERGED),
        ("mean_mlp", {"epochs": 2, "lr": 1e-5, "repeats": 20}, symptoms.IMPROVING),
        (TINY, {"lr": 0, "epochs": 1}, symptoms.ONE_CLASS),
    ],
)
def test_failed_training_is_named_in_the_run_and_on_its_page(bench, model, recipe, expected):
    settings = " ".join(f"--set {key}={value}" for key, value in recipe.items())
    line = f"run --model {model} --data {DATA} --no-phenotypes {settings}"
    said = json.loads(bench(f"{line} --json").stdout)
    assert any(expected in warning and "--set" in warning for warning in said["warnings"])
    assert expected in " ".join(bench(line).output.split())
    page = leaderboard()[1].read_text()
    assert ("§" in page, expected in page.lower()) == (True, True)


def test_a_network_that_learns_gets_no_warning_and_is_above_chance(bench):
    line = "run --model mean_mlp --data demo:subjects=200,rois=8,frames=64,effect=0.7"
    said = json.loads(bench(f"{line} --json").stdout)
    low, high = said["intervals"]["auc_within_site"]
    assert (said["warnings"], said["above_chance"]) == ([], True)
    assert 0.5 < low < said["metrics"]["auc_within_site"] <= high
    assert "above chance" in bench(line).stdout
    assert run("corr", "demo:subjects=200,rois=8,effect=0").above_chance is False
    assert run("corr", "demo:subjects=24,rois=8").above_chance is None


def test_calibrating_keeps_the_order_and_lowers_the_validation_loss():
    plain, scaled = (
        run("mean_mlp", DATA, recipe={"epochs": 3, "calibrate": on}) for on in (False, True)
    )
    assert np.argsort(plain.jobs[0].scores).tolist() == np.argsort(scaled.jobs[0].scores).tolist()
    labels = [plain.data.cohort.subjects[row].label for row in plain.data.folds[0].validation]
    before, after = (log_loss(labels, one.jobs[0].validation_scores) for one in (plain, scaled))
    assert after < before
    tested = Subjects.of(plain.data.cohort, plain.data.folds[0].test, ["series"])
    np.testing.assert_allclose(scaled.estimator().predict(tested), scaled.jobs[0].scores)
