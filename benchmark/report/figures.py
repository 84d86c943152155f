"""A page's pictures. Each names the numbers that it shows, so it is drawn only when they change."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..output.drawing import AMBER, BLUE, GREY, as_png, new_figure, short
from ..runs.formats import digest
from ..stats.resampling import LEVEL
from ..stats.significance import ABOVE_CHANCE, NO_VERDICT, NOT_ABOVE_CHANCE
from .layout import TITLES, groups, long_name, name, on_gpu
from .ranking import marks
from .summary import Row, Summary

STYLE = 9  # raise this when a drawing changes
CURVES = 6  # ROC curves to a panel
ROW = 0.22  # inches
AXIS = "AUC within site"
UNCORRECTED = f"{ABOVE_CHANCE}, but not after correction"
COLOURS = {ABOVE_CHANCE: BLUE, UNCORRECTED: "#5aa5e6", NOT_ABOVE_CHANCE: GREY, NO_VERDICT: AMBER}


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    size: tuple[float, float]  # inches
    draw: Callable[[Any, Any], None]
    content: Any

    @property
    def stamp(self) -> bytes:
        """It is written into the file, whose other bytes depend on matplotlib's version."""
        return f"boldbench {digest([STYLE, self.name, self.content])}".encode()

    def is_drawn(self, path: Path) -> bool:
        return path.is_file() and self.stamp in path.read_bytes()

    def drawn(self) -> Any:
        return new_figure(self.size, lambda canvas: self.draw(canvas, self.content))

    def png(self) -> bytes:
        return as_png(self.drawn(), self.stamp.decode())


def page_figures(summary: Summary) -> list[Figure]:
    defined = {t: [r for r in rows if r.value is not None] for t, rows in groups(summary).items()}
    tables = {title: rows for title, rows in defined.items() if rows}
    rows = [row for own in tables.values() for row in own]
    if not rows:
        return []
    height = 0.6 + ROW * len(rows) + 0.65 * len(tables)
    forest = {
        t: [(name(r), _chance(r), _against_first(r), *_point(r)) for r in own]
        for t, own in tables.items()
    }
    curves = {
        t: [(f"{short(name(r))}: {r.value:.3f}", r.roc) for r in own[:CURVES]]
        for t, own in tables.items()
        if own[0].group == "ranked"
    }
    costs = [
        (long_name(r), (r.phenotypes, on_gpu(r)), r.seconds, r.value)
        for r in rows
        if r.record.origin != "supplied"
    ]
    found = [
        Figure("forest", "AUC within site, with 95% intervals", (9, height + 0.3), _forest, forest),
        Figure(
            "roc",
            "ROC curves of the first rows, smoothed within each fold and site",
            (4.2 * len(curves), 4.4),
            _roc,
            curves,
        ),
        Figure(
            "cost", "Training time and AUC within site", (9, 1.2 + ROW * len(costs)), _cost, costs
        ),
    ]
    if len(summary.tested.sites) > 1:
        sites = [*summary.tested.sites]
        grid = sites, [(long_name(r), [r.sites[s]["auc"] for s in sites]) for r in rows]
        size = 4.5 + 0.4 * min(len(sites), 60), max(1.5 + ROW * len(rows), 2.4)
        found.insert(2, Figure("sites", "AUC at each site", size, _sites, grid))
    found = [figure for figure in found if figure.content]  # as when no row is ranked
    if nulls := [(long_name(row), row.null) for row in rows if row.null][:CURVES]:
        size = 6, 0.3 + 2.6 * len(nulls)
        found.append(Figure("nulls", "AUC within site with shuffled labels", size, _nulls, nulls))
    for parameter, lines in _swept(rows).items():
        caption = f"AUC within site against {parameter}"
        found.append(Figure(f"sweep-{parameter}", caption, (8, 4.5), _curve, (parameter, lines)))
    return found


