"""Handing torch's tensors to compiled loops."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from ....registry.nn import Kernel

# Two registers to a vector, so that every chain of arithmetic has a twin to overlap with.
LANES = 32 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 16


class CpuKernel(Kernel):
    devices = ("cpu",)
    priority = 50


def readable(*tensors: Tensor) -> bool:
    """Whether the loops can read all of these."""
    return all(t.dtype in (torch.float32, torch.bfloat16) and t.numel() for t in tensors)


def array(tensor: Tensor) -> NDArray[Any]:
    """A view of the same memory. NumPy has no bfloat16, so that goes as int16."""
    # `force` detaches without releasing the GIL, which another chunk's thread would then take.
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy(
        force=True
    )


def rows(tensor: Tensor) -> NDArray[Any]:
    """A contiguous tensor as a matrix, with its last axis for columns."""
    return array(tensor).reshape(-1, tensor.shape[-1])


def in_parallel(work: Callable[[int, int], None], count: int) -> None:
    """Call `work(start, stop)` over `range(count)`, on as many threads as torch may use here.

    That is one inside the trainer, whose chunks already fill the cores.
    """
    threads = min(torch.get_num_threads(), count)
    edges = [count * thread // threads for thread in range(threads + 1)]
    others = [_pool().submit(work, *edges[i : i + 2]) for i in range(1, threads)]
    work(0, edges[1])
    for other in others:
        other.result()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_name_prefix="kernel")
