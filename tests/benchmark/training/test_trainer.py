import copy
import dataclasses

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from boldbench.benchmark import load_cohort, run
from boldbench.benchmark.data.loading import split_cohort
from boldbench.benchmark.runs.model import Model
from boldbench.benchmark.training import engine, trainer
from boldbench.benchmark.training.batches import InputPlan, Loader
from boldbench.registry import BenchError, Network, Recipe, Run, Subjects, register
from boldbench.registry.nn import Batch, drawing_from

TINY = "enc_dec:width=32,hidden=64,heads=1+local5+rank4+coattn1"
QUICK = {"epochs": 2, "lr": 1e-3, "batch_size": 32}
CPU = torch.device("cpu")


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def register_probe(layer):
    """A network of one layer over each ROI's roughness."""

    class Module(nn.Sequential):
        def forward(self, batch):
            return super().forward(batch.series.diff(dim=1).std(1))[:, 0]

    @register("baselines", "probe")
    class Probe(Network):
        def build(self, shape, parts):
            return Module(layer(shape.rois), nn.Linear(shape.rois, 1))

    return Probe


@pytest.mark.parametrize("optimizer", ["adam", "adamw"])
def test_chunked_steps_equal_torchs_steps_on_the_whole_batch(optimizer, monkeypatch):
    monkeypatch.setattr(engine, "CHUNK_TOKENS", 147)  # 11 subjects in uneven chunks of up to 3
    recipe = Recipe(optimizer=optimizer, weight_decay=0.1, precision="float32")
    # In float64, since Adam magnifies the rounding in a gradient that is truly zero: a key's bias.
    ours = Model.named(TINY).module(rois=12).double()
    for name, bias in ours.named_parameters():
        if name.endswith("key.bias"):  # and away from zero, so that its L2 penalty is not rounding
            nn.init.constant_(bias, 0.1)
    theirs = copy.deepcopy(ours)
    kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[optimizer]
    adam = kind(theirs.parameters(), recipe.lr, weight_decay=0.1)
    torch.manual_seed(0)
    batch, labels = (
        Batch(torch.randn(11, 60, 12).double(), torch.randn(11, 4).double()),
        torch.rand(11).round(),
    )
    with engine.Engine(ours, recipe, CPU, Network()) as stepping:
        for keys in torch.randint(2**31, (4, 11), dtype=torch.int32):
            with drawing_from(keys):
                loss = F.binary_cross_entropy_with_logits(theirs(batch).float(), labels)
            adam.zero_grad()
            loss.backward()
            adam.step()
            torch.testing.assert_close(stepping.step(batch, labels, keys), loss)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-5, rtol=0)


def test_scores_do_not_depend_on_the_number_of_threads(cohort, threads):
    scores = []
    for count in (1, 3):
        threads(count)
        scores.append(run(TINY, cohort, recipe=QUICK, device="cpu", out=str(count)).jobs[0].scores)
        assert torch.get_num_threads() == count
    assert scores[0] == scores[1]


@pytest.mark.parametrize("layer", [lambda rois: nn.Dropout(0.5), nn.BatchNorm1d])
def test_torchs_own_dropout_and_batch_norm_train_repeatably(cohort, layer, monkeypatch):
    monkeypatch.setattr(engine, "CHUNK_TOKENS", 72)  # a chunk of one would stop batch norm
    register_probe(layer)
    before = torch.get_rng_state()
    recipe = {"epochs": 3, "batch_size": 43}  # and so would the 44th subject, alone in a batch
    first, second = (run("probe", cohort, recipe=recipe, out=out).jobs[0] for out in "ab")
    assert first.scores == second.scores
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("layer", "count", "flushed"),
    [
        (nn.Identity, 2, True),
        (nn.BatchNorm1d, 1, True),
        (nn.BatchNorm1d, 3, False),
        (lambda rois: nn.Dropout(0.5), 1, True),
        (lambda rois: nn.Dropout(0.5), 3, False),
    ],
)
def test_subnormals_are_zero_in_training_and_nowhere_else(cohort, threads, layer, count, flushed):
    def survive(size):
        return (torch.full((size,), 1e-30) * 1e-10).view(torch.int32).bool()

    def watched(rois):
        module = layer(rois)
        module.register_forward_hook(lambda *_: seen.append((module.training, bool(survive(1)))))
        return module

    seen = []
    threads(count)
    register_probe(watched)
    run("probe", cohort, recipe={"epochs": 2}, device="cpu")
    assert [kept for training, kept in seen if training][-1] is not flushed
    assert survive(1 << 18).all()  # long enough to use all of torch's threads


