"""The pictures of an explanation, as matplotlib figures."""

from typing import Any

import numpy as np

from ..output.drawing import AMBER, BLUE, GREY, new_figure, short
from .importance import Importance, Values

IMPORTANCE = "Importance, in logits"
NAMED_ROIS = 8  # along an axis, or among points


def bars(found: Importance, names: list[str], count: int) -> Any:
    top = found.order[:count]

    def draw(canvas: Any) -> None:
        axes, colours = canvas.subplots(), np.where(found.stable[top], BLUE, "#bbbbbb").tolist()
        axes.barh(range(len(top)), found.value[top], xerr=found.deviation[top], color=colours)
        axes.set_yticks(range(len(top)), [short(names[roi]) for roi in top])
        axes.invert_yaxis()
        axes.set_xlabel(f"{IMPORTANCE}, ± its standard deviation over fits. Blue is stable.")

    return new_figure((7, 0.8 + 0.2 * len(top)), draw)


def markers(found: Importance, coordinates: Values) -> Any:
    from nilearn.plotting import plot_markers

    def draw(canvas: Any) -> None:
        canvas.set_layout_engine("none")
        limit = np.abs(found.value).max()
        plot_markers(
            found.value, coordinates, np.where(found.stable, 70, 18), "RdBu_r", -limit, limit,
            display_mode="lyrz", figure=canvas, colorbar=False, axes=(0, 0, 0.9, 1),
        )  # fmt: skip
        _colour_bar(canvas, "RdBu_r", -limit, limit)

    return new_figure((11, 3), draw)


def connectome(ends: Values, values: Values, coordinates: Values) -> Any:
    from nilearn.plotting import plot_connectome

    matrix = np.zeros((len(coordinates),) * 2)
    matrix[*ends.T] = values

    def draw(canvas: Any) -> None:
        canvas.set_layout_engine("none")
        plot_connectome(
            matrix + matrix.T, coordinates, GREY, 6, "Reds", 0, values.max(), display_mode="lyrz",
            figure=canvas, edge_kwargs={"linewidth": 1.5}, colorbar=False, axes=(0, 0, 0.9, 1),
        )  # fmt: skip
        _colour_bar(canvas, "Reds", 0, values.max())

    return new_figure((11, 3), draw)


def _colour_bar(canvas: Any, colours: str, low: float, high: float) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    scale = ScalarMappable(Normalize(low, high), colours)
    canvas.colorbar(scale, canvas.add_axes((0.91, 0.15, 0.012, 0.7)), label=IMPORTANCE)


def shares(groups: dict[str, Values], names: list[str]) -> Any:
    """Of every ROI, and by name of those that are kept most."""
    top = np.argsort(-np.mean([*groups.values()], 0), kind="stable")[: 2 * NAMED_ROIS]

    def draw(canvas: Any) -> None:
        every, most = canvas.subplots(1, 2, width_ratios=(2, 1))
        for (name, kept), colour in zip(groups.items(), (BLUE, AMBER), strict=True):
            every.plot(np.arange(len(kept)) + 1, kept, ".", color=colour, label=name)
            most.plot(kept[top], range(len(top)), ".", color=colour)
        every.set(xlabel="ROI, in the cohort's order", ylabel="Share kept", ylim=(0, 1))
        most.set_yticks(range(len(top)), [short(names[roi]) for roi in top])
        most.set(xlabel="Share kept", title="Kept most often", ylim=(len(top), -1))
        canvas.legend(loc="outside upper left", ncols=2)

    return new_figure((10, 3.8), draw)


def heat(
    groups: dict[str, Values],
    subjects: dict[str, Values],
    sides: list[str],
    names: list[str],
    what: str,
) -> Any:
    gap = groups["Cases"] - groups["Controls"]
    panels = {**groups, "Cases − controls": gap, **subjects}
    rows = -(-len(panels) // 5)

    def draw(canvas: Any) -> None:
        for place, (title, values) in enumerate(panels.items(), 1):
            axes, limit = canvas.add_subplot(rows, min(len(panels), 5), place), np.abs(gap).max()
            scale = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit} if values is gap else {}
            if title in groups:
                scale = {"vmin": np.min([*groups.values()]), "vmax": np.max([*groups.values()])}
            image = axes.imshow(values, aspect="auto", interpolation="nearest", **scale)
            label = f"Difference in {what.lower()}" if values is gap else what
            canvas.colorbar(image, location="bottom", label=label).ax.locator_params(nbins=3)
            axes.set_yticks([])
            if place % 5 == 1:
                ticks = np.unique(np.linspace(0, len(values) - 1, NAMED_ROIS).astype(int))
                axes.set_yticks(ticks, [short(names[t]) if sides[0] == "ROI" else t for t in ticks])
            axes.set(title=short(title), xlabel=sides[1], ylabel=sides[0] if place % 5 == 1 else "")

    return new_figure((12, 4.4 * rows), draw)
