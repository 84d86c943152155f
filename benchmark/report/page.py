"""A leaderboard's text files, made from its summary alone."""

import functools
import json
from collections.abc import Iterator

from ...registry.naming.names import spell
from ..data.source import is_cohort_file
from ..output.tables import Table, csv_text, markdown_text
from ..runs.labels import cohort_title, counted
from ..sweeps.suite import Reported, Suite, built_in_suites, load_suite
from . import layout
from .figures import Figure
from .summary import RANKED_BY, Summary

CONTROLS = ("majority", "site", "pheno", "tangent", "motion")
KEY = (
    "Rows are ranked by the AUC among case-control pairs from one site, where knowing the scanner "
    "earns nothing. **≈** cannot be told from the best row of its table (a paired test at 5%, with "
    "Holm's correction), which does not show that it is as good. "
    "**?** has no verdict, since it or the best is a network with one seed. "
    "The 95% interval is over subjects, and ± is the standard deviation over seeds. "
    "Training is the time for all the folds of one seed, on a CPU unless it says GPU."
)


def page_files(name: str, summary: Summary, figures: list[Figure]) -> dict[str, str]:
    """By their paths in the leaderboards folder."""
    tables = [layout.ranking(rows) for rows in layout.groups(summary).values()]
    latex = [
        f"% {title}\n{t.latex()}\n" for title, t in zip(layout.groups(summary), tables, strict=True)
    ]
    return {
        f"{name}.md": "\n\n".join(_page(name, summary, figures)) + "\n",
        f"{name}/table.csv": csv_text(layout.spreadsheet(summary)),
        f"{name}/table.tex": "\n".join(latex).replace("†", r"\dag{}"),
        f"{name}/suite.toml": "\n".join(_suite(name, summary)) + "\n",
    }


def index(summaries: dict[str, Summary], kernel_pages: list[str]) -> str:
    def best(summary: Summary, title: str) -> str:
        rows = layout.groups(summary).get(title)
        if not rows:
            return ""
        tied = sum(row["verdict"] == "tied" for row in rows)
        text = f"{layout.name(rows[0])}, {layout.figure(layout.value(rows[0], RANKED_BY))}"
        return markdown_text(text + f" (≈ {tied} more)" * bool(tied))

    lines = ["| Cohort | Split | Tested | Rows | First, imaging only | First, with phenotypes |"]
    lines.append("| --- | --- | --: | --: | --- | --- |")
    for name, summary in summaries.items():
        link = f"[{markdown_text(cohort_title(summary))}]({name}.md)"
        cells = [link, markdown_text(summary["split"]), summary["tested"], len(summary["rows"])]
        cells += [best(summary, title) for title in layout.TITLES.values()]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    parts = [
        "# Leaderboards",
        "A page for each cohort and split. The figure is the AUC within site, and ≈ counts the "
        "rows that cannot be told from the first. `bench leaderboard` writes these pages.",
        "\n".join(lines),
    ]
    if kernel_pages:
        links = (f"[{markdown_text(page)}]({page}.md)" for page in kernel_pages)
        parts.append(f"Kernel timings: {', '.join(links)}.")
    return "\n\n".join(parts) + "\n"


