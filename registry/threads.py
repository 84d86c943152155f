"""Spreading NumPy work over the cores, with no BLAS threads to compete for them."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any


def cores() -> int:
    """How many this process may use: all that it is allowed, unless OMP_NUM_THREADS says fewer."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(allowed or 1, int(asked)) if asked.isdigit() and int(asked) else allowed or 1


def one_blas_thread() -> Any:
    """A context in which products are rounded alike on any number of cores."""
    return _controller().limit(limits=1, user_api="blas")


def in_threads[T, U](work: Callable[[T], U], items: Sequence[T]) -> list[U]:
    with one_blas_thread(), ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, items))


@functools.cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401, since only a BLAS that is loaded can be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
