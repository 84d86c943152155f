"""Every network's training step beside its peer's. `pip install ".[perf]"` adds ml4fmri."""

import copy
import functools

import peers
import pytest

from boldbench.benchmark.runs.model import Model
from boldbench.benchmark.speed import clock
from boldbench.benchmark.speed.cases import noise_batch
from boldbench.benchmark.training.devices import choose_device

DEVICE = choose_device("auto")
NETWORKS = [
    *peers.ML4FMRI, "compact_transformer", "deepfmri", "timm", "sc_cnn_attention", "gcn", "bqn",
    "stcal_like", "fc_hat_like",
]  # fmt: skip
SIZES = [(rois, frames) for rois in (116, 190, 400) for frames in (80, 300)]


def cases():
    for name in NETWORKS:
        model = Model.named(name)
        whole = model.reads == "series" and model.recipe.crop is None
        for rois, frames in SIZES if whole else SIZES[::2]:  # the rest do not feel a run's length
            yield from ((name, rois, frames, who) for who in ("ours", *peers.modes(name, DEVICE)))


@pytest.mark.parametrize(("name", "rois", "frames", "who"), [*cases()])
def test_step(benchmark, name, rois, frames, who):
    if who != "ours" and name in peers.ML4FMRI:
        pytest.importorskip("ml4fmri")
    trainer, batch, labels, keys = noise_batch(Model.named(name), rois, frames, DEVICE)
    benchmark.group = f"step of {name}, {rois} ROIs, {frames} frames"

    def timed(step):
        benchmark.pedantic(clock.seconds, (step, DEVICE), rounds=5, warmup_rounds=3)
        return step()

    if who == "ours":
        with trainer.engine() as engine:
            loss = timed(functools.partial(engine.step, batch, labels, keys))
    else:
        with peers.stock_layers():
            loss = timed(peers.step(name, who, copy.deepcopy(trainer.module), batch, labels))
    assert loss.isfinite()
