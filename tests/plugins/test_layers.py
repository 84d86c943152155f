"""The kernels around attention, against torch's own operations in float64."""

import os
import subprocess
import sys

import pytest
import torch
from backends import INTERPRETED, Backend, backends
from hypothesis import given
from hypothesis import strategies as st

from boldbench.plugins.kernels.cuda.launch import SUMMERS
from boldbench.registry.nn import (
    AddDropout,
    BatchNormPrelu,
    ConvolveGelu,
    ConvolveGraph,
    ConvolveLeaky,
    Draws,
    FilterEdges,
    Kernels,
    KthLargest,
    LinearGelu,
    Lstm,
    Normalize,
    RectifyDropout,
    Recur,
    ReluDropout,
)

MANY_ROWS = SUMMERS + 76
# Triton's interpreter cannot compute in bfloat16.
types = st.sampled_from([torch.float32, *[torch.bfloat16] * (not INTERPRETED)])


def ours(operation):
    labels = [label for label in backends(operation) if not label.startswith("reference")]
    return pytest.mark.parametrize("backend", [*map(Backend, labels)], ids=labels)


def check(backend, operation, *inputs, dtype=torch.float32):
    def results(compute, inputs, gradient=None):
        inputs = [t.detach().requires_grad_(t.shape[-1] > 1) for t in inputs]
        with torch.autocast(backend.device, torch.bfloat16, dtype == torch.bfloat16):
            out = compute(operation(*inputs))
        gradient = torch.randn_like(out) if gradient is None else gradient.double()
        wanted = [t for t in inputs if t.requires_grad]
        return gradient, [out, *torch.autograd.grad(out, wanted, gradient)]

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # as the trainer has it
        gradient, found = results(backend, inputs)
    _, exact = results(lambda call: call.reference(), [t.double() for t in inputs], gradient)
    tolerance = 3e-6 if dtype == torch.float32 else 2e-2
    for got, expected in zip(found, exact, strict=True):
        assert got.shape == expected.shape
        assert (got - expected).norm() <= tolerance * expected.norm()


@ours("norm")
@given(st.integers(1, 9), st.sampled_from([32, 96, 256]), types)
def test_norm(backend, rows, width, dtype):
    x = torch.randn(2, rows, width) * 3 + 5
    check(backend, lambda *t: Normalize(*t, 1e-5), x, *torch.randn(2, width), dtype=dtype)


@ours("gelu")
@given(st.integers(1, 9), st.sampled_from([32, 96, 288]), st.sampled_from([0.1, 1, 30]), types)
def test_gelu(backend, rows, width, scale, dtype):
    inputs = torch.randn(2, rows, 8) * scale, torch.randn(width, 8), torch.randn(width)
    check(backend, LinearGelu, *(t.bfloat16().float() for t in inputs), dtype=dtype)


@ours("residual")
@given(st.sampled_from([1, 9, 70]), st.sampled_from([32, 37]), st.sampled_from([0.1, 0.5]), types)
def test_residual_draws_what_the_reference_draws(backend, rows, width, rate, dtype):
    stream, update = torch.randn(2, 3, rows, width)
    draws = Draws.take(update)
    check(backend, lambda *t: AddDropout(*t, rate, draws), stream, update.to(dtype), dtype=dtype)


@ours("dropout")
@given(st.integers(32, 70), st.sampled_from([-1, 0, 0.01, 1]), st.sampled_from([0, -0.8]), types)
def test_dropout_after_a_rectifier(backend, width, slope, shift, dtype):
    x = torch.randn(3, width, 2).to(dtype).mT
    draws = Draws.take(x)
    check(backend, lambda x: RectifyDropout(x, slope, shift, 0.3, draws), x, dtype=dtype)


def test_the_rectifiers_are_relu_and_the_absolute_value():
    x = torch.tensor([[-2.0, 3.0]])
    assert ReluDropout(0.5).eval()(x).tolist() == [[0, 3]]
    assert ReluDropout(0.5, slope=-1, shift=-0.5).eval()(x).tolist() == [[1.5, 2.5]]


@ours("lstm")
@given(st.integers(1, 9), st.integers(2, 30), st.sampled_from([32, 37, 210]))
def test_lstm(backend, subjects, frames, width):
    weights = torch.nn.LSTM(7, width).parameters()
    check(backend, Recur, torch.randn(subjects, frames, 7) * 3, *weights)


@pytest.mark.parametrize("frames", [1, 12])
@pytest.mark.parametrize("width", [5, 40])
def test_the_lstm_layer_is_torchs(width, frames):
    layer, torchs = Lstm(7, width), torch.nn.LSTM(7, width, batch_first=True)
    torchs.load_state_dict(layer.state_dict())
    x = torch.randn(3, frames, 7)
    torch.testing.assert_close(layer(x), torchs(x)[0])


