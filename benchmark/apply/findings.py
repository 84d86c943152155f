"""What `bench explain` finds, from which its report is written."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ...registry import Cohort
from ..runs.result import Result
from .importance import Importance, Values
from .regions import Regions

if TYPE_CHECKING:
    from ..training.probes import MapSource


@dataclass(frozen=True)
class Explanation:
    result: Result
    cohort: Cohort = field(repr=False)
    regions: Regions = field(repr=False)
    method: str
    rois: Importance
    edges: Importance | None  # in the order of `connectivity.edges`
    rows: list[int] = field(repr=False)  # of the cohort: the held-out subjects, as in `maps`
    maps: "dict[MapSource, Values]" = field(
        repr=False
    )  # a map a subject, averaged over seeds and folds
    report: Path
