"""`bench data check`: what is in a cohort, and what predicts its labels without the brain."""

import dataclasses
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...registry import BenchError, Cohort
from ...registry.io.writing import save_file
from ...registry.paths import user_path
from ..output.drawing import as_png
from ..output.notebook import frame, html
from ..output.tables import Table
from ..output.words import figures, slug
from ..stats.metrics import METRICS, Metrics
from .giveaways import giveaways
from .images import check_images
from .introduction import introduction
from .sites import SiteCounts, count_site
from .twins import find_repeats, find_twins

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, repr=False)
class Audit:
    cohort: Cohort
    sites: list[SiteCounts]
    flat_rois: dict[str, int]  # in how many subjects each is flat or absent
    missing_phenotypes: dict[str, int]
    twins: list[list[str]]
    repeats: list[list[str]]  # ids that seem to be one person
    shortcuts: dict[str, Metrics | str]  # under `kfold`, or why it could not be measured

    def summary(self) -> dict[str, Any]:
        """What `bench data check --json` prints."""
        cohort = self.cohort
        return {
            "name": cohort.name,
            "subjects": len(cohort),
            "positives": cohort.positives,
            "rois": len(cohort.rois),
            "runs": sum(len(subject.runs) for subject in cohort.subjects),
            "fingerprint": cohort.fingerprint,
            "notes": list(cohort.notes),
            "left_out": dict(cohort.left_out),
            "repaired": dict(cohort.repaired),
            "sites": [dataclasses.asdict(site) for site in self.sites],
            "flat_rois": self.flat_rois,
            "missing_phenotypes": self.missing_phenotypes,
            "same_scan": self.twins,
            "same_person": self.repeats,
            "tell_the_label": giveaways(cohort),
            "shortcuts": {
                name: None if isinstance(found, str) else dataclasses.asdict(found)
                for name, found in self.shortcuts.items()
            },
        }

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each site."""
        return frame([*map(vars, self.sites)]).rename(columns={"name": "site"}).set_index("site")

    def shortcuts_frame(self) -> "pandas.DataFrame":
        """A row for each thing that could predict the label without the brain."""
        rows = [{"from": k, **vars(v)} for k, v in self.shortcuts.items() if isinstance(v, Metrics)]
        return frame(rows, ["from", *METRICS]).set_index("from").astype(float)

    @property
    def shortcuts_table(self) -> Table:
        shown = ["auc", "auc_within_site", *["auc_matched"] * bool(self.cohort.matched_on)]
        rows = [
            [name, found, *[""] * len(shown[1:])]
            if isinstance(found, str)
            else [name, *figures(vars(found)[metric] for metric in shown)]
            for name, found in self.shortcuts.items()
        ]
        return Table(["label predicted from", *map(METRICS.__getitem__, shown)], rows)

    def plot(self) -> Any:
        """A matplotlib figure."""
        from .overview import overview

        return overview(self.cohort, self.sites, self.flat_rois, self.shortcuts)

    def write_figure(self, out: str | Path) -> Path:
        path = user_path(out) / f"audit-{slug(self.cohort.name)}.png"
        save_file(path, as_png(self.plot()))
        return path

    def __repr__(self) -> str:
        return f"<Audit of {next(introduction(self.cohort))}>"

    def _repr_html_(self) -> str:
        title, *lines = introduction(self.cohort)
        return html(title, self.shortcuts_table, lines)


def audit_cohort(cohort: Cohort, shortcuts: dict[str, Metrics | str]) -> Audit:
    if any(subject.images for subject in cohort.subjects):
        try:
            check_images(cohort)
        except BenchError as error:
            cohort = cohort.changed(notes=[*cohort.notes, f"No voxel model can run. {error}"])
    flat = Counter(
        column
        for subject in cohort.subjects
        for column in {
            c
            for run in subject.runs
            if run.flat_rois
            for c in np.flatnonzero(~run.series.any(0)).tolist()
        }
    )
    return Audit(
        cohort,
        [count_site(cohort, name) for name in cohort.sites],
        {cohort.rois[column]: flat[column] for column in sorted(flat, key=lambda c: (-flat[c], c))},
        {p: sum(p not in s.phenotypes for s in cohort.subjects) for p in cohort.phenotypes},
        [[cohort.subjects[row].id for row in rows] for rows in find_twins(cohort)],
        [[cohort.subjects[row].id for row in rows] for rows in find_repeats(cohort)],
        shortcuts,
    )