@ours("convolution")
@given(
    st.sampled_from([2, 230]),
    st.integers(1, 20),
    st.sampled_from([1, 32, 64]),
    st.integers(1, 20),
    types,
)
def test_convolution(backend, series, frames, channels, pool, dtype):
    x, weight = torch.randn(series, frames, channels), torch.randn(32, channels, 3) / channels**0.5
    inputs = x, weight, torch.randn(32)
    check(backend, lambda *t: ConvolveGelu(*t, min(pool, frames)), *inputs, dtype=dtype)


@ours("leaky_convolution")
@given(st.integers(4, 20), st.sampled_from([1, 32, 96]), st.sampled_from([1, 2]), st.booleans())
def test_leaky_convolution(backend, frames, channels, pool, padded):
    x, weight = torch.randn(9, frames, channels), torch.randn(32, channels, 3) / channels**0.5
    check(backend, lambda *t: ConvolveLeaky(*t, pool, 0.1, padded), x, weight, torch.randn(32))


@ours("batch_norm")
@pytest.mark.parametrize("rows", [5, 9000])
def test_batch_norm_with_prelu(backend, rows):
    running = {}

    def operation(x, weight, bias, slopes):
        running[x.dtype] = torch.ones(2, 32, dtype=x.dtype)
        return BatchNormPrelu(x, weight, bias, slopes[:1], *running[x.dtype].unbind(), True)

    check(backend, operation, torch.randn(rows, 32) + 3, *torch.randn(2, 32), torch.rand(2))
    torch.testing.assert_close(running[torch.float32], running[torch.float64].float())


@ours("edges")
@given(st.integers(1, 20), st.sampled_from([32, 64]), st.sampled_from([1, 5]), types)
def test_edges(backend, rois, channels, outputs, dtype):
    inputs = *torch.randn(2, 3, rois, channels), torch.randn(outputs, rois * channels)
    check(backend, lambda *t: FilterEdges(*t, 0.33), *inputs, torch.randn(outputs), dtype=dtype)


@ours("edges")
def test_edges_of_a_large_atlas_with_ties(backend):
    rows, columns = torch.randn(2, 2, 400, 3).round()
    check(
        backend,
        lambda *t: FilterEdges(*t, 0.33),
        rows,
        columns,
        torch.randn(40, 1200),
        torch.randn(40),
    )


@ours("edges")
@pytest.mark.parametrize("side", [0, 1])
def test_a_nan_reaches_every_edge_that_it_is_part_of(backend, side):
    ends = torch.randn(2, 2, 9, 4)
    ends[side, 0, 3, 1] = torch.nan
    call = FilterEdges(*ends, torch.randn(5, 36), torch.randn(5), 0.33)
    torch.testing.assert_close(backend(call), call.reference(), equal_nan=True)


@ours("graph")
@given(st.integers(2, 70), st.sampled_from([32, 64]), st.sampled_from([0.5, 1.5, 9.0]), types)
def test_graph_convolution(backend, nodes, width, least, dtype):
    strengths, least = torch.randn(3, nodes, nodes).round(decimals=1), torch.full((3,), least)
    strengths[:, 0, 0] = 9
    given = torch.randn(3, nodes, width).to(dtype)
    check(backend, lambda x: ConvolveGraph(x, strengths, least), given, dtype=dtype)


@ours("largest")
def test_the_kth_largest(backend):
    values, k = torch.randn(4, 50).round(decimals=1), torch.tensor([1, 2, 7, 20])
    expected = [sorted(row, reverse=True)[n - 1] for row, n in zip(values.tolist(), k, strict=True)]
    call = KthLargest(values, k, 20)
    assert backend(call).tolist() == call.reference().tolist() == expected


@ours("norm")
def test_norm_of_more_rows_than_programs(backend):
    inputs = torch.randn(MANY_ROWS, 2048), *torch.randn(2, 2048)
    check(backend, lambda *t: Normalize(*t, 1e-5), *inputs)


@ours("gelu")
def test_gelu_of_more_rows_than_programs(backend):
    check(backend, LinearGelu, torch.randn(MANY_ROWS, 8), torch.randn(2048, 8), torch.randn(2048))


def test_other_shapes_take_the_reference():
    kernels = Kernels()
    kernels.compute(Normalize(torch.randn(3, 20), *torch.randn(2, 20), 1e-5))
    kernels.compute(ConvolveGelu(torch.randn(2, 9, 32), torch.randn(32, 32, 5), torch.randn(32), 2))
    assert kernels.used == {"norm: reference", "convolution: reference"}


def test_the_kernels_are_right_on_a_cpu_without_wide_vectors_or_bfloat16(request):
    narrow = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "ATEN_CPU_CAPABILITY": "default",
    }
    chosen = "numba and (papers_sizes or test_gelu or test_residual)"
    files = request.path, request.path.with_name("test_attention.py")
    command = [sys.executable, "-m", "pytest", "-q", *files, "-k", chosen]
    done = subprocess.run(command, env=os.environ | narrow, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
