"""What the Triton kernels share on the torch side."""

import contextlib
import functools
import importlib.util
from typing import Any

import torch
from torch import Tensor

from ....registry.nn import Kernel

TYPES = (torch.float32, torch.bfloat16, torch.float16)
TILE = 2048  # elements that a program of a row-by-row kernel holds at a time
SUMMERS = 1024  # about as many programs share a sum over rows, each writing its own part


class TritonKernel(Kernel):
    devices = ("cuda",)
    priority = 60
    opt_in = "triton"

    @property
    def unasked(self) -> bool:
        return _runs_here()


def readable(*tensors: Tensor) -> bool:
    """Whether Triton is here, and its 32-bit offsets reach all of these."""
    return _installed() and all(t.dtype in TYPES and 0 < t.numel() < 2**31 for t in tensors)


def launch(program: Any, blocks: int, *arguments: Any, **constants: Any) -> None:
    """Run on the device of the first argument. Under the interpreter that is the CPU."""
    first = arguments[0]
    with torch.cuda.device(first.device) if first.is_cuda else contextlib.nullcontext():
        program[(blocks,)](*arguments, **constants, enable_fp_fusion=True)


def blocks(count: int, size: int) -> int:
    return -(-count // size)


def power_of_two(count: int, least: int = 16) -> int:
    """The least that holds `count`. A tensor core takes none under 16."""
    return max(1 << (count - 1).bit_length(), least)


@functools.cache
def _installed() -> bool:
    return importlib.util.find_spec("triton") is not None


@functools.cache
def _runs_here() -> bool:
    """Triton needs an Ampere GPU or a later one, and a C compiler, which many clusters lack."""
    gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    if not gpus or min(map(torch.cuda.get_device_capability, gpus)) < (8, 0):
        return False
    try:
        import triton

        triton.runtime.driver.active.get_current_target()  # which compiles its launcher
    except Exception:
        return False
    return True
