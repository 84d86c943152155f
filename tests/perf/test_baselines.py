"""On ADHD-200: the tangent embedding beside nilearn's, and SC-CNN beside stock PyTorch."""

import copy

import numpy as np
import pytest
import stock
import torch
import torch.nn.functional as F
from nilearn.connectome import ConnectivityMeasure
from threadpoolctl import threadpool_limits

from boldbench.benchmark import load_cohort
from boldbench.benchmark.runs.context import JobContext
from boldbench.benchmark.runs.model import Model
from boldbench.registry import Subjects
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


@pytest.mark.parametrize("mode", ["ours", *stock.MODES])
def test_sc_cnn_epoch(benchmark, adhd200, mode):
    train = Subjects.of(adhd200, np.linspace(0, 581, 372, dtype=int), ["series", "labels"])
    trainer = Model.named("sc_cnn_attention").estimator(JobContext(0, 0, "cpu"))
    trainer.prepare(train)
    loader, labels = trainer.loader(train), torch.tensor(train.labels).float()
    batches = loader.epoch(np.random.default_rng(0), train.labels, False)
    weights = {k: t.clone().requires_grad_() for k, t in trainer.module.state_dict().items()}
    adam = torch.optim.Adam(weights.values(), 0.01, fused=True)
    forward = torch.compile(stock.sc_cnn_logits) if "compile" in mode else stock.sc_cnn_logits

    def theirs():
        for indices in batches:
            adam.zero_grad()
            with torch.autocast("cpu", torch.bfloat16, enabled="bfloat16" in mode):
                out = forward(weights, loader.batch(indices).series, torch.tensor(indices.lengths))
            loss = F.binary_cross_entropy_with_logits(out.float(), labels[indices.subjects])
            loss.backward()
            adam.step()
        return loss

    def ours():
        with trainer.engine() as engine:
            steps = [(loader.batch(p), labels[p.subjects], p.subjects.int()) for p in batches]
            return sum(engine.step(*step) for step in steps)

    benchmark.group = "epoch of sc_cnn_attention"
    epoch = ours if mode == "ours" else theirs
    assert benchmark.pedantic(epoch, rounds=3, warmup_rounds=1).isfinite()
