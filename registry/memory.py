"""Refusing work that cannot fit in memory, before it starts."""

import contextlib
import math
import os
import sys
from pathlib import Path

from .errors import BenchError

# Where Linux keeps a control group's limit, in versions 2 and 1. Containers and SLURM set one.
CGROUP_LIMITS = {
    "": "/sys/fs/cgroup{}/memory.max",
    "memory": "/sys/fs/cgroup/memory{}/memory.limit_in_bytes",
}


def require_memory(needed: float, purpose: str, advice: str) -> None:
    """`needed` is in bytes, beyond what this process already holds."""
    if needed > (left := memory_left()):
        raise memory_error(needed, left, purpose, advice)


def memory_error(needed: float, left: float, purpose: str, advice: str) -> BenchError:
    return BenchError(
        f"{purpose} needs about {needed / 1e9:.1f} GB of memory, and {left / 1e9:.1f} GB is left "
        f"to this process. {advice}"
    )


def memory_left() -> float:
    """The most that this process could still get, were it alone on the machine."""
    if sys.platform == "win32":
        return math.inf
    import resource

    page, mapped, resident, shared = os.sysconf("SC_PAGE_SIZE"), 0, 0, 0
    limits = [page * os.sysconf("SC_PHYS_PAGES")]
    with contextlib.suppress(OSError):  # only Linux has these files
        sizes = Path("/proc/self/statm").read_text().split()[:3]
        mapped, resident, shared = (page * int(size) for size in sizes)
        limits += _cgroup_limits()
    left = min(limits) - (resident - shared)
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    if address_space != resource.RLIM_INFINITY:
        left = min(left, address_space - mapped)
    return max(left, 0)


def _cgroup_limits() -> list[int]:
    limits = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controller, group = line.split(":", 2)
        if pattern := CGROUP_LIMITS.get(controller):
            for ancestor in (Path(group), *Path(group).parents):
                with contextlib.suppress(OSError, ValueError):  # no such file, or no limit
                    limits.append(int(Path(pattern.format(ancestor)).read_text()))
    return limits
