"""What `bench explain` finds, from which its report is written."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ...registry import Cohort
from ..output.notebook import frame
from ..runs.result import Result
from .importance import Importance, Values
from .regions import Regions

if TYPE_CHECKING:
    import pandas

    from ..training.probes import MapSource


@dataclass(frozen=True)
class Explanation:
    result: Result
    cohort: Cohort = field(repr=False)
    regions: Regions = field(repr=False)
    method: str
    rois: Importance = field(repr=False)
    edges: Importance | None = field(repr=False)  # in the order of `connectivity.edges`
    rows: list[int] = field(repr=False)  # of the cohort: the held-out subjects, as in `maps`
    maps: "dict[MapSource, Values]" = field(
        repr=False
    )  # a map a subject, averaged over seeds and folds
    report: Path

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each ROI, the most important first."""
        found = self.rois
        columns = {"roi": self.cohort.rois, "name": self.regions.names, "importance": found.value}
        return frame(columns | {"p": found.p, "stable": found.stable}).iloc[found.order]
