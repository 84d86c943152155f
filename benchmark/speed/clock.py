"""Measuring time, memory, and what the machine can do at best."""

import ctypes
import functools
import platform
import re
import time
from collections.abc import Callable
from pathlib import Path

import torch

Work = Callable[[], object]


def seconds(work: Work, device: torch.device) -> float:
    """One call, from an idle device to an idle device. On CUDA, by events."""
    if device.type == "cuda":
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda.synchronize(device)
        start.record(torch.cuda.current_stream(device))
        work()
        stop.record(torch.cuda.current_stream(device))
        stop.synchronize()
        return start.elapsed_time(stop) / 1000
    started = time.perf_counter()
    work()
    if device.type == "mps":
        torch.mps.synchronize()
    return time.perf_counter() - started


def samples(work: Work, device: torch.device, budget: float, least: int = 1) -> list[float]:
    """The times of at least `least` calls, and of as many more as fit in `budget` seconds."""
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while len(times) < least or time.perf_counter() < deadline:
        times.append(seconds(work, device))
    return times


def cold_samples(work: Work, device: torch.device, count: int = 10) -> list[float]:
    """On CUDA, with the L2 cache overwritten before each call."""
    filler = torch.empty(256 << 20, dtype=torch.int8, device=device)
    times = []
    for _ in range(count):
        filler.zero_()
        times.append(seconds(work, device))
    return times


def replay_samples(work: Work, device: torch.device, count: int = 30) -> list[float]:
    """On CUDA, as a captured graph, which leaves out Python and the launches."""
    with torch.cuda.device(device):
        graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            work()
        with torch.cuda.graph(graph, stream=side):
            work()
        return samples(graph.replay, device, 0, count)


def peak_bytes(work: Work, device: torch.device) -> int | None:
    """The most memory that one call adds: allocated on CUDA, resident on a Linux CPU."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        work()
        return torch.cuda.max_memory_allocated(device) - before
    if device.type != "cpu" or platform.libc_ver()[0] != "glibc":
        return None
    ctypes.CDLL(None).malloc_trim(0)  # or memory that was freed earlier would come at no cost
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    before = _high_water()
    work()
    return _high_water() - before


def _high_water() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


@functools.cache
def product_rate(dtype: str, device: torch.device) -> float:
    """Operations a second in a large matrix product."""

    def rate(size: int, budget: float) -> float:
        a, b, out = torch.randn(3, size, size, device=device).to(getattr(torch, dtype))
        return 2 * size**3 / min(samples(lambda: torch.mm(a, b, out=out), device, budget, 3))

    if device.type != "cpu":
        return rate(8192, 0.5)
    small = rate(256, 0.1)  # A type that the processor emulates would take long at the full size.
    return small if small < 1e10 else rate(1536, 0.5)


@functools.cache
def copy_rate(device: torch.device) -> float:
    """Bytes read and written a second, in a copy too large for any cache."""
    source, target = torch.zeros(2, 64 << 20, device=device)
    return 2 * source.nbytes / min(samples(lambda: target.copy_(source), device, 0.3, 3))
