"""A comparison as the terminal shows it."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from ..report.comparison import NAMES, Comparison
from ..runs.labels import cohort_title, model_title
from .display import new_table


def comparison_view(comparison: Comparison) -> Iterator[RenderableType]:
    record, design = comparison.entries[0].record, comparison.design
    yield f"{cohort_title(record)}, split {record['split']}: {len(design.label)} subjects tested."
    for letter, entry in zip("AB", comparison.entries, strict=True):
        seeds = f", seeds {', '.join(map(str, entry.seeds))}" * entry.random
        yield f"{letter}: {model_title(entry.record)}{seeds}"
        yield from (f"   {note}" for note in entry.record["caveats"])
    table = new_table("", "A", "B", "A − B", "95% interval", numbers_from=1)
    for name, found in comparison.differences.items():
        values = (f"{estimate.value:.3f}" for estimate in comparison.estimates[name])
        interval = "{:+.3f} to {:+.3f}".format(*found.interval)
        style = "bold" if name == comparison.metric else None
        table.add_row(NAMES[name], *values, f"{found.value:+.3f}", interval, style=style)
    yield table
    yield Text(comparison.verdict)
