"""Numbers, counts and names, as every table and message writes them."""

import re
from collections.abc import Iterable


def figure(value: float | None, digits: int = 3) -> str:
    return "n/a" if value is None else f"{value:.{digits}f}"


def figures(values: Iterable[float | None]) -> list[str]:
    return [*map(figure, values)]


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def signed_range(ends: tuple[float, float] | None) -> str:
    return "n/a" if ends is None else f"{ends[0]:+.3f} to {ends[1]:+.3f}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def numbered(noun: str, numbers: list[int]) -> str:
    """Such as "seeds 0, 1"."""
    plural = noun if len(numbers) == 1 else f"{noun}s"
    return f"{plural} {', '.join(map(str, numbers))}"


def slug(name: str) -> str:
    """Safe as a folder's name on any system. The key beside it keeps names apart."""
    return re.sub(r"[^A-Za-z0-9+=,_-]", "_", name)[:80]
