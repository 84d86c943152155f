"""A leaderboard's text files, made from its summary alone."""

import functools
import tomllib
from collections.abc import Iterator
from pathlib import Path

from ..data.request import is_cohort_file
from ..output.tables import folded, markdown_text
from ..output.words import counted, numbered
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
from . import latex, layout
from .figures import Figure
from .finding import findings
from .page_suite import suite_lines
from .summary import Row, Summary

CONTROLS = ("majority", "site", "sex", "pheno", "tangent", "motion")
KEY = f"""\
**AUC within site** is how often a case scores above a control from the same site, so recognising \
the scanner earns nothing. 0.5 is chance, and the 95% interval is over subjects.{{matched}} \
Control models such as `site` use no brain signal, and are listed for comparison. \
Each row has two tests, at 5%:

- **Chance:** {ABOVE_CHANCE}, or {NOT_ABOVE_CHANCE}.
- **Against the first** row, which is first partly by luck: worse, if it is significantly lower. \
Otherwise it is {ALIKE} if the test could have detected a difference of {MARGIN}, and \
{INCONCLUSIVE} if not.

Where Holm's correction for the number of rows changes an answer, both p-values are given."""
MATCHED = " **Matched AUC** counts only pairs that also agree on {}."
FURTHER_KEY = (
    "± is the standard deviation over seeds. Accuracy, balanced accuracy, sensitivity and "
    "specificity call a score above 0.5 a case. Training is the time for all the folds of one "
    "seed, on a CPU unless it says GPU. Times come from shared machines, and are rough."
)


def page_files(name: str, summary: Summary, figures: list[Figure]) -> dict[str, str]:
    """By their paths in the leaderboards folder."""
    return {
        f"{name}.md": "\n\n".join(_page(name, summary, figures)) + "\n",
        f"{name}/table.csv": layout.spreadsheet(summary),
        f"{name}/table.tex": latex.tables(summary),
        f"{name}/suite.toml": "\n".join(suite_lines(name, summary)) + "\n",
    }


def _page(name: str, summary: Summary, figures: list[Figure]) -> Iterator[str]:
    place = markdown_text(f"{summary.data.title}, split {summary.split}")
    yield f"# {place}: {summary.tested.subjects:,} subjects"
    if summary.data.permute_labels is not None:
        yield "**This is a null run.** Every AUC within site should be near 0.5."
    yield from (f"**{markdown_text(finding)}**" for finding in findings(summary))
    yield _headcount(summary)
    matched = MATCHED.format(markdown_text(" and ".join(summary.data.match)))
    yield KEY.format(matched=matched if any(r.metric("auc_matched") for r in summary.rows) else "")
    for title, own in layout.groups(summary).items():
        yield from (f"## {title}", layout.ranking(own, layout.MAIN).markdown())
        further = layout.ranking(own, layout.FURTHER).markdown()
        yield folded("Accuracy, seeds and cost", FURTHER_KEY, further)
    if notes := list(_notes(summary)):
        yield from ("## Notes", "\n".join(f"- {note}" for note in notes))
    if any(row.null for row in summary.rows):
        yield "## Permutation tests"
        yield "The model is fitted again to labels shuffled within each site and test fold."
        yield layout.permutations(summary.rows).markdown()
    if pictures := [f"![{markdown_text(f.caption)}]({name}/{f.name}.png)" for f in figures]:
        yield from ("## Figures", pictures[0])
        yield from [folded("More figures", *pictures[1:])] if pictures[1:] else ()
    yield "## Details"
    yield from _details(summary)
    yield from _reproduce(name, summary)


def _details(summary: Summary) -> Iterator[str]:
    yield folded("The cohort", *_cohort(summary))
    if troubled := [row for row in summary.rows if row.symptoms]:
        yield folded(
            "Training warnings",
            (
                "The number of jobs (folds × seeds) with each warning. Only the training and "
                "validation sets are used."
            ),
            layout.training_symptoms(troubled).markdown(),
        )
    if unchecked := [
        layout.long_name(r) for r in summary.rows if r.parameters and not r.jobs_checked
    ]:
        title = "Not checked for training warnings, since their curves were not stored"
        yield folded(title, markdown_text(", ".join(unchecked)))
    if len(summary.tested.sites) > 1:
        key = "The mean is unweighted. A site with one class has no AUC."
        yield folded("AUC by site", key, layout.per_site(summary, "auc").markdown())
        yield folded("Accuracy by site", layout.per_site(summary, "accuracy").markdown())
    yield folded(
        "Calibration and head motion",
        (
            "Lower is better for the first two. The last is Spearman's correlation between a "
            "subject's score and their mean head motion."
        ),
        layout.diagnostics(summary).markdown(),
    )
    if protocols := _reported(summary):
        quoted = (
            f"{markdown_text(p)}\n\n{layout.reported(some).markdown()}"
            for p, some in protocols.items()
        )
        key = "These come from other protocols, and cannot be compared with the rows above."
        yield folded("Reported by papers", key, *quoted)


