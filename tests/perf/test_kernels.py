"""The cases of `bench kernels`. They assert no time: compare the rows of a group."""

import pytest
import torch

from boldbench.benchmark.speed import accuracy, clock
from boldbench.benchmark.speed.cases import both_passes, cases
from boldbench.benchmark.training.devices import choose_device

DEVICE = choose_device("auto")


def label(case):
    return f"{case.operation}-{'x'.join(map(str, case.shape))}-{case.dtype}"


def pytest_generate_tests(metafunc):
    pairs = [(case, name) for case in cases(DEVICE) for name in case.kernels()]
    metafunc.parametrize(("case", "name"), pairs, ids=[f"{label(c)}-{name}" for c, name in pairs])


def test_forward_and_backward(benchmark, case, name):
    call, gradient = case.inputs()
    kernel = case.kernels()[name]
    if not kernel.supports(call):
        pytest.skip("unsupported")
    assert (
        accuracy.worst_error(kernel, call, gradient)
        <= accuracy.TOLERANCE[getattr(torch, case.dtype)]
    )
    benchmark.group = label(case)
    benchmark(clock.seconds, lambda: both_passes(kernel.run, call, gradient), DEVICE)
