"""A leaderboard's text files, made from its summary alone."""

import functools
import tomllib
from collections.abc import Iterator
from pathlib import Path

from ...registry.naming.names import spell
from ..data.request import is_cohort_file
from ..output.tables import Table, markdown_text, toml_line
from ..output.words import counted, figure, numbered
from ..stats.significance import (
    ABOVE_CHANCE,
    ALIKE,
    INCONCLUSIVE,
    MARGIN,
    NO_VERDICT,
    NOT_ABOVE_CHANCE,
)
from ..sweeps.suite import Reported, Suite
from ..sweeps.suite_file import built_in_suites, load_suite
from . import layout
from .figures import Figure, learning_curves
from .ranking import distinct_names
from .summary import Row, Summary

INDEX, INDEX_SIGNATURE = "README.md", "`bench leaderboard` writes these pages."
CONTROLS = ("majority", "site", "sex", "pheno", "tangent", "motion")
LATEX_SIGNS = str.maketrans({"†": r"\dag{}", "‡": r"\ddag{}", "§": r"\S{}"})
KEY = f"""\
Rows are ranked by the **AUC within site**: how often a case scores above a control from the same \
site, so that knowing the scanner earns nothing. Each row gets two paired tests, at 5%.

- Chance: **{ABOVE_CHANCE}** if the AUC is significantly above 0.5, and else **{NOT_ABOVE_CHANCE}**.
- Against the first row of its table: **worse** if it is significantly lower. If it is not, it is \
**{ALIKE}** where the test could have detected a difference of {MARGIN}, \
and else **{INCONCLUSIVE}**. \
The first row is first partly by luck.
- Where Holm's correction for the table's many rows changes an answer, both p-values are given.
- The 95% interval is over subjects, and ± is the standard deviation over seeds. Training is the \
time for all the folds of one seed, on a CPU unless it says GPU."""
MATCHED = (
    "\n- The **matched AUC** counts only the pairs that also agree on {}, which then earns nothing."
)


def page_files(name: str, summary: Summary, figures: list[Figure]) -> dict[str, str]:
    """By their paths in the leaderboards folder."""
    tables = layout.groups(summary).items()
    latex = "\n".join(f"% {title}\n{layout.ranking(rows).latex()}\n" for title, rows in tables)
    return {
        f"{name}.md": "\n\n".join(_page(name, summary, figures)) + "\n",
        f"{name}/table.csv": layout.spreadsheet(summary),
        f"{name}/table.tex": latex.translate(LATEX_SIGNS),
        f"{name}/suite.toml": "\n".join(_suite(name, summary)) + "\n",
    }


def index(summaries: dict[str, Summary], out: Path) -> str:
    pages = sorted(summaries.items())
    details = distinct_names(
        [summary for _, summary in pages],
        lambda summary: (summary.data.title, summary.split),
        [
            lambda summary: (summary.data.given or "").partition(":")[2] or "all of it",
            lambda summary: f"{summary.data.subjects} subjects, {summary.data.positives} cases",
            lambda summary: f"phenotypes {', '.join(summary.data.phenotype_names)}",
            lambda summary: f"other ids, labels, sites or folds: {_test_of(summary)[:8]}",
        ],
    )
    lines = ["| Cohort | Split | Tested | Rows | Imaging only | With phenotypes |"]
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
        f"within site. {INDEX_SIGNATURE}",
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


def _test_of(summary: Summary) -> str:
    records = [row.record for row in summary.rows]
    return next((record.test for record in records if record.test), records[0].design[:16])


def _page(name: str, summary: Summary, figures: list[Figure]) -> Iterator[str]:
    yield f"# {markdown_text(summary.data.title)}, split {markdown_text(summary.split)}"
    yield from _introduction(summary)
    yield KEY + (
        MATCHED.format(markdown_text(" and ".join(summary.data.match)))
        if any(row.metric("auc_matched") for row in summary.rows)
        else ""
    )
    for title, own in layout.groups(summary).items():
        yield from (f"## {title}", layout.ranking(own).markdown())
    if notes := list(_notes(summary)):
        yield from ("## Notes", "\n".join(f"- {note}" for note in notes))
    if troubled := [row for row in summary.rows if row.symptoms]:
        yield "## Training warnings"
        yield "The number of jobs in which the network did this, on training and validation alone."
        yield layout.training_symptoms(troubled).markdown()
    if any(row.null for row in summary.rows):
        yield "## Permutation tests"
        yield "The model is fitted again to labels shuffled within each site and test fold."
        yield layout.permutations(summary.rows).markdown()

    if figures:
        yield "## Figures"
        yield from (f"![{markdown_text(f.caption)}]({name}/{f.name}.png)" for f in figures)
    if len(summary.tested.sites) > 1:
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
    yield from _reproduce(name, summary)


