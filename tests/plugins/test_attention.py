"""The reference and each of our attention kernels, against loops written from the equations."""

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
from boldbench.benchmark.speed.cases import Case
from boldbench.plugins.kernels.peers import Plain
from boldbench.plugins.masks.local import Local
from boldbench.plugins.masks.rank import Rank
from boldbench.registry.nn import Attend, Draws, Mask


@pytest.fixture(scope="module", params=backends("rank"))
def compute(request):
    return Backend(request.param)


def check(compute, q, k, v, window=None, rank=None, rate=0.0, present=None, tolerance=2e-5):
    inputs = [t.requires_grad_() for t in (q, k, v)]
    masks = [
        *([] if window is None else [Local(window)]),
        *([Rank(rank, dropout=rate)] if rank else []),
    ]
    draws = Draws.take(q)
    call = Attend(*inputs, tuple(masks), present, draws)
    out = compute(call)
    gradient = torch.randn_like(out)
    dropped = draws.dropped(call.pairs.shape, rate)
    expected = equations.attention(q, k, v, gradient, window, rank, dropped, present)
    for ours, theirs in zip(
        (out, *torch.autograd.grad(out, inputs, gradient)), expected, strict=True
    ):
        assert ours.dtype == q.dtype
        limit = tolerance * max(np.abs(theirs).max(), 1)
        np.testing.assert_allclose(ours.detach().double(), theirs, atol=limit, rtol=0)


@given(
    seed=st.integers(0, 2**20),
    queries=st.integers(1, 70),
    keys=st.none() | st.integers(1, 70),
    size=st.sampled_from([4, 16, 32, 64]),
    window=st.none() | st.integers(0, 40),
    rank=st.none() | st.integers(1, 80),
    rate=st.sampled_from([0.0, 0.1, 0.6]),
    padded=st.booleans(),
    tied=st.booleans(),
    strided=st.booleans(),
)
def test_values_and_gradients(
    compute, seed, queries, keys, size, window, rank, rate, padded, tied, strided
):
    torch.manual_seed(seed)
    q, k, v = (torch.randn(2, n or queries, 2, size).transpose(1, 2) for n in (queries, keys, keys))
    if tied:
        q, k = q.round(), k.round()
    if strided:
        q, v = q.mT.contiguous().mT, v.contiguous()
    present = torch.rand(2, k.shape[2]) < torch.tensor([[0.7], [0.05]]) if padded else None
    check(compute, q, k, v, window, rank, rate, present)


@pytest.mark.parametrize("mask", [{"window": 20}, {"rank": 60, "rate": 0.1}, {}])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-5), (torch.bfloat16, 2e-2)])
def test_the_papers_sizes(compute, mask, dtype, tolerance):
    compute.require(dtype)
    q, k, v = torch.randn(3, 1, 1 if INTERPRETED else 2, 190, 64).to(dtype)
    if INTERPRETED and "rank" in mask:  # whose selection is slow for each query
        q = q[:, :, :70]
    check(compute, q, k, v, **mask, tolerance=tolerance)


@pytest.mark.parametrize(("keys", "rank", "rate"), [(130, 70, 0.3), (190, 150, 0.0), (256, 9, 0.6)])
def test_ties_and_padding_in_half_precision(compute, keys, rank, rate):
    compute.require(torch.float16)
    q, (k, v) = torch.randn(2, 2, 18 if INTERPRETED else 70, 16), torch.randn(2, 2, 2, keys, 16)
    q, k, v, present = q.round().half(), k.round().half(), v.half(), torch.rand(2, keys) < 0.9
    check(compute, q, k, v, rank=rank, rate=rate, present=present, tolerance=3e-3)


def test_when_all_scores_tie_the_lowest_keys_are_kept(compute):
    q, v = torch.ones(1, 1, 40, 32), torch.randn(1, 1, 40, 32)
    out = compute(Attend(q, q, v, (Rank(7),)))
    torch.testing.assert_close(out, v[:, :, :7].mean(2, keepdim=True).expand_as(v))


@pytest.mark.parametrize("scale", [1e-18, 1e4, 1e15])
def test_tiny_and_huge_scores(compute, scale):
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 1, 2, 45, 32)
    call = Attend(q * scale, k * scale, v, (Rank(9),))
    expected = equations.attention(call.query, call.key, v, v, rank=9)[0]
    np.testing.assert_allclose(compute(call), expected, atol=1e-5)


@pytest.mark.parametrize("poison", [math.nan, math.inf])
@pytest.mark.parametrize("masks", [(), (Rank(5),), (Local(4),)])
def test_a_score_that_is_not_finite_spoils_its_own_query_only(compute, poison, masks):
    q, k, v = torch.rand(3, 1, 1, 40, 32)
    clean = compute(Attend(q, k, v, masks))
    q[0, 0, 3, 0] = poison
    out = compute(Attend(q, k, v, masks))
    assert out[0, 0, 3].isnan().all()
    torch.testing.assert_close(out[0, 0, 4:], clean[0, 0, 4:])


def test_a_query_with_no_key_gives_zeros_and_finite_gradients(compute):
    class Earlier(Mask):
        def keep(self, pairs):
            return pairs.key < pairs.query - 33

    inputs = [t.requires_grad_() for t in torch.randn(3, 2, 2, 50, 32)]
    out = compute(Attend(*inputs, (Earlier(), Local(40))))
    assert not out[:, :, :34].any()
    assert out[:, :, 34:].all()
    assert all(g.isfinite().all() for g in torch.autograd.grad(out.sum(), inputs))


def test_rank_over_many_keys_with_ties_dropout_and_padding(compute):
    q, (k, v) = torch.randn(2, 1, 5, 16).round(), torch.randn(2, 2, 1, 1200, 16).round()
    check(compute, q, k, v, rank=500, rate=0.3, present=torch.rand(2, 1200) < 0.9)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize(
    ("mask", "shape"),
    [
        ("rank60", (1, 1, 70, 64) if INTERPRETED else (2, 2, 190, 64)),
        ("rank60", (1, 1, 401, 32)),
        ("local20", (2, 4, 60, 32)),
        ("local20", (1, 1, 300 if INTERPRETED else 1200, 64)),
    ],
)
def test_error_is_at_most_twice_plain_pytorchs(compute, mask, shape, dtype):
    call, gradient = Case(mask, shape, dtype, torch.device("cpu")).inputs()
    if INTERPRETED and mask == "rank60":  # whose selection takes a tenth of a second a query
        call, gradient = dataclasses.replace(call, query=call.query[:, :, :40]), gradient[:, :, :40]
    compute.require(gradient.dtype)
    call = dataclasses.replace(call, draws=None)
    ours, plain = (errors(run, call, gradient, gradient.dtype) for run in (compute, Plain().run))
    assert (np.array(ours) <= 2 * np.array(plain)).all(), (ours, plain)
    assert 0 < min(plain) <= max(plain) < 0.02  # so the right rows, and not all, were left out
