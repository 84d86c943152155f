"""The index of a leaderboards folder."""

from pathlib import Path

from ..output.tables import markdown_text
from ..output.words import figure
from ..stats.significance import ABOVE_CHANCE, NO_VERDICT
from . import layout
from .figures import learning_curves
from .ranking import distinct_names
from .summary import Summary

INDEX, INDEX_SIGNATURE = "README.md", "`bench leaderboard` writes these pages."


def index(summaries: dict[str, Summary], out: Path) -> str:
    pages = sorted(summaries.items())
    details = distinct_names(
        [summary for _, summary in pages],
        lambda summary: (summary.data.title, summary.split),
        [
            lambda summary: (summary.data.given or "").partition(":")[2] or "all of it",
            lambda summary: f"{summary.data.subjects} subjects, {summary.data.positives} cases",
            lambda summary: f"phenotypes {', '.join(summary.data.phenotype_names)}",
            lambda summary: f"other ids, labels, sites or folds: {summary.test[:8]}",
        ],
    )
    lines = [f"| Cohort | Split | Tested | Rows | {' | '.join(layout.TITLES.values())} |"]
    lines.append("| --- | --- | --: | --: | --- | --- |")
    for (name, summary), detail in zip(pages, details, strict=True):
        link = f"[{markdown_text(summary.data.title)}]({name}.md)"
        cells = [
            f"{link}, {markdown_text(detail)}" if detail else link,
            markdown_text(summary.split),
        ]
        cells += [str(summary.tested.subjects), str(len(summary.rows))]
        cells += [markdown_text(_leader(summary, phenotypes)) for phenotypes in layout.TITLES]
        lines.append(f"| {' | '.join(cells)} |")
    parts = [
        "# Leaderboards",
        "A page for each cohort and split. The last two columns give the highest ranked row that "
        "is above chance after correction for the number of rows, with its inputs and its AUC "
        f"within site. A sign after a name points to a note on its page. {INDEX_SIGNATURE}",
        "\n".join(lines),
    ]
    parts += [f"![{markdown_text(f.caption)}]({f.name}.png)" for f in learning_curves(summaries)]
    if kernel_pages := sorted(path.stem for path in out.glob("kernels-*.md")):
        links = (f"[{markdown_text(page)}]({page}.md)" for page in kernel_pages)
        parts.append(f"Kernel timings: {', '.join(links)}.")
    return "\n\n".join(parts) + "\n"


def _leader(summary: Summary, phenotypes: bool) -> str:
    rows = [r for r in summary.rows if r.group == "ranked" and r.phenotypes == phenotypes]
    for row in rows:
        if row.above_chance_corrected:
            return f"{layout.name(row)} ({row.record.reads}), {figure(row.value)}"
    if any(row.chance and row.chance.p is not None for row in rows):
        return f"none is {ABOVE_CHANCE}"
    return NO_VERDICT if rows else ""
