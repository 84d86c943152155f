"""The audit's one figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...registry import Cohort
from ..output.drawing import AMBER, BLUE, new_figure
from ..stats.metrics import Metrics
from .sites import SiteCounts

CASE, CONTROL = AMBER, BLUE


def overview(
    cohort: Cohort,
    sites: list[SiteCounts],
    flat_rois: dict[str, int],
    shortcuts: dict[str, Metrics | str],
) -> Figure:
    height = min(max(0.24 * len(sites), 2.2), 20)

    def draw(figure: Figure) -> None:
        top, bottom = figure.subplots(2, 2, height_ratios=[height, 2.4])
        figure.suptitle(f"{cohort.title}: {len(cohort):,} subjects, {len(cohort.rois)} ROIs")
        _draw_sites(top[0], top[1], cohort, sites)
        _draw_flat_rois(bottom[0], cohort, flat_rois)
        _draw_shortcuts(bottom[1], shortcuts)

    return new_figure((11, height + 4), draw)


def _draw_sites(counts: Axes, lengths: Axes, cohort: Cohort, sites: list[SiteCounts]) -> None:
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


def _draw_flat_rois(flat: Axes, cohort: Cohort, flat_rois: dict[str, int]) -> None:
    flat.bar(
        range(1, len(cohort.rois) + 1),
        [flat_rois.get(r, 0) for r in cohort.rois],
        1,
        color="grey",
    )
    flat.set(title="Flat or absent ROIs", xlabel="ROI, in the cohort's order", ylabel="subjects")
    flat.yaxis.set_major_locator(MaxNLocator(integer=True))
    if not flat_rois:
        flat.set_ylim(0, 1)
        flat.text(0.5, 0.5, "none", ha="center", transform=flat.transAxes)


def _draw_shortcuts(axes: Axes, shortcuts: dict[str, Metrics | str]) -> None:
    axes.axvline(0.5, color="grey", lw=1)
    for row, found in enumerate(shortcuts.values()):
        if isinstance(found, str):
            axes.text(0.51, row, found, va="center", color="grey")
            continue
        axes.plot(
            np.array([found.auc], float), [row - 0.1], "o", color="black", label="across sites"
        )
        axes.plot(
            np.array([found.auc_within_site], float),
            [row + 0.1],
            "o",
            color="black",
            mfc="white",
            label="within site",
        )
    axes.legend(*(part[:2] for part in axes.get_legend_handles_labels()))
    axes.set(title="The label, predicted with no brain signal", xlabel="AUC", xlim=(0.3, 1.01))
    axes.set_yticks(range(len(shortcuts)), list(shortcuts))
    axes.set_ylim(len(shortcuts) - 0.5, -0.5)
