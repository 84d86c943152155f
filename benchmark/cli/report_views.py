"""A comparison as the terminal shows it."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from ..output.words import figure, numbered, p_value, signed_range
from ..report.comparison import Comparison
from ..stats.metrics import METRICS
from .display import new_table


def comparison_view(comparison: Comparison) -> Iterator[RenderableType]:
    place = comparison.entries[0].record.place
    yield f"{place}: {len(comparison.held_out.people)} subjects tested."
    for index, entry in enumerate(comparison.entries):
        seeds = f", {numbered('seed', entry.seeds)}" if entry.random else ""
        line = f"{'AB'[index]}: {entry.record.title}{seeds}"
        for chance in comparison.against_chance[index : index + 1]:
            line += "" if chance.p is None else f": {chance.chance_verdict} ({p_value(chance.p)})"
        yield line
        yield from (f"   {note}" for note in entry.record.caveats)
    table = new_table("", "A", "B", "A − B", "95% interval", numbers_from=1)
    for name, found in comparison.differences.items():
        values = (figure(estimate.value) for estimate in comparison.estimates[name])
        cells = *values, f"{found.value:+.3f}", signed_range(found.interval)
        table.add_row(METRICS[name], *cells, style="bold" if name == comparison.metric else None)
    yield table
    yield Text(comparison.verdict)
    yield from comparison.notes