def _headcount(summary: Summary) -> str:
    tested = summary.tested
    related = f" in {tested.families:,} families" if tested.families < tested.subjects else ""
    text = (
        f"{tested.subjects:,} subjects ({tested.cases} cases){related} from "
        f"{counted(len(tested.sites), 'site')} are tested, in {counted(summary.folds, 'fold')}."
    )
    if summary.data.target:
        text += f" The label is not the diagnosis, but {markdown_text(summary.data.target)}."
    if summary.seeds:
        text += f" Models that depend on the seed have {numbered('seed', summary.seeds)}."
    return " ".join(filter(None, [text, _origins().get(summary.data.fingerprint)]))


def _cohort(summary: Summary) -> Iterator[str]:
    data = summary.data
    sentences = [f"It has {data.subjects:,} subjects and {data.rois} ROIs."]
    if data.phenotype_names:
        sentences.append(f"Its phenotypes are {', '.join(data.phenotype_names)}.")
    if ":" in (data.given or ""):
        sentences.append(f"It is loaded as {data.given}.")
    sentences.append(
        f"The fingerprint (hash) of its data is {data.fingerprint}, and that of its subjects, "
        f"labels and folds is {summary.test}."
    )
    yield markdown_text(" ".join(sentences))


def _reproduce(name: str, summary: Summary) -> Iterator[str]:
    yield "## Reproduce"
    yield (
        "Run these in this page's folder. Add `--data-dir` to the first command if you did "
        "not get the cohort with `bench data fetch`, and `--model NAME` to run only that "
        "model."
    )
    given = summary.data.given
    flag = " --data PATH/TO/COHORT.toml" if not given or is_cohort_file(given) else ""
    yield f"    bench sweep {name}/suite.toml{flag}\n    bench leaderboard --out ."
    sentences = [
        f"[table.csv]({name}/table.csv) has every interval and p-value, and a command for each "
        f"row. There is also [LaTeX]({name}/table.tex), and `bench export` gives PDF and SVG."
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
        yield (
            "A model that depends on the seed is ranked only if it has the page's seeds, and at "
            "least two."
        )
    if any(row.group == "grid member" for row in rows):
        yield (
            "A grid is represented by the model chosen on the validation set. Its members "
            "are not ranked, because the highest would be chosen on the test subjects."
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
    yield from (f"‡ {markdown_text(note)}" for note in _other_inputs(rows))
    if any(row.symptoms for row in rows):
        yield (
            "§ Training gave warnings, listed under [Details](#details). The model may do better "
            "with other settings."
        )
    if any(row.superseded for row in rows):
        yield (
            "A row labelled with a version is from an earlier version of that model, and cannot "
            "be reproduced with today's code."
        )
    if objects := [layout.long_name(row) for row in rows if row.record.origin == "object"]:
        names = ", ".join(map(markdown_text, objects))
        yield f"Passed as objects in Python, so no command runs them: {names}."
    if summary.unfinished:
        names = ", ".join(map(markdown_text, summary.unfinished))
        yield f"Not shown, since no seed has all its folds: {names}."


def _other_inputs(rows: list[Row]) -> Iterator[str]:
    """A note for each other copy of the cohort."""
    labels: dict[tuple[str, str], list[str]] = {}
    for row in (row for row in rows if row.other_inputs):
        data = row.record.data
        cohort = f"{data.given or data.name}, with the fingerprint {data.fingerprint}"
        if "phenotypes" in row.other_inputs:
            cohort += f" and the phenotypes {', '.join(data.phenotype_names)}"
        labels.setdefault((" and ".join(row.other_inputs), cohort), []).append(row.label)
    for (inputs, cohort), names in labels.items():
        yield (
            f"The {inputs} differ between {', '.join(names)} and the other rows, though the test "
            f"is the same. {'Their' if names[1:] else 'Its'} cohort is {cohort}."
        )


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
