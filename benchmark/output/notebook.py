"""What a notebook shows of a result, and its tables for pandas."""

import builtins
import sys
import time
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from .tables import Table

if TYPE_CHECKING:
    import pandas

REDRAW_SECONDS = 0.5


def frame(rows: Any, columns: Sequence[str] | None = None) -> "pandas.DataFrame":
    import pandas

    return pandas.DataFrame(rows, columns=columns)


def html(title: str, table: Table, lines: Iterable[str] = ()) -> str:
    cells = frame(table.rows, table.headings).to_html(index=False, border=0)
    return f"<p><b>{escape(title)}</b></p>{cells}" + "".join(
        f"<p>{escape(one)}</p>" for one in lines
    )


def in_notebook() -> bool:
    return "ipykernel" in sys.modules and hasattr(builtins, "get_ipython")


class Bar:
    """One line that is redrawn in place. With no widget, it shows in a saved notebook too."""

    def __init__(self, total: int) -> None:
        from IPython.display import display

        self.total, self.drawn = total, 0.0
        self.handle = display({"text/html": ""}, raw=True, display_id=True)

    def update(self, done: float, note: str, at_once: bool = False) -> None:
        if at_once or time.monotonic() - self.drawn > REDRAW_SECONDS:
            self.drawn = time.monotonic()
            line = f'<progress value="{done:.3f}" max="{self.total}"></progress> {escape(note)}'
            self.handle.update({"text/html": line, "text/plain": note}, raw=True)