def test_the_best_epochs_weights_are_saved_and_patience_stops_training(cohort):
    result = run(TINY, cohort, recipe={"lr": 1e-2, "patience": 3, "precision": "float32"})
    (fit,) = result.jobs[0].provenance.networks
    losses, (fold,) = fit.validation_losses, split_cohort(cohort, None)[1]
    assert len(losses) == fit.best_epoch + 3 < 30
    validation = Subjects.of(cohort, fold.validation, ["series", "phenotypes", "labels"])
    scores = result.estimator().predict(validation)
    loss = -np.log(np.where(validation.labels, scores, 1 - scores)).mean()
    assert loss == pytest.approx(min(losses), abs=1e-5)


@pytest.mark.parametrize(
    "model", [TINY.replace("heads=1", "heads=1,dropout=0.5"), "site", "pheno_site"]
)
def test_a_restored_model_scores_alike_twice_and_for_a_subject_alone(cohort, model):
    result = run(model, cohort, recipe=QUICK if "enc" in model else None)
    (fold,) = split_cohort(cohort, None)[1]
    test, restored = Subjects.of(cohort, fold.test, result.experiment.inputs), result.estimator()
    assert (
        restored.predict(test).tolist() == restored.predict(test).tolist() == result.jobs[0].scores
    )
    assert restored.predict(test[[5]])[0] == pytest.approx(result.jobs[0].scores[5], abs=1e-6)


def test_the_logits_of_runs_are_averaged_however_short_they_are(cohort):
    runs = [Run(np.random.default_rng(n).normal(size=(n, 12))) for n in (2, 59, 60, 61)]
    sets = [*([one] for one in runs), runs]
    subjects = [
        dataclasses.replace(cohort.subjects[0], id=i, runs=own) for i, own in enumerate(sets)
    ]
    given = Subjects.of(dataclasses.replace(cohort, subjects=subjects), range(5), ["series"])
    scores = run(TINY, cohort, recipe=QUICK, phenotypes=False).estimator().predict(given)
    logits = np.log(scores / (1 - scores))
    assert logits[4] == pytest.approx(logits[:4].mean(), abs=1e-6)


def test_crops_cover_every_run_and_stay_inside_it():
    long, other, short = (Run(np.arange(n)[:, None]) for n in (8, 7, 4))
    loader = Loader(
        [(long, other), (short,)], np.empty((2, 0)), InputPlan("crops", False, Recipe(crop=6)), CPU
    )
    rng, seen = np.random.default_rng(0), set()
    for _ in range(100):
        (indices,) = loader.epoch(rng, np.arange(2), False)
        seen |= set(map(tuple, loader.batch(indices).series[..., 0].tolist()))
    windows = [run.series[i : i + 6] for run in (long, other) for i in range(len(run.series) - 5)]
    reflected = short.series[[1, 0, 1, 2, 3, 2]]
    assert seen == {tuple(window[:, 0].tolist()) for window in [*windows, reflected]}
    np.testing.assert_array_equal(loader.batch(*loader.everything()).series[0], long.series[1:7])


