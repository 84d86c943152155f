"""Additive attention, by the reference and each of our kernels, against the equation's loops."""

import dataclasses
import math

import equations
import numpy as np
import pytest
import torch
from backends import INTERPRETED, Backend, backends
from hypothesis import given
from hypothesis import strategies as st

from boldbench.benchmark.speed.accuracy import errors
from boldbench.benchmark.speed.cases import Case, both_passes
from boldbench.plugins.kernels.peers import Plain
from boldbench.plugins.masks.local import Local
from boldbench.plugins.masks.rank import Rank
from boldbench.registry.nn import AttendAdditively, Draws

CPU = torch.device("cpu")
TOKENS = st.integers(1, 40 if INTERPRETED else 70)


@pytest.fixture(scope="module", params=backends("additive"))
def compute(request):
    return Backend(request.param)


@given(
    queries=TOKENS,
    keys=TOKENS,
    units=st.sampled_from([1, 5, 32, 64]),
    window=st.none() | st.integers(0, 40),
    rank=st.none() | st.integers(1, 80),
    padded=st.booleans(),
    tied=st.booleans(),
    strided=st.booleans(),
)
def test_values_and_gradients(compute, queries, keys, units, window, rank, padded, tied, strided):
    q, k, v = torch.randn(2, queries, units), torch.randn(2, keys, units), torch.randn(2, keys, 3)
    w = torch.randn(units) / units**0.5
    if tied:  # saturated, so that the scores are small integers
        q, k, w = q.sign() * 1e3, k.sign() * 1e3, (w * 4).round()
    if strided:
        q, k = q.mT.contiguous().mT, k.repeat(1, 1, 2)[..., :units]
    inputs = [t.requires_grad_() for t in (q, k, v, w, torch.tensor(0.25))]
    masks = (*([] if window is None else [Local(window)]), *([Rank(rank)] if rank else []))
    present = torch.rand(2, keys) < torch.tensor([[0.7], [0.05]]) if padded else None
    draws, gradient = Draws.take(q), torch.randn(2, queries, 3)
    dropped = draws.dropped((2, 1, queries, keys), 0.1)
    expected = equations.additive(*inputs, gradient, window, rank, dropped, present)
    results = both_passes(compute, AttendAdditively(*inputs, masks, present, draws), gradient)
    for ours, theirs in zip(results, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=3e-5 * max(np.abs(theirs).max(), 1), rtol=0)


def test_infinity_saturates_and_nan_spoils_its_own_query_only(compute):
    q, k, v = torch.randn(3, 1, 9, 32)
    call = AttendAdditively(q, k, v, torch.randn(32), torch.zeros(()))
    q[0, 0, 0], q[0, 1, 0] = math.nan, -math.inf
    out = compute(call)
    assert out[0, 0].isnan().all()
    finite = dataclasses.replace(call, query=q.clamp(min=-1e4))
    torch.testing.assert_close(out[0, 1:], finite.reference()[0, 1:])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize(
    "shape", [(2, 37, 32), (1, 70, 4)] if INTERPRETED else [(2, 116, 32), (1, 1200, 4)]
)
def test_error_is_at_most_twice_plain_pytorchs(compute, shape, dtype):
    call, gradient = Case(None, shape, dtype, CPU).inputs()
    compute.require(gradient.dtype)
    ours, plain = (errors(run, call, gradient, gradient.dtype) for run in (compute, Plain().run))
    # The bias's gradient is one number, whose error is luck: judge it against the others' too.
    plain[-1] = max(plain)
    assert (np.array(ours) <= 2 * np.array(plain)).all(), (ours, plain)
