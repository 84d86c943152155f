"""What can be known of the Triton kernels without a GPU."""

import importlib
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from backends import INTERPRETED

from boldbench.benchmark.speed.cases import Case, both_passes
from boldbench.registry.nn import installed_kernels

triton = pytest.importorskip("triton")
pytestmark = pytest.mark.skipif(
    INTERPRETED or torch.cuda.is_available(), reason="the kernels' own tests run them directly"
)

SHARED_BYTES = {86: 99 * 1024, 90: 227 * 1024}  # the most that one block may have


def test_values_and_gradients_under_the_interpreter(request):
    names = "attention", "additive", "layers"
    files = [request.path.with_name(f"test_{name}.py") for name in names]
    command = [sys.executable, "-m", "pytest", "-q", *files, "-k", "triton"]
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def pretend(monkeypatch, architecture):
    """A driver that names a GPU, which is all that Triton asks of one to compile."""
    from triton.backends.compiler import GPUTarget

    driver = SimpleNamespace(
        get_current_device=lambda: architecture,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", architecture, 32),
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)


@pytest.mark.parametrize("architecture", SHARED_BYTES)
@pytest.mark.parametrize(
    ("mask", "shape", "dtype"),
    [
        ("rank60", (2, 2, 190, 64), "bfloat16"),
        ("rank60", (1, 1, 256, 128), "float16"),
        ("rank60", (2, 2, 116, 32), "float32"),
        ("rank60", (1, 1, 1200, 64), "float16"),
        ("rank60", (1, 1, 400, 128), "float32"),
        ("local20", (2, 2, 60, 32), "bfloat16"),
        ("local20", (1, 1, 1200, 128), "float16"),
        (None, (2, 116, 32), "bfloat16"),
    ],
)
def test_every_launch_compiles_within_shared_memory(monkeypatch, architecture, mask, shape, dtype):
    name, compiled = "attention" if mask else "additive", []

    def launch(program, blocks, *arguments, **constants):
        constants["enable_fp_fusion"] = True
        compiled.append(program.warmup(*arguments, grid=(blocks,), **constants))

    pretend(monkeypatch, architecture)
    module = importlib.import_module(f"boldbench.plugins.kernels.cuda.{name}")
    monkeypatch.setattr(module, "launch", launch)
    case = Case(mask, shape, dtype, torch.device("cpu"))
    both_passes(installed_kernels()[f"triton_{name}"].run, *case.inputs())
    assert {"forward", "backward"} <= {kernel.name for kernel in compiled}
    for kernel in compiled:
        assert kernel.asm["cubin"]
        assert kernel.metadata.shared <= SHARED_BYTES[architecture]
