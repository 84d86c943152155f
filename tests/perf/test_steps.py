"""A training step at batch 128 and 190 ROIs, beside the same model in stock PyTorch."""

import pytest
import stock

from boldbench.benchmark.runs.model import Model
from boldbench.benchmark.speed import clock
from boldbench.benchmark.speed.cases import training_step
from boldbench.benchmark.training.devices import choose_device

DEVICE = choose_device("auto")


def timed(benchmark, name, step):
    benchmark.group = f"step of {name}"
    benchmark.pedantic(
        clock.seconds, (step, DEVICE), rounds=5, warmup_rounds=1 if DEVICE.type == "cpu" else 4
    )
    return step()


@pytest.mark.parametrize("precision", ["bfloat16", "float32"])
@pytest.mark.parametrize("name", stock.DECODER_HEADS)
def test_ours(benchmark, name, precision):
    with training_step(Model.named(name, {"precision": precision}), 190, DEVICE) as (step, _):
        assert timed(benchmark, name, step).isfinite()


@pytest.mark.parametrize("mode", stock.MODES)
@pytest.mark.parametrize("name", stock.DECODER_HEADS)
def test_stock(benchmark, name, mode):
    assert timed(benchmark, name, stock.training_step(name, mode, DEVICE)).isfinite()
