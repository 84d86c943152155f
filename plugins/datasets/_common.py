"""What the public cohorts share, so that a model means the same on each of them."""

import math
from collections.abc import Mapping, Sequence

from ...registry import BenchError, suggest
from ...registry.io import Row, is_missing


def choose_atlas(cohort: str, atlas: str | None, known: Sequence[str]) -> str:
    """The first known atlas is the default."""
    atlas = (atlas or known[0]).lower()
    if atlas not in known:
        raise BenchError(f"{cohort} has no atlas {atlas!r}. {suggest(atlas, known)}")
    return atlas


def handedness(score: float) -> float:
    """0 for left, ½ for both and 1 for right, from an Edinburgh score."""
    return math.nan if math.isnan(score) else (score > 0) + (score == 0) / 2


def coded(row: Row, column: str, codes: Mapping[str, float]) -> float:
    cell = row[column].upper()
    if cell not in codes and not is_missing(cell):
        raise row.wrong(column, f"It should be one of {', '.join(codes)}.")
    return codes.get(cell, math.nan)
