"""Threads that each take a chunk of a batch through a whole network, or a whole layer.

One thread to a chunk beats all threads on each operation: activations stay in one core's cache,
nothing waits at a barrier, and the sums come out the same for any number of cores.
"""

import contextlib
import sys
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor

import torch


@contextlib.contextmanager
def workers() -> Iterator[Executor]:
    """As many single-threaded workers as torch has threads. Torch gets them back afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(threads, "chunk", _start_worker)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _start_worker() -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)


@contextlib.contextmanager
def subnormals_as_zero() -> Iterator[None]:
    """Take numbers under 1e-38 as zero in this thread, as the workers always do.

    A saturated sigmoid or softmax fills the gradients with them, and Intel's CPUs multiply them
    many times more slowly. It is left alone if torch has several threads: any that it started
    meanwhile would inherit the setting, and keep it for the rest of the user's program.
    """
    before = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(before or torch.get_num_threads() == 1)
    try:
        yield
    finally:
        torch.set_flush_denormal(before)


def even_slices(length: int, count: int) -> list[slice]:
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
