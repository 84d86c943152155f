"""A run's TR and head motion, from the files that pipelines write beside it."""

import json
import math
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from ...registry import BenchError
from ...registry.cohort import check_tr
from ...registry.io import is_missing, read_sheet
from ...registry.io.files import read_text, reading

MOTION_KEYS = ("MeanFrameWiseDisplacement", "FDMean", "MeanFD")
MOST_MOTION = 50  # millimetres a frame


class Sidecar(NamedTuple):
    tr: float | None
    motion: float | None  # mean framewise displacement
    header_tr: float | None  # of the image that `bench data extract` read


def read_sidecars(paths: Iterable[str]) -> Sidecar:
    """Each fact from the first sidecar that has it."""
    facts = zip(*map(_read, paths), [None] * len(Sidecar._fields), strict=True)
    return Sidecar(*(next((one for one in own if one is not None), None) for own in facts))


def _read(path: str) -> Sidecar:
    with reading(path):
        content = json.loads(read_text(path))
        fields = {k.casefold(): v for k, v in content.items()} if isinstance(content, dict) else {}
        tr, frequency = _number(fields, "RepetitionTime"), _number(fields, "SamplingFrequency")
        header_tr = _number(fields, "HeaderRepetitionTime")
        motions = [found for key in MOTION_KEYS if (found := _number(fields, key)) is not None]
    if tr is None and frequency:
        from_halfpipe = "fdmean" in fields or "_feature-" in os.path.basename(path)
        tr = frequency if from_halfpipe else 1 / frequency  # HALFpipe writes the TR itself there
    check_tr(tr, f"The TR in {path}")
    if motions and not 0 <= motions[0] <= MOST_MOTION:
        raise BenchError(
            f"{path} gives a mean displacement of {motions[0]:g} mm, which is impossible. If "
            "it is not known, write null."
        )
    return Sidecar(tr, motions[0] if motions else None, header_tr)


def _number(fields: dict[str, Any], key: str) -> float | None:
    value = fields.get(key.casefold())
    if value is None or is_missing(str(value)):
        return None
    try:
        return float(value)
    except (TypeError, ValueError):
        raise ValueError(f"its {key} is {value!r}, not a number") from None


def mean_displacement(path: str) -> float | None:
    sheet = read_sheet(path)
    if not sheet.has(column := "framewise_displacement"):
        return None
    known = [value for row in sheet.rows if not math.isnan(value := row.number(column))]
    return sum(known) / len(known) if known else None