def learning_curves(summaries: dict[str, Summary]) -> list[Figure]:
    """Of models that were tested on the same subjects, after training on fewer or more."""
    alike: dict[object, list[tuple[str, Summary, Row]]] = defaultdict(list)
    for page, summary in sorted(summaries.items()):
        for row in summary.rows:
            if row.record.tested and row.value is not None:
                alike[row.record.tested, summary.data.atlas].append((page, summary, row))
    found = []
    for rows in alike.values():
        points = defaultdict(list)
        for _, _, row in rows:
            points[row.record.title].append((row.record.trained, *_point(row)))
        lines = [
            (title, sorted(own)) for title, own in points.items() if len({p[0] for p in own}) > 1
        ]
        if lines:
            page, summary, _ = rows[0]
            caption = f"Learning curves on {summary.data.title}"
            content = f"Training subjects, of {short(summary.data.title)}", lines
            found.append(Figure(f"learning-{page}", caption, (8, 4.5), _curve, content))
    return found


def _nulls(canvas: Any, nulls: list[Any]) -> None:
    panels = canvas.subplots(len(nulls), sharex=True, squeeze=False)[:, 0]
    for axes, (title, null) in zip(panels, nulls, strict=True):
        null.draw(axes, title)


def _point(row: Row) -> tuple[float, float, float]:
    assert row.value is not None
    return row.value, *(row.interval or (row.value, row.value))


def _chance(row: Row) -> str:
    return UNCORRECTED if row.above_chance and not row.above_chance_corrected else marks(row)[0]


def _against_first(row: Row) -> str:
    mark = marks(row)[1]
    lost = (
        row.difference and row.difference.significant and (row.difference_p_corrected or 0) >= LEVEL
    )
    return f"{mark}, but not after correction" if lost else mark


def _swept(rows: list[Row]) -> dict[str, list[Any]]:
    """For each numeric setting, the runs of three rows or more that differ in nothing else."""
    lines: dict[tuple[str, str], list[tuple[float, Row]]] = defaultdict(list)
    for row in rows:
        settings = dict(_settings(row))
        for key, setting in settings.items():
            if type(setting) in (int, float) and not row.record.grid and key.isascii():
                rest = json.dumps([settings | {key: None}, [*row.record.parts], row.record.inputs])
                lines[key, rest].append((setting, row))
    found = defaultdict(list)
    for (key, _), points in lines.items():
        if len({setting for setting, _ in points}) > 2 and key.replace(".", "_").isidentifier():
            points.sort(key=lambda point: point[0])
            title = f"as {long_name(points[0][1])}"
            found[key].append((title, [(setting, *_point(row)) for setting, row in points]))
    return dict(sorted(found.items()))


def _settings(row: Row) -> Iterator[tuple[str, Any]]:
    for word, arguments in {**row.record.parts, "recipe": row.record.recipe or {}}.items():
        yield from ((f"{word}.{key}", setting) for key, setting in arguments.items())


def _forest(canvas: Any, tables: dict[str, list[Any]]) -> None:
    heights = [len(rows) + 1 for rows in tables.values()]
    panels = canvas.subplots(len(tables), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, rows) in zip(panels, tables.items(), strict=True):
        names, chances, verdicts, values, lows, highs = zip(*rows, strict=True)
        places, colours = range(len(rows)), [COLOURS[chance] for chance in chances]
        axes.axvline(0.5, color="#bbbbbb", linewidth=1, zorder=0)
        axes.hlines(places, lows, highs, colors=colours)
        axes.scatter(values, places, c=colours, s=20, zorder=3)
        axes.set_yticks(places, [*map(short, names)])
        axes.set_ylim(len(rows) - 0.3, -0.7)
        right = axes.secondary_yaxis("right")
        right.set_yticks(places, verdicts, fontsize=8)
        for label, colour in zip(right.get_yticklabels(), colours, strict=True):
            label.set_color(colour)
        right.tick_params(length=0)
        right.spines["right"].set_visible(False)
        axes.set_title(title, loc="left", fontweight="bold", fontsize=9)
        axes.tick_params(labelbottom=True)
    compared = any(verdict for rows in tables.values() for _, _, verdict, *_ in rows)
    right = ". On the right: compared with the first row." if compared else ""
    panels[-1].set_xlabel(AXIS + right)
    shown = {chance for rows in tables.values() for _, chance, *_ in rows}
    for chance in filter(shown.__contains__, COLOURS):
        panels[0].plot([], [], "o-", color=COLOURS[chance], markersize=4, label=chance)
    canvas.legend(loc="outside upper right", ncols=4, fontsize=8)