def _page(name: str, summary: Summary, figures: list[Figure]) -> Iterator[str]:
    data, rows = summary["data"], summary["rows"]
    yield f"# {markdown_text(cohort_title(summary))}, split {markdown_text(summary['split'])}"
    folds, sites = counted(summary["folds"], "fold"), counted(len(summary["sites"]), "site")
    used = [*map(str, summary["seeds"])]
    seeds = f" Networks have seed{'s' * (len(used) > 1)} {', '.join(used)}." * bool(used)
    yield (
        f"{summary['tested']:,} subjects ({summary['cases']} cases) from {sites} are tested, in "
        f"{folds}. The cohort has {data['subjects']:,} subjects and {data['rois']} ROIs, and its "
        f"fingerprint is {markdown_text(data['fingerprint'])}.{seeds}"
    )
    if ":" in (data["given"] or ""):
        yield f"It is loaded as {markdown_text(data['given'])}."
    if data["permute_labels"] is not None:
        yield "**This is a null run.** Every AUC within site should be near 0.5."
    for title, own in layout.groups(summary).items():
        yield from (f"## {title}", layout.ranking(own).markdown())
    yield KEY
    if notes := list(_notes(summary)):
        yield "\n".join(f"- {note}" for note in notes)

    yield "## Figures"
    yield from (f"![{markdown_text(f.caption)}]({name}/{f.name}.png)" for f in figures)
    if len(summary["sites"]) > 1:
        yield "## By site"
        yield "The mean is unweighted. A site with one class has no AUC."
        yield _folded("AUC", layout.per_site(summary, "auc"))
        yield _folded("Accuracy", layout.per_site(summary, "accuracy"))
    yield "## Calibration and head motion"
    yield "Lower is better for the first two. The last is Spearman's, of score with mean motion."
    yield layout.diagnostics(summary).markdown()

    if protocols := _reported(summary):
        yield "## Reported by papers"
        yield "These come from other protocols, and rank with nothing above."
        for protocol, some in protocols.items():
            yield from (markdown_text(protocol), layout.reported(some).markdown())

    yield "## Reproduce"
    yield (
        "In this page's folder, with `--data-dir` if the cohort was not fetched. "
        "Add `--model NAME` to the first command for that model's rows alone."
    )
    file = not data["given"] or is_cohort_file(data["given"])
    flag = " --data PATH/TO/COHORT.toml" * file
    yield f"    bench sweep {name}/suite.toml{flag}\n    bench leaderboard --out ."
    devices = sorted({row["device"] for row in rows if row["device"]})
    yield (
        f"[table.csv]({name}/table.csv) has every interval, and a command for each row. There is "
        f"also [LaTeX]({name}/table.tex), and each row's [scores]({name}/scores)."
        + f" Networks trained on: {markdown_text('; '.join(devices))}."
        * bool(devices)
    )


def _notes(summary: Summary) -> Iterator[str]:
    models = {row["model"] for row in summary["rows"]}
    possible = {"motion": summary["has_motion"], "pheno": summary["data"]["phenotypes"]}
    wanted = [control for control in CONTROLS if possible.get(control, True)]
    if missing := [f"`{control}`" for control in wanted if control not in models]:
        flags = " ".join(layout.data_flags(summary).split())
        yield (
            f"**Controls are missing:** {', '.join(missing)}. To add them: "
            f"bench sweep controls {markdown_text(flags)}"
        )
    if "motion" not in models:
        why = "" if summary["has_motion"] else ": the cohort has no measure of it"
        yield f"**Head motion is not controlled**{why}."
    caveats = dict.fromkeys(note for row in summary["rows"] for note in row["caveats"])
    yield from (f"† {markdown_text(note)}" for note in caveats)
    if summary["unfinished"]:
        names = ", ".join(map(markdown_text, summary["unfinished"]))
        yield f"Not shown, since no seed has all its folds: {names}."


@functools.cache
def _built_in() -> list[Suite]:
    return [*map(load_suite, built_in_suites())]


def _reported(summary: Summary) -> dict[str, list[Reported]]:
    """From the built-in suites of this dataset: their headline rows, and those for our models."""
    ours = {name for row in summary["rows"] for name in (row["model"], row["label"])}
    data, by_site = summary["data"], summary["split"].startswith("loso")
    found: dict[str, dict[str, Reported]] = {}
    for suite in _built_in():
        datasets = {source.word for source in suite.sources}
        if data["name"] in datasets and data["permute_labels"] is None:
            for one in suite.reported:
                named = one.model in ours and one.atlas in (None, data["atlas"])
                if (one.label or named) and bool(one.sites) == by_site:
                    found.setdefault(one.protocol, {})[one.model or one.title] = one
    return {protocol: list(some.values()) for protocol, some in found.items()}


def _suite(name: str, summary: Summary) -> Iterator[str]:
    def line(key: str, value: object) -> str:
        return f"{key} = {json.dumps(value, ensure_ascii=False)}"

    data = summary["data"]
    given = {"name": name, "data": data["given"] or "COHORT.toml", "atlas": data["atlas"]}
    given |= {"permute_labels": data["permute_labels"], "split": summary["split"]}
    yield from (line(key, value) for key, value in given.items() if value is not None)
    for row in sorted(summary["rows"], key=lambda row: (row["random"], row["label"])):
        grid = row["grid"] or {"model": row["model"], "axes": {}, "choose_by": None}
        keys = {"model": grid["model"], "seeds": row["seeds"], "phenotypes": row["phenotypes"]}
        keys |= {"choose_by": grid["choose_by"]} if row["grid"] else {}
        keys |= {f"recipe.{k}": spell(v) if v is None else v for k, v in row["changes"].items()}
        yield from ("\n[[grid]]", *(line(*pair) for pair in (keys | grid["axes"]).items()))


def _folded(title: str, table: Table) -> str:
    return f"<details><summary>{title}</summary>\n\n{table.markdown()}\n\n</details>"
