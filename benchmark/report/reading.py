"""A published page, for a program or a notebook."""

import contextlib
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...registry import BenchError, resolve, suggest
from ...registry.io.writing import save_file
from ...registry.paths import user_path
from ..output.drawing import save_figure
from ..output.notebook import frame, html
from . import latex, layout
from .figures import page_figures
from .lookup import SHIPPED
from .pages import SUMMARY, Page
from .summary import Summary

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, repr=False)
class Leaderboard:
    summary: Summary

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each model, as in the page's table.csv."""
        return frame(layout.records(self.summary))

    def plot(self, name: str = "forest") -> Any:
        """One of the page's figures, for matplotlib: forest, roc, sites or cost."""
        figures = {figure.name: figure for figure in page_figures(self.summary)}
        if (one := figures.get(name)) is None:
            raise BenchError(f"This page has no figure {name!r}. {suggest(name, figures)}")
        return one.drawn()

    def export(self, out: str | Path = "figures", rows: Iterable[str] = ()) -> list[Path]:
        """Its figures as PNG, PDF and SVG, and its tables as LaTeX, for all rows or for `rows`."""
        chosen, out = _with_rows(self.summary, [*rows]), user_path(out)
        save_file(table := out / "table.tex", latex.tables(chosen, self.summary).encode())
        pictures = (
            save_figure(one.drawn(), out, one.name, one.stamp.decode())
            for one in page_figures(chosen)
        )
        return [table, *itertools.chain(*pictures)]

    def __repr__(self) -> str:
        summary, rows = self.summary, len(self.summary.rows)
        return f"<Leaderboard of {summary.data.title}, split {summary.split}: {rows} rows>"

    def _repr_html_(self) -> str:
        tables = layout.groups(self.summary).items()
        return "".join(html(title, layout.ranking(rows)) for title, rows in tables)


def _with_rows(summary: Summary, names: list[str]) -> Summary:
    """Each table keeps its first row, since the others' verdicts are against it."""
    files = set()
    for name in names:
        spellings = {name}
        with contextlib.suppress(BenchError):  # a label, or a plugin that is not installed
            spellings.add(resolve(name).name)
        found = [row for row in summary.rows if spellings & {row.label, row.record.model}]
        if not found:
            labels = {row.label for row in summary.rows}
            raise BenchError(f"This page has no row {name!r}. {suggest(name, labels)}")
        files |= {file for row in found for file in (row.file, row.first)}
    return replace(summary, rows=[row for row in summary.rows if row.file in files or not names])


def read_leaderboard(page: str | Path) -> Leaderboard:
    """A page by its path, or by its name in `leaderboards` or among boldbench's own."""
    path = user_path(str(page).removesuffix(".md"))
    roots = (Path("leaderboards"), SHIPPED)
    for folder in (path, *(root / path for root in roots)):
        if (folder / SUMMARY).is_file() and (summary := Page.read(folder).summary):
            return Leaderboard(summary)
    names = {file.parent.name for root in roots for file in root.glob(f"*/{SUMMARY}")}
    raise BenchError(f"There is no page {str(page)!r}. {suggest(str(page), names)}")