def _roc(canvas: Any, tables: dict[str, list[Any]]) -> None:
    panels = canvas.subplots(1, len(tables), squeeze=False)[0]
    for axes, (title, rows) in zip(panels, tables.items(), strict=True):
        axes.plot([0, 1], [0, 1], color="#bbbbbb", linewidth=1)
        lines = [axes.plot(np.linspace(0, 1, len(curve)), curve)[0] for _, curve in rows]
        labels = [label for label, _ in rows]
        axes.legend(lines, labels, title=AXIS, loc="lower right", fontsize=7, title_fontsize=7)
        axes.set(title=title, xlabel="1 − specificity, within site", ylabel="Sensitivity")


def _sites(canvas: Any, content: tuple[list[str], list[Any]]) -> None:
    sites, rows = content
    axes = canvas.subplots()
    values = np.array([aucs for _, aucs in rows], float)
    image = axes.imshow(values, cmap="RdBu", vmin=0, vmax=1, aspect="auto")
    axes.set_xticks(range(len(sites)), [*map(short, sites)], rotation=45, ha="right")
    axes.set_yticks(range(len(rows)), [short(label) for label, _ in rows])
    canvas.colorbar(image, label="AUC (grey: one class)")
    axes.set_facecolor("#999999")


def _cost(canvas: Any, rows: list[Any]) -> None:
    """A line for each model, quickest first. In a scatter plot their names would collide."""
    rows = sorted(rows, key=lambda row: row[2])
    time, score = canvas.subplots(1, 2, sharey=True)
    for phenotypes, gpu in sorted({kind for _, kind, _, _ in rows}):
        places = [place for place, row in enumerate(rows) if row[1] == (phenotypes, gpu)]
        colour, title = f"C{phenotypes:d}", TITLES[phenotypes] + (", on a GPU" if gpu else "")
        style = {"marker": "os"[phenotypes], "edgecolors": colour, "zorder": 3}
        style["facecolors"] = "white" if gpu else colour
        time.scatter([max(rows[place][2], 0.1) for place in places], places, label=title, **style)
        score.scatter([rows[place][3] for place in places], places, **style)
    time.set(xscale="log", xlabel="Seconds to train all folds (0.1 at least)")
    time.set_ylim(len(rows) - 0.3, -0.7)
    time.set_xlim(0.07, max(2 * rows[-1][2], 15))
    time.set_yticks(range(len(rows)), [short(label) for label, *_ in rows])
    time.xaxis.set_major_formatter("{x:g}")
    time.xaxis.set_minor_formatter("")
    score.axvline(0.5, color="#bbbbbb", linewidth=1)
    score.set_xlabel(AXIS)
    for axes in (time, score):
        axes.grid(axis="y", color="#eeeeee")
    canvas.legend(loc="outside upper right", ncols=4, fontsize=8)


def _curve(canvas: Any, content: tuple[str, list[Any]]) -> None:
    parameter, lines = content
    axes = canvas.subplots()
    for title, points in lines:
        settings, values, lows, highs = zip(*points, strict=True)
        axes.plot(settings, values, marker="o", label=short(title))
        axes.fill_between(settings, lows, highs, alpha=0.12)
        if settings[-1] >= 100 * settings[0] > 0:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel=parameter, ylabel=f"{AXIS}, with its 95% interval")
    canvas.legend(loc="outside lower center", ncols=2, fontsize=7)