def _introduction(summary: Summary) -> Iterator[str]:
    data, tested = summary.data, summary.tested
    related = f" in {tested.families:,} families" if tested.families < tested.subjects else ""
    sentences = [
        f"{tested.subjects:,} subjects ({tested.cases} cases){related} from "
        f"{counted(len(tested.sites), 'site')} are tested, in {counted(summary.folds, 'fold')}.",
        f"The cohort has {data.subjects:,} subjects and {data.rois} ROIs.",
    ]
    if data.phenotype_names:
        sentences.append(f"Its phenotypes are {', '.join(data.phenotype_names)}.")
    if ":" in (data.given or ""):
        sentences.append(f"It is loaded as {data.given}.")
    sentences.append(
        f"Its fingerprint is {data.fingerprint}, and the test's is {_test_of(summary)}."
    )
    if summary.seeds:
        sentences.append(f"Models that depend on the seed have {numbered('seed', summary.seeds)}.")
    yield markdown_text(" ".join(sentences))
    if data.fingerprint in (origins := _origins()):
        yield origins[data.fingerprint]
    if data.permute_labels is not None:
        yield "**This is a null run.** Every AUC within site should be near 0.5."


def _reproduce(name: str, summary: Summary) -> Iterator[str]:
    yield "## Reproduce"
    yield (
        "In this page's folder, with `--data-dir` if the cohort was not fetched. "
        "Add `--model NAME` to the first command for that model's rows alone."
    )
    given = summary.data.given
    flag = " --data PATH/TO/COHORT.toml" if not given or is_cohort_file(given) else ""
    yield f"    bench sweep {name}/suite.toml{flag}\n    bench leaderboard --out ."
    sentences = [
        f"[table.csv]({name}/table.csv) has every interval and p-value, and a command for each "
        f"row. There is also [LaTeX]({name}/table.tex)."
    ]
    if any(row.checksum for row in summary.rows):
        sentences.append(f"Per-subject [scores]({name}/scores) are published.")
    else:
        sentences.append("Per-subject scores are not published, since they could give labels away.")
    if devices := sorted({row.device for row in summary.rows if row.device}):
        sentences.append(f"Networks trained on: {markdown_text('; '.join(devices))}.")
    yield " ".join(sentences)


