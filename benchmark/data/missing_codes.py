"""Numbers such as 888 that stand for "not known", and would pass for measurements."""

import math
import re
from collections.abc import Iterable

HIGH = re.compile(r"9|([5-9])\1+|9+[5-8]")
LOW = re.compile(r"0|-[1-9]|-([5-9])\1+|-9+[5-8]")


def likely_codes(values: Iterable[float]) -> list[float]:
    """Those that look like a code, and lie far outside all the other values."""
    ordered = sorted({value for value in values if not math.isnan(value)})
    low, high = 0, len(ordered)
    while high > 1 and HIGH.fullmatch(f"{ordered[high - 1]:g}"):
        high -= 1
    while low < high - 1 and LOW.fullmatch(f"{ordered[low]:g}"):
        low += 1
    # A true value may look like a code too, as an age of 9 does.
    while high < len(ordered) and not _far_above(ordered[high], ordered[low:high]):
        high += 1
    while low > 0 and not _far_below(ordered[low - 1], ordered[low:high]):
        low -= 1
    return ordered[:low] + ordered[high:]


def _far_above(value: float, others: list[float]) -> bool:
    return value > 2 * others[-1] and value - others[-1] > 2 * (others[-1] - others[0])


def _far_below(value: float, others: list[float]) -> bool:
    if value < -1:
        return others[0] >= 0 and (value <= -7 or others[0] >= 1)
    # 0 and -1 are ends of many scales, so only a measure such as age or IQ rules them out.
    return len(others) >= 4 and others[0] >= 5 and others[0] - value > (others[-1] - others[0]) / 3


def has_codes(column: str, codes: list[float]) -> str:
    return f"{column} has {' and '.join(f'{code:g}' for code in codes)}"
