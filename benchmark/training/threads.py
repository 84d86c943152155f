"""Threads that each take a chunk of a batch through the whole network.

One thread to a chunk beats all threads on each operation: activations stay in one core's cache,
nothing waits at a barrier, and the sums come out the same for any number of cores.
"""

import contextlib
import ctypes
import functools
import platform
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor

import torch

TRIM_THRESHOLD, TOP_PAD, MMAP_THRESHOLD, MMAP_MAX = -1, -2, -3, -4  # glibc's, for mallopt
KEPT_BYTES = 512 << 20


@contextlib.contextmanager
def workers() -> Iterator[Executor]:
    """As many single-threaded workers as torch has threads. Torch gets them back afterwards."""
    _keep_freed_memory()
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(threads, "chunk", torch.set_num_threads, (1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


@contextlib.contextmanager
def large_blocks_kept() -> Iterator[None]:
    """For a batch that is not cut up, whose activations are past every threshold of malloc's."""
    _keep_freed_memory()
    _tune({MMAP_MAX: 0, TRIM_THRESHOLD: -1})
    try:
        yield
    finally:
        _tune({MMAP_MAX: 65536, TRIM_THRESHOLD: KEPT_BYTES})


@functools.cache
def _keep_freed_memory() -> None:
    """glibc returns each chunk's activations to the system, and the next faults them in again."""
    _tune({TRIM_THRESHOLD: KEPT_BYTES, TOP_PAD: 64 << 20, MMAP_THRESHOLD: 32 << 20})


def _tune(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        for option, value in options.items():
            libc.mallopt(option, value)
        libc.malloc_trim(0)
