"""What a page shows, in a few plain sentences."""

from collections.abc import Iterator

from ..output.words import counted, figure, figures
from ..stats.resampling import LEVEL
from .summary import Row, Summary

SETTINGS = {False: "Among imaging models and controls", True: "With phenotypes"}
NAMED = 4  # models in one sentence


def findings(summary: Summary) -> Iterator[str]:
    """A paragraph for each ranked table. Its claims hold after Holm's correction."""
    for phenotypes, setting in SETTINGS.items():
        ranked = (r for r in summary.rows if (r.group, r.phenotypes) == ("ranked", phenotypes))
        if rows := [row for row in ranked if row.value is not None]:
            yield " ".join([_first(setting, rows), *_rivals(rows), *_chance(rows)])


def _first(setting: str, rows: list[Row]) -> str:
    first = rows[0]
    interval = f" (95% interval {' to '.join(figures(first.interval))})" if first.interval else ""
    score = f"an AUC within site of {figure(first.value)}{interval}"
    if not (rows[1:] or first.phenotypes):
        return f"{first.label} has {score}."
    return f"{setting}, {first.label} {'scores highest, with' if rows[1:] else 'has'} {score}."


def _chance(rows: list[Row]) -> Iterator[str]:
    if not (tested := [row for row in rows if row.chance and row.chance.p is not None]):
        return
    above = [row for row in tested if row.above_chance_corrected]
    if len(rows) == 1:
        yield "It is above chance." if above else "It is not significantly above chance."
        return
    among = f"of the {counted(len(tested), 'row')}"
    if not above:
        yield f"None {among} is above chance, after correction for their number."
    else:
        verb = "is" if len(above) == 1 else "are"
        yield f"After correction, {len(above)} {among} {verb} above chance: {_listed(above)}."


def _rivals(rows: list[Row]) -> Iterator[str]:
    """Only a first row that is above chance has a lead to speak of."""
    compared = [row for row in rows[1:] if row.difference_p_corrected is not None]
    if not (compared and rows[0].above_chance_corrected):
        return
    if close := [row for row in compared if (row.difference_p_corrected or 0) >= LEVEL]:
        yield f"Its lead is not significant over {_listed(close)}."
    elif len(compared) == len(rows) - 1:
        yield "Its lead over every other row is significant."


def _listed(rows: list[Row]) -> str:
    names = [row.label for row in rows]
    if len(names) > NAMED + 1:
        names[NAMED:] = [f"{len(names) - NAMED} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]
