"""glibc's malloc, tuned for training. That cannot be undone, so only our own processes are."""

import contextlib
import ctypes
import platform
from collections.abc import Iterator

TRIM_THRESHOLD, TOP_PAD, MMAP_THRESHOLD, MMAP_MAX = -1, -2, -3, -4  # for mallopt
KEPT_BYTES = 512 << 20

_own_process = _kept = False


def allow_tuning() -> None:
    """The `bench` command and a sweep's workers call this. A notebook's process is not ours."""
    global _own_process
    _own_process = True


def keep_freed_memory() -> None:
    """glibc returns each chunk's activations to the system, and the next faults them in again."""
    global _kept
    if _own_process and not _kept:
        _tune({TRIM_THRESHOLD: KEPT_BYTES, TOP_PAD: 64 << 20, MMAP_THRESHOLD: 32 << 20})
        _kept = True


@contextlib.contextmanager
def large_blocks_kept() -> Iterator[None]:
    """For a batch that is not cut up, whose activations are past every threshold of malloc's."""
    keep_freed_memory()
    _tune({MMAP_MAX: 0, TRIM_THRESHOLD: -1})
    try:
        yield
    finally:
        _tune({MMAP_MAX: 65536, TRIM_THRESHOLD: KEPT_BYTES})


def _tune(options: dict[int, int]) -> None:
    if _own_process and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        for option, value in options.items():
            libc.mallopt(option, value)
        libc.malloc_trim(0)
