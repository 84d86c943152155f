"""What is measured of one implementation on one case."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Row:
    """A figure is None where it was not measured. Times are medians."""

    operation: str
    implementation: str
    role: str
    shape: tuple[int, ...]
    dtype: str
    mask: str | None = None
    status: str = "ok"  # or "forward only", "unsupported", "wrong", or "failed: " and why
    error: float | None = None  # the largest relative error against the float64 reference
    first_call_seconds: float | None = None  # compilation, or loading it from a cache
    forward_seconds: float | None = None
    forward_backward_seconds: float | None = None
    spread: float | None = None  # the interquartile range of that, as a share of it
    cold_seconds: float | None = None  # these two are on CUDA only
    replay_seconds: float | None = None
    tokens_per_second: float | None = None
    tflops: float | None = None
    peak_bytes: int | None = None
    ratio_to_best_peer: float | None = None
    share_of_limit: float | None = None

    @property
    def broken(self) -> bool:
        return self.role == "ours" and self.status.startswith(("wrong", "failed"))

    def timed(self, times: list[float], tokens: int) -> "Row":
        low, median, high = np.percentile(times, [25, 50, 75]).tolist()
        spread, rate = (high - low) / median, tokens / median
        return replace(self, forward_backward_seconds=median, spread=spread, tokens_per_second=rate)
