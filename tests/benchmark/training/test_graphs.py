"""Which steps are replayed on CUDA without being asked."""

import numpy as np
import pytest
import torch

from boldbench.benchmark.runs.model import Model
from boldbench.benchmark.training.graphs import should_replay
from boldbench.registry import from_torch, register
from boldbench.registry.nn import Kernels, Mask


def replayed(name, **recipe):
    model = Model.named(name, recipe)
    return should_replay(model.recipe, model.spec.base.create(), model.module(12), Kernels())


@pytest.mark.parametrize("name", ["enhanced_transformer", "compact_transformer", "bolt", "bnt"])
def test_a_built_in_of_one_length_is_replayed_unless_told_not_to(name):
    assert replayed(name)
    assert not replayed(name, graphs=False)


def test_whole_series_are_replayed_only_as_crops():
    assert not replayed("mean_mlp")
    assert replayed("mean_mlp", crop=40)


def test_other_peoples_code_is_replayed_only_when_asked():
    @register("masks", "shifting")
    class Shifting(Mask):
        def keep(self, pairs):
            return pairs.key >= np.random.randint(3)

    own = from_torch(lambda rois: torch.nn.Sequential(torch.nn.Flatten(), torch.nn.LazyLinear(1)))
    for name in ("enc_time+shifting", own, "timm"):
        assert not replayed(name)
        assert replayed(name, graphs=True)
