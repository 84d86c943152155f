"""A comparison, and what is stored, as the terminal shows them."""

import itertools
from collections.abc import Iterator

from rich.console import RenderableType
from rich.filesize import decimal
from rich.text import Text

from ..output.words import counted, figure, numbered, p_value
from ..report.comparison import Comparison
from ..report.stored import Stored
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
    table = new_table(*comparison.table.headings, numbers_from=1)
    for row in comparison.table.rows:
        table.add_row(*row, style="bold" if row[0] == METRICS[comparison.metric] else None)
    yield table
    yield Text(comparison.verdict)
    yield from comparison.notes


def stored_view(found: list[Stored]) -> Iterator[RenderableType]:
    for (cohort, split), own in itertools.groupby(found, lambda one: (one.cohort, one.split)):
        table = new_table("model", "state", "seeds", "AUC in site", "size", numbers_from=2)
        for one in own:
            cells = str(len(one.seeds)), figure(one.auc_within_site), decimal(one.bytes)
            table.add_row(one.model, one.state, *cells)
        yield from (f"{cohort}, split {split}", table)
    total = decimal(sum(one.bytes for one in found))
    yield f"{counted(len(found), 'result')}, {total}. With --json, each has its folder."
