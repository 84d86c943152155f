"""The pictures of an explanation."""

from typing import Any

import numpy as np

from ..output.drawing import AMBER, BLUE, GREY, png, short
from .importance import Importance, Values


def bars(found: Importance, names: list[str], count: int) -> bytes:
    top = found.order[:count]

    def draw(canvas: Any) -> None:
        axes, colours = canvas.subplots(), np.where(found.stable[top], BLUE, "#bbbbbb").tolist()
        axes.barh(range(len(top)), found.value[top], xerr=found.deviation[top], color=colours)
        axes.set_yticks(range(len(top)), [short(names[roi]) for roi in top])
        axes.invert_yaxis()
        axes.set_xlabel("Importance in logits, ± its deviation over fits. Blue is stable.")

    return png((7, 0.8 + 0.2 * len(top)), draw)


def markers(found: Importance, coordinates: Values) -> bytes:
    from nilearn.plotting import plot_markers

    def draw(canvas: Any) -> None:
        canvas.set_layout_engine("none")
        limit = np.abs(found.value).max()
        plot_markers(
            found.value, coordinates, np.where(found.stable, 70, 18), "RdBu_r", -limit, limit,
            display_mode="lyrz", figure=canvas,
        )  # fmt: skip

    return png((11, 3), draw)


def connectome(ends: Values, values: Values, coordinates: Values) -> bytes:
    from nilearn.plotting import plot_connectome

    matrix = np.zeros((len(coordinates),) * 2)
    matrix[*ends.T] = values

    def draw(canvas: Any) -> None:
        canvas.set_layout_engine("none")
        plot_connectome(
            matrix + matrix.T, coordinates, GREY, 6, "Reds", 0, max(values.max(), 1e-12),
            display_mode="lyrz", figure=canvas, edge_kwargs={"linewidth": 1.5},
        )  # fmt: skip

    return png((11, 3), draw)


def shares(groups: dict[str, Values]) -> bytes:
    def draw(canvas: Any) -> None:
        axes = canvas.subplots()
        for (name, kept), colour in zip(groups.items(), (BLUE, AMBER), strict=True):
            axes.plot(np.arange(len(kept)) + 1, kept, ".", color=colour, label=name)
        axes.set(xlabel="ROI, in the cohort's order", ylabel="Share kept", ylim=(0, 1))
        canvas.legend(loc="outside upper right", ncols=2)

    return png((8, 3.2), draw)


def heat(groups: dict[str, Values], subjects: dict[str, Values], sides: list[str]) -> bytes:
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
            canvas.colorbar(image, location="bottom").ax.locator_params(nbins=3)
            axes.set(title=short(title), xlabel=sides[1], ylabel=sides[0] if place % 5 == 1 else "")

    return png((12, 4.4 * rows), draw)
