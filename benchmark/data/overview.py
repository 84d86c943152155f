"""The audit's one figure."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..output.drawing import AMBER, BLUE, png
from .audit import Audit

CASE, CONTROL = AMBER, BLUE


def overview(audit: Audit) -> bytes:
    height = min(max(0.24 * len(audit.sites), 2.2), 20)
    return png((11, height + 4), lambda figure: _draw(figure, audit, height))


def _draw(figure: Figure, audit: Audit, height: float) -> None:
    cohort, sites = audit.cohort, audit.sites
    (counts, lengths), (flat, shortcuts) = figure.subplots(2, 2, height_ratios=[height, 2.4])
    figure.suptitle(f"{cohort.title}: {len(cohort):,} subjects, {len(cohort.rois)} ROIs")

    rows, controls = range(len(sites)), [site.controls for site in sites]
    counts.barh(rows, controls, color=CONTROL, label="controls")
    counts.barh(rows, [site.cases for site in sites], left=controls, color=CASE, label="cases")
    counts.set(title="Site by class", xlabel="subjects")
    counts.set_yticks(rows, [site.name[:30] for site in sites])
    counts.legend()

    row_of = {site.name: row for row, site in enumerate(sites)}
    runs = np.array(
        [(len(r.series), row_of[s.site], s.label) for s in cohort.subjects for r in s.runs]
    )
    for label, colour, shift in ((0, CONTROL, -0.15), (1, CASE, 0.15)):
        points, sizes = np.unique(runs[runs[:, 2] == label, :2], axis=0, return_counts=True)
        lengths.scatter(points[:, 0], points[:, 1] + shift, 8 * sizes**0.5, colour, alpha=0.7, lw=0)
    lengths.set(title="Length of runs, and TR", xlabel="frames", xlim=(0, runs[:, 0].max() * 1.05))
    trs = [", ".join(f"{tr:g} s" if tr else "unknown" for tr in site.trs[:3]) for site in sites]
    lengths.set_yticks(rows, trs)
    for axes in (counts, lengths):
        axes.set_ylim(len(sites) - 0.4, -0.6)

    flat.bar(
        range(1, len(cohort.rois) + 1),
        [audit.flat_rois.get(r, 0) for r in cohort.rois],
        1,
        color="grey",
    )
    flat.set(title="Flat or absent ROIs", xlabel="ROI, in the cohort's order", ylabel="subjects")
    flat.yaxis.set_major_locator(MaxNLocator(integer=True))
    if not audit.flat_rois:
        flat.set_ylim(0, 1)
        flat.text(0.5, 0.5, "none", ha="center", transform=flat.transAxes)

    shortcuts.axvline(0.5, color="grey", lw=1)
    for row, found in enumerate(audit.shortcuts.values()):
        if isinstance(found, str):
            shortcuts.text(0.51, row, found, va="center", color="grey")
            continue
        shortcuts.plot([found.auc], [row - 0.1], "o", color="black", label="across sites")
        shortcuts.plot(
            [found.auc_within_site],
            [row + 0.1],
            "o",
            color="black",
            mfc="white",
            label="within site",
        )
    shortcuts.legend(*(part[:2] for part in shortcuts.get_legend_handles_labels()))
    shortcuts.set(title="The label, predicted with no brain signal", xlabel="AUC", xlim=(0.3, 1.01))
    shortcuts.set_yticks(range(len(audit.shortcuts)), list(audit.shortcuts))
    shortcuts.set_ylim(len(audit.shortcuts) - 0.5, -0.5)
