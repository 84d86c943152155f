"""A published page, for a program or a notebook."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...registry import BenchError, suggest
from ...registry.paths import user_path
from ..output.drawing import new_figure
from ..output.notebook import frame, html
from . import layout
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
        return new_figure(one.size, lambda canvas: one.draw(canvas, one.content))

    def __repr__(self) -> str:
        summary, rows = self.summary, len(self.summary.rows)
        return f"<Leaderboard of {summary.data.title}, split {summary.split}: {rows} rows>"

    def _repr_html_(self) -> str:
        tables = layout.groups(self.summary).items()
        return "".join(html(title, layout.ranking(rows)) for title, rows in tables)


def read_leaderboard(page: str | Path) -> Leaderboard:
    """A page by its path, or by its name in `leaderboards` or among boldbench's own."""
    path = user_path(str(page).removesuffix(".md"))
    roots = (Path("leaderboards"), SHIPPED)
    for folder in (path, *(root / path for root in roots)):
        if (folder / SUMMARY).is_file() and (summary := Page.read(folder).summary):
            return Leaderboard(summary)
    names = {file.parent.name for root in roots for file in root.glob(f"*/{SUMMARY}")}
    raise BenchError(f"There is no page {str(page)!r}. {suggest(str(page), names)}")
