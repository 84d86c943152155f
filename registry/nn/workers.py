"""Threads that each take a chunk of a batch through a whole network, or a whole layer.

One thread to a chunk beats all threads on each operation: activations stay in one core's cache,
nothing waits at a barrier, and the sums come out the same for any number of cores.
"""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor

import torch


@contextlib.contextmanager
def workers() -> Iterator[Executor]:
    """As many single-threaded workers as torch has threads. Torch gets them back afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    pool = ThreadPoolExecutor(threads, "chunk", torch.set_num_threads, (1,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def even_slices(length: int, count: int) -> list[slice]:
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
