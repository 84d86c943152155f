"""A page's tables for a paper, each with its caption and its key."""

from collections.abc import Iterator

from ..output.tables import latex_text
from ..output.words import counted, slug
from ..stats.significance import ALIKE, INCONCLUSIVE, MARGIN
from . import layout
from .summary import Row, Summary

COLUMNS = (*layout.SCORES, "AUC across sites", "Acc.", *layout.VERDICTS)
HEAD = "% It needs the packages booktabs and graphicx."
KEY = (
    "AUC within site: how often a case scores above a control from the same site and fold, with "
    "its 95% bootstrap interval over subjects. Chance and the first row are tested two-sided at "
    f"5%. A row that is not significantly lower than the first is {ALIKE} if the test could have "
    f"detected {MARGIN}, and otherwise {INCONCLUSIVE}. Where Holm's correction for the table's "
    "rows changes an answer, both p-values are given."
)


def tables(summary: Summary, whole: Summary | None = None) -> str:
    """`whole` is the page that the rows of `summary` were chosen from."""
    counts = {title: len(rows) for title, rows in layout.groups(whole or summary).items()}
    found = (_table(t, rows, counts[t], summary) for t, rows in layout.groups(summary).items())
    return "\n\n".join([HEAD, *found]) + "\n"


def _table(title: str, rows: list[Row], count: int, summary: Summary) -> str:
    data, tested = summary.data, summary.tested
    caption = (
        f"{title}, on {data.title} under {summary.split}: {tested.subjects:,} subjects "
        f"({tested.cases} cases) from {counted(len(tested.sites), 'site')}."
    )
    if len(rows) < count:
        caption += f" These are {len(rows)} of {count} rows, and the correction is for all of them."
    label = slug(f"{data.folder_name}-{summary.split}-{title}").replace("_", "-").lower()
    lines = [
        r"\begin{table}",
        rf"\caption{{{latex_text(caption)}}}",
        rf"\label{{tab:{label}}}",
        r"\resizebox{\linewidth}{!}{%",
        layout.ranking(rows, COLUMNS).latex() + "}",
        rf"\par\smallskip{{\footnotesize {latex_text(' '.join(_key(rows, summary)))}\par}}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _key(rows: list[Row], summary: Summary) -> Iterator[str]:
    yield KEY
    if any(row.metric("auc_matched") for row in rows):
        yield f"Matched AUC: the pairs also agree on {' and '.join(summary.data.match)}."
    yield "Acc.: accuracy."
    if summary.seeds and any(row.random for row in rows):
        yield f"Ranked networks are averaged over {counted(len(summary.seeds), 'seed')}."
    yield from (f"† {note}" for note in dict.fromkeys(n for r in rows for n in r.record.caveats))
    if any(row.other_inputs for row in rows):
        yield "‡ Its inputs differ from those of the other rows, though the test is the same."
    if any(row.symptoms for row in rows):
        yield "§ Its training gave warnings."
