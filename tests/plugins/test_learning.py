"""Networks find an effect that lies only in connectivity, and start stably at a real size."""

import numpy as np
import pytest

from boldbench.benchmark import describe, list_plugins, load_cohort, run
from boldbench.benchmark.runs.context import JobContext
from boldbench.benchmark.runs.model import Model
from boldbench.registry import Subjects

pytestmark = pytest.mark.usefixtures("_one_thread")

COUPLED = "demo:subjects=150,rois=12,frames=80,sites=1,effect_in=connectivity"
# For networks that are slow, or must learn from nothing what a correlation is.
STRONG = "demo:sites=1,effect=3,effect_in=connectivity"
SMALL = "width=32,hidden=64,heads=2,depth=1"
FAST = "logit+tuned:lr=0.005,repeats=6"
ENC_DEC, STCAL = f"enc_dec:{SMALL}+local+rank5+coattn2+{FAST}", "stcal_like:width=16"
COHORTS = {
    ENC_DEC: f"{STRONG},subjects=120,rois=8,frames=32",
    STCAL: f"{STRONG},subjects=120,rois=8,frames=32",
    "deepfmri": f"{STRONG},subjects=600,rois=4,frames=32",
    "fcnet": f"{STRONG},subjects=450,rois=6,frames=48",
    "bolt": f"{STRONG},subjects=90,rois=12,frames=32",
}
# Sizes and rates at which a few hundred steps are enough.
SEE_CONNECTIVITY = {
    "compact_transformer": {"repeats": 5},
    ENC_DEC: {"crop": 24},
    f"enc_time:{SMALL}+{FAST}": {},
    f"enc_roi:{SMALL}+fc+{FAST}": {"repeats": 2},
    "mean_mlp": {"epochs": 30},
    "mean_lstm:width=16": {"epochs": 25, "lr": 0.01, "random_sign": True, "patience": None},
    "brainnetcnn": {"epochs": 10, "lr": 1e-3},
    "bnt": {"epochs": 8},
    "bolt": {"epochs": 3, "lr": 2e-3, "random_sign": True},
    "timm:model=test_resnet": {"epochs": 7, "lr": 3e-3},
    "fc_hat_like:neighbours=3,clusters=3": {"epochs": 15},
    STCAL: {"epochs": 10, "lr": 5e-3, "repeats": 3, "random_sign": True, "crop": 24},
    "deepfmri": {"epochs": 4, "crop": 16, "repeats": 6, "batch_size": 64, "patience": None},
    "gcn": {"epochs": 8, "lr": 1e-3},
    "bqn": {"epochs": 25, "lr": 1e-3},
    "fcnet": {"epochs": 3, "crop": 32, "repeats": 2},
}
NETWORKS = [
    plugin.name
    for kind in ("backbones", "baselines", "presets")
    for plugin in list_plugins(kind)
    if Model.named(plugin.name).is_network
]


@pytest.mark.parametrize("model", SEE_CONNECTIVITY)
def test_a_network_that_can_see_connectivity_finds_the_effect(model):
    data = COHORTS.get(model, COUPLED)
    result = run(model, data, recipe=SEE_CONNECTIVITY[model], phenotypes=False)
    assert result.metrics.auc > 0.75


def test_only_sc_cnn_cannot():
    tried = {describe(model).parts[0].word for model in SEE_CONNECTIVITY}
    assert {describe(name).parts[0].word for name in NETWORKS} - tried == {"sc_cnn"}


@pytest.mark.parametrize("model", ["spectrum", "pheno", "motion"])
def test_nothing_else_tells_the_groups_apart(model):
    cohort = load_cohort(COUPLED.replace("150", "600"))
    assert run(model, cohort, split="kfold").metrics.auc == pytest.approx(0.5, abs=0.07)


def test_spectrum_finds_an_effect_in_each_roi_alone():
    assert run("spectrum", "demo:subjects=100,rois=12").metrics.auc > 0.9


def largest_logit(name):
    """After each of the first three steps, at the network's own rate."""
    cohort = load_cohort("demo:subjects=20,rois=200,frames=64,sites=1,effect=0")
    model = Model.named(name)
    model = model.updated({"epochs": 3, "repeats": 1, "warmup": 0, "batch_size": 4, "keep": "last"})
    rows = sorted(range(20), key=lambda row: cohort.subjects[row].label)
    train, validation = (
        Subjects.of(cohort, own, ["series", "labels"]) for own in (rows[::5], rows[1::10])
    )
    context = JobContext(0, 0, "cpu", recipe=model.recipe)
    trainer = model.estimator(context)
    trainer.fit(train, validation, context)
    return np.abs(trainer.outputs(validation)).max(), max(context.fits[0].training_losses)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_first_steps_are_stable_at_200_rois(name):
    logit, loss = largest_logit(name)
    assert (logit < 8, loss < 3) == (True, True), (logit, loss)


def test_sc_cnn_attention_is_not_without_its_standardising():
    assert max(largest_logit("sc_cnn:standardize=false+additive64")) > 20
