from dataclasses import dataclass

import pytest
import torch

from boldbench.plugins.masks.local import Local
from boldbench.registry import BenchError, register
from boldbench.registry.nn import Attend, Draws, Kernel, Kernels, Mask, drawing_from


def attend(*masks):
    return Attend(*torch.randn(3, 2, 2, 9, 32), masks)


def test_draws_drop_at_their_rate_and_independently():
    with drawing_from(torch.arange(4, dtype=torch.int32) * 500_000_001):
        first, second = (Draws.take(torch.empty(4)).dropped((4, 250_000), 0.1) for _ in "12")
    rows = torch.cat([first, second, first.roll(1, 1), first.roll(256, 1)]).float()
    assert (rows.mean(1) - 0.1).abs().max() < 0.003
    assert (rows.corrcoef() - torch.eye(16)).abs().max() < 0.01


@pytest.mark.parametrize(
    ("keep", "message"),
    [(torch.ones(9, 9), "must return booleans"), (torch.ones(9, 8) > 0, "does not broadcast")],
)
def test_a_mask_that_returns_the_wrong_thing_is_refused(keep, message):
    class Odd(Mask):
        def keep(self, pairs):
            return keep

    with pytest.raises(BenchError, match=message):
        Kernels().compute(attend(Odd()))


def test_a_subclass_with_its_own_rule_leaves_its_parents_kernels():
    @dataclass(frozen=True)
    class Behind(Local):
        def keep(self, pairs):
            return super().keep(pairs) & (pairs.key <= pairs.query)

    assert (attend(Local()).name, attend(Behind()).name) == ("local", "masked")


def test_the_first_kernel_that_applies_is_used():
    @register("kernels", "zeros")
    class Zeros(Kernel):
        operations, priority = ("local",), 99

        def supports(self, call):
            return call.masks[0].window == 1

        def run(self, call):
            return torch.zeros_like(call.query)

    kernels, reference = Kernels(), Kernels("reference")
    assert not kernels.compute(attend(Local(1))).any()
    assert kernels.compute(attend(Local(2))).any()
    assert kernels.used == {"local: zeros", "local: numba_attention"}
    assert reference.compute(attend(Local(1))).any()
