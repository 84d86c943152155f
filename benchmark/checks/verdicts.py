"""How a check ends, other than by passing."""

from typing import Any
from unittest import SkipTest

import numpy as np


class Failed(AssertionError):
    pass


class Inapplicable(SkipTest):
    """pytest shows it as skipped."""


def require(condition: object, fault: str) -> None:
    if not condition:
        raise Failed(fault)


def require_alike(found: Any, expected: Any, fault: str, tolerance: float = 0) -> None:
    require(np.shape(found) == np.shape(expected), f"{fault}: the shapes differ.")
    gap = np.abs(np.subtract(found, expected)).max()
    require(gap <= tolerance, f"{fault}, by up to {gap:.2g}.")