def test_several_test_crops_are_spread_from_end_to_end():
    ramp = Run(np.arange(10)[:, None])
    loader = Loader(
        [(ramp,)], np.empty((1, 0)), InputPlan("crops", False, Recipe(crop=4, test_crops=3)), CPU
    )
    expected = [ramp.series[start : start + 4] for start in (0, 3, 6)]
    np.testing.assert_array_equal(loader.batch(*loader.everything()).series, expected)


def test_balanced_batches_hold_whole_series_and_as_many_cases_as_controls(cohort):
    runs, labels = [s.runs for s in cohort.subjects], (np.arange(80) < 20).astype(int)
    loader = Loader(
        runs, np.empty((80, 0)), InputPlan("series", False, Model.named("sc_cnn").recipe), CPU
    )
    batches = loader.epoch(np.random.default_rng(0), labels, False)
    assert [labels[p.subjects].sum() for p in batches] == [16] * 3
    assert {int(s) for p in batches for s in p.subjects} >= {*range(20)}
    batch = loader.batch(batches[0])
    assert len(set(batch.lengths)) > 1
    for series, present, row in zip(batch.series, batch.present, batches[0].subjects, strict=True):
        np.testing.assert_array_equal(series[present], runs[row][0].series)
        assert not series[~present].any()


def test_the_rates_that_train_bolt_are_torchs_one_cycle(cohort, monkeypatch):
    rates = []
    monkeypatch.setattr(engine.Adam, "set_rate", lambda self, lr: rates.append(lr))
    register_probe(lambda rois: nn.Identity()).recipe = Model.named("bolt").recipe
    run("probe", cohort, recipe={"batch_size": 11, "epochs": 50})
    adam = torch.optim.Adam([torch.zeros(1)])
    cycle = torch.optim.lr_scheduler.OneCycleLR(adam, 4e-4, 200, div_factor=2, final_div_factor=10)
    for rate in rates:
        assert rate == pytest.approx(cycle.get_last_lr()[0], abs=5e-6)
        adam.step(), cycle.step()
    assert len(rates) == 200


def test_mixup_blends_a_subjects_inputs_and_label_alike():
    labels = torch.arange(6.0)
    batch = Batch(*(labels.view(-1, *[1] * more) for more in (2, 1, 2)))
    batch, mixed = trainer._mixed(batch, labels, np.random.default_rng(0), 1.0)
    assert not torch.equal(mixed, mixed.round())
    for tensor in batch.tensors:
        torch.testing.assert_close(tensor.flatten(), mixed)


def test_a_nan_loss_fails_the_job_and_stores_nothing(cohort, tmp_path):
    with pytest.raises(BenchError, match="NaN or infinite in epoch 1"):
        run(TINY, cohort, recipe={"lr": 1e30, "batch_size": 8})
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_an_estimator_trains_networks_through_its_context(cohort):
    network = register_probe(lambda rois: nn.Identity())

    @register("baselines", "pair")
    class Pair:
        needs, restore = ("series",), None

        def fit(self, train, validation, context):
            self.members = [context.trainer(network(), stage) for stage in ("a", "b")]
            for member in self.members:
                member.fit(train, validation, context)

        def predict(self, subjects):
            return np.mean([member.predict(subjects) for member in self.members], 0)

        def state(self):
            return self.members[0].state()

    first, second = run("pair", cohort).jobs[0].provenance.networks
    assert first.validation_losses != second.validation_losses


@pytest.mark.usefixtures("_one_thread")
def test_a_network_finds_a_planted_effect_and_none_where_there_is_none():
    def auc(effect, seed):
        cohort = load_cohort(f"demo:subjects=240,rois=12,effect={effect},seed={seed}")
        recipe = {"epochs": 10, "lr": 3e-3, "batch_size": 64, "crop": 24}
        return run(TINY, cohort, recipe=recipe, phenotypes=False).metrics.auc

    assert auc(1, 0) > 0.8
    assert 0.42 < np.mean([auc(0, seed) for seed in range(5)]) < 0.58
