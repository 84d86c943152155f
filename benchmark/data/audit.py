"""`bench data check`: what is in a cohort, and what predicts its labels without the brain."""

import dataclasses
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...registry import Cohort
from ...registry.io.writing import save_file
from ...registry.paths import user_path
from ..output.words import slug
from ..stats.metrics import Metrics
from .giveaways import giveaways
from .sites import SiteCounts, count_site
from .twins import find_repeats, find_twins


@dataclass(frozen=True)
class Audit:
    cohort: Cohort
    sites: list[SiteCounts] = field(repr=False)
    flat_rois: dict[str, int] = field(repr=False)  # in how many subjects each is flat or absent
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

    def write_figure(self, out: str | Path) -> Path:
        from .overview import overview

        path = user_path(out) / f"audit-{slug(self.cohort.name)}.png"
        save_file(path, overview(self.cohort, self.sites, self.flat_rois, self.shortcuts))
        return path


def audit_cohort(cohort: Cohort, shortcuts: dict[str, Metrics | str]) -> Audit:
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
