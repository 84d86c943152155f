"""Every network's training step beside its peer's. `pip install ".[perf]"` adds ml4fmri."""

import copy
import functools
import itertools
import math
import statistics

import peers
import pytest
import torch

from boldbench.benchmark.runs.model import Model
from boldbench.benchmark.speed import clock
from boldbench.benchmark.speed.cases import noise_batch
from boldbench.benchmark.training.devices import choose_device
from boldbench.benchmark.training.engine import Engine
from boldbench.plugins.baselines.voxels.cnn4d import CLIP, Cnn4dLike, MeanOfClips
from boldbench.registry.nn import Batch

DEVICE = choose_device("auto")
NETWORKS = [
    *peers.ML4FMRI, "compact_transformer", "deepfmri", "timm", "sc_cnn_attention", "gcn", "bqn",
    "stcal_like", "fc_hat_like",
]  # fmt: skip
SIZES = [(rois, frames) for rois in (116, 190, 400) for frames in (80, 300)]
ROUNDS, SECONDS = 3, 0.3  # of each turn


def cases():
    for name in NETWORKS:
        model = Model.named(name)
        whole = model.reads == "series" and model.recipe.crop is None
        for rois, frames in SIZES if whole else SIZES[::2]:  # the rest do not feel a run's length
            yield name, rois, frames


@pytest.mark.parametrize(("name", "rois", "frames"), [*cases()])
def test_step(record_property, name, rois, frames):
    if name in peers.ML4FMRI:
        pytest.importorskip("ml4fmri")
    trainer, batch, labels, keys = noise_batch(Model.named(name), rois, frames, DEVICE)
    record_property("ratio", side_by_side(name, trainer.engine(), batch, labels, keys))


@pytest.mark.parametrize("grid", [(31, 37, 31), (46, 55, 46)], ids=["6 mm", "4 mm"])
def test_step_on_voxels(record_property, grid):
    recipe, module = Cnn4dLike.recipe, MeanOfClips(CLIP, grid).to(DEVICE)
    series = torch.randn(recipe.batch_size, recipe.crop, math.prod(grid), device=DEVICE)
    keys = torch.arange(len(series), dtype=torch.int32, device=DEVICE)
    engine = Engine(module, recipe, DEVICE, Cnn4dLike().network())
    batch = Batch(series, series[:, 0, :0], series[:, :0, :0])
    record_property("ratio", side_by_side("cnn4d_like", engine, batch, (keys % 2).float(), keys))


def side_by_side(name, engine, batch, labels, keys):
    """Ours and the peers take turns, since a shared machine's speed drifts."""
    steps = {
        mode: peers.step(name, mode, copy.deepcopy(engine.module), batch, labels)
        for mode in peers.modes(name, DEVICE)
    }
    steps["ours"] = functools.partial(engine.step, batch, labels, keys)
    times = {who: [] for who in steps}
    for _, (who, step) in itertools.product(range(ROUNDS), steps.items()):
        with engine if who == "ours" else peers.stock_layers():
            assert step().isfinite()  # which also warms it up
            times[who] += clock.samples(step, DEVICE, SECONDS)
    each = {who: 1000 * statistics.median(own) / len(batch) for who, own in times.items()}
    ours, best = each.pop("ours"), min(each, key=each.get)
    return f"{each[best] / ours:.1f}×: {ours:.3g} ms a subject, and {each[best]:.3g} ({best})"