def _notes(summary: Summary) -> Iterator[str]:
    rows, has_motion = summary.rows, summary.tested.has_motion
    reasons = {row.chance.why_no_verdict for row in rows if row.chance}
    yield from (f"**There is {NO_VERDICT}:** {why}." for why in sorted(filter(None, reasons)))
    if any(row.value is None for row in rows):
        yield f"**There is {NO_VERDICT}:** no fold tests a case and a control from one site."
    elif any(
        not row.chance or (row.first not in (None, row.file) and not row.difference) for row in rows
    ):
        yield f"Some rows have {NO_VERDICT}, as their scores or the labels were not at hand."
    if any(row.group == "lacks seeds" for row in rows):
        yield "A model that depends on the seed is ranked only with the page's seeds, two at least."
    if any(row.group == "grid member" for row in rows):
        yield (
            "A grid is ranked by its choice on validation. Its highest member is the luckiest on "
            "these test subjects, so no member is ranked."
        )
    if not any(row.record.test for row in rows):
        yield "These results were stored without their families, so relatives count as independent."

    models = {row.record.model for row in rows}
    possible = {
        "motion": has_motion,
        "pheno": summary.data.phenotypes,
        "sex": "sex" in map(str.lower, summary.data.match),
    }
    wanted = [control for control in CONTROLS if possible.get(control, True)]
    if missing := [f"`{control}`" for control in wanted if control not in models]:
        flags = markdown_text(layout.data_flags(summary.data, summary.split))
        command = f"bench sweep controls {flags}"
        yield f"**Controls are missing:** {', '.join(missing)}. To add them: {command}"
    if "motion" not in models:
        why = "" if has_motion else ": the cohort has no measure of it"
        yield f"**Head motion is not controlled**{why}."
    caveats = dict.fromkeys(note for row in rows for note in row.record.caveats)
    yield from (f"† {markdown_text(note)}" for note in caveats)
    yield from (f"‡ {markdown_text(_other_inputs(row))}" for row in rows if row.other_inputs)
    if any(row.symptoms for row in rows):
        yield "§ Training gave [warnings](#training-warnings), so the model may deserve more."
    if unchecked := [layout.long_name(r) for r in rows if r.parameters and not r.jobs_checked]:
        names = ", ".join(map(markdown_text, unchecked))
        yield f"Not checked for training warnings, since their curves were not stored: {names}."
    if objects := [layout.long_name(row) for row in rows if row.record.origin == "object"]:
        names = ", ".join(map(markdown_text, objects))
        yield f"Passed as objects in Python, so no command runs them: {names}."
    if summary.unfinished:
        names = ", ".join(map(markdown_text, summary.unfinished))
        yield f"Not shown, since no seed has all its folds: {names}."


def _other_inputs(row: Row) -> str:
    data = row.record.data
    text = (
        f"The {' and '.join(row.other_inputs)} differ between {row.label} and the other rows, "
        f"though the test is the same. Its cohort is {data.given or data.name}, with the "
        f"fingerprint {data.fingerprint}"
    )
    named = "phenotypes" in row.other_inputs
    return f"{text} and the phenotypes {', '.join(data.phenotype_names)}." if named else f"{text}."


@functools.cache
def _origins() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("copies.toml").read_text("utf-8"))


@functools.cache
def _built_in() -> list[Suite]:
    return [*map(load_suite, built_in_suites())]


def _reported(summary: Summary) -> dict[str, list[Reported]]:
    """From the built-in suites of this dataset: their headline rows, and those for our models."""
    ours = {name for row in summary.rows for name in (row.record.model, row.label)}
    data, by_site = summary.data, summary.tested.site_by_site
    found: dict[str, dict[str, Reported]] = {}
    for suite in _built_in():
        datasets = {request.word for request in suite.cohorts}
        if data.name in datasets and data.permute_labels is None and not data.selection:
            for one in suite.reported:
                named = one.model in ours and one.atlas in (None, data.atlas)
                if (one.label or named) and bool(one.sites) == by_site:
                    found.setdefault(one.protocol, {})[one.model or one.title] = one
    return {protocol: list(some.values()) for protocol, some in found.items()}


def _suite(name: str, summary: Summary) -> Iterator[str]:
    data = summary.data
    given: dict[str, object] = {
        "name": name,
        "data": data.given or "COHORT.toml",
        "atlas": data.atlas,
    }
    given |= {
        "permute_labels": data.permute_labels,
        "where": data.where or None,
        "target": data.target,
    }
    given |= {
        "test_data": data.test_data,
        "same_rois": data.same_rois or None,
        "split": summary.split,
    }
    yield from (toml_line(key, value) for key, value in given.items() if value is not None)
    named = (row for row in summary.rows if row.record.origin == "name")
    for row in sorted(named, key=lambda row: (row.random, row.label)):
        grid = row.record.grid
        keys: dict[str, object] = {"model": grid.model if grid else row.record.model}
        keys |= {"seeds": row.seeds, "phenotypes": row.phenotypes}
        keys |= {"permutations": len(row.null.draws)} if row.null else {}
        for key, value in row.record.changes.items():
            keys[f"recipe.{key}"] = spell(value) if value is None else value
        if grid:
            keys |= {"choose_by": grid.choose_by, **grid.axes}
        yield "\n[[grid]]"
        yield from (toml_line(key.split("."), value) for key, value in keys.items())


def _folded(title: str, table: Table) -> str:
    return f"<details><summary>{title}</summary>\n\n{table.markdown()}\n\n</details>"
