"""Results, listings and descriptions as the terminal shows them."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from ...registry.naming.names import spell
from ..output.words import figure, figures, numbered, p_value

if TYPE_CHECKING:
    from ..apply.prediction import Prediction
    from ..checks.suite import Outcome
    from ..data.audit import Audit
    from ..runs.catalog import Description
    from ..runs.listing import Listing
    from ..runs.result import Result
    from ..speed.survey import Survey

METRIC_HEADINGS = ("acc.", "bal.", "sens.", "spec.", "AUC", "in site", "matched")
SHOWN_REPEATS = 20


def show(renderables: Iterable[RenderableType]) -> None:
    # With no markup, a site called "[b]" stays text.
    console = Console(markup=False, highlight=False, emoji=False)
    for renderable in renderables:
        console.print(renderable, soft_wrap=isinstance(renderable, str | Text))


def result_view(result: "Result") -> Iterator[RenderableType]:
    experiment, rows = result.experiment, result.predictions
    yield ""
    yield _titled(result.model, experiment.preset)
    yield (
        f"{experiment.place}, "
        f"{numbered('seed', result.seeds)}. Inputs: {experiment.reads}"
        + (" (imaging only)." if experiment.imaging_only else ".")
    )
    yield from experiment.caveats
    yield from (f"A third party's kernel may have run: {name}." for name in experiment.kernels)
    if len(result.folds) < experiment.folds:
        yield f"Only {numbered('fold', result.folds)} of {experiment.folds}."

    table = new_table("", "n", "cases", *METRIC_HEADINGS, numbers_from=1)
    for column in ("fold", "site", "seed"):
        if len(groups := result.by(column)) > 1:
            for value, metrics in groups.items():
                chosen = rows[vars(rows)[column] == value]
                name = value if column == "site" else f"{column} {value}"
                table.add_row(
                    name,
                    *_cells(chosen.label[chosen.people].tolist(), dataclasses.astuple(metrics)),
                )
            table.add_section()
    overall = _cells(rows.label[rows.people].tolist(), dataclasses.astuple(result.metrics))
    table.add_row("all", *overall, style="bold")
    yield table
    yield result.verdict
    if (matched := result.metrics.auc_matched) is not None:
        interval = result.intervals["auc_matched"]
        reach = f", 95% interval {' to '.join(figures(interval))}" if interval else ""
        match = " and ".join(experiment.data.match)
        yield f"Matched on {match} too, it is {figure(matched)}{reach}."
    if null := result.null:
        yield f"Against {len(null.draws)} permutations, {p_value(null.p)}: {result.null_file}"
    yield from (Text(f"Warning: {warning}", "yellow") for warning in result.warnings)
    if experiment.origin != "supplied":
        yield f"{'Read from disk. It took' if result.cached else 'Took'} {result.seconds:.1f} s."
    yield f"Predictions: {result.predictions_file}"
    if result.curves_file:
        yield f"Training curves: {result.curves_file}"


def prediction_view(found: "Prediction") -> Iterator[RenderableType]:
    record, cohort, summary = found.result.experiment, found.cohort, found.summary()
    yield ""
    yield _titled(found.result.model, record.preset)
    yield f"{summary['models']} fits to {record.data.title}, applied to {cohort.title}."
    if found.metrics:
        labels = [s.label for s, kept in zip(cohort.subjects, found.measured, strict=True) if kept]
        table = new_table("n", "cases", *METRIC_HEADINGS, numbers_from=0)
        table.add_row(*_cells(labels, dataclasses.astuple(found.metrics)))
        yield table
    else:
        yield "There are no metrics: no subject is both labelled and new to a model."
    yield f"Scores of {len(cohort)} subjects: {found.file}"
    yield summary["notice"]


def listing_view(listings: "list[Listing]", checked: bool) -> Iterator[RenderableType]:
    table = new_table("kind", "name", "from", *(["about"] if checked else []))
    for index, item in enumerate(listings):
        first = not index or listings[index - 1].kind != item.kind
        check = ["FAILED" if item.problem else item.about] if checked else []
        style = "red" if item.problem else None
        table.add_row(item.kind if first else "", item.name, item.origin, *check, style=style)
    yield table if listings else "No plugin of this kind is installed."


def description_view(description: "Description") -> Iterator[RenderableType]:
    yield _titled(description.name, description.preset)
    if inputs := [*description.needs, *(f"{name} (optional)" for name in description.accepts)]:
        yield f"Inputs: {', '.join(inputs)}"

    parts = new_table("part", "kind", "what it is", "parameters")
    for part in description.parts:
        arguments = " ".join(f"{key}={spell(value)}" for key, value in part.arguments.items())
        parts.add_row(part.word, part.kind.removesuffix("s"), description.about(part), arguments)
    yield parts

    if description.layers:
        layers = new_table("layer", "", "weights", numbers_from=2)
        for layer in description.layers:
            layers.add_row(layer.name, layer.note, f"{layer.parameters:,}")
        total = f"{description.parameters:,}"
        layers.add_row("all", "for 190 ROIs and 4 phenotypes", total, style="bold")
        yield layers
    if description.recipe:
        fields = dataclasses.asdict(description.recipe).items()
        yield "Recipe: " + " ".join(f"{key}={spell(value)}" for key, value in fields)
    yield from (f"Source: {citation}" for citation in description.citations)
    yield from description.caveats
    if description.decided:
        decided = new_table("part", "decided where the paper is silent or unclear")
        for row in description.decided:
            decided.add_row(*row)
        yield decided


def check_view(subject: str, outcomes: "list[Outcome]") -> Iterator[RenderableType]:
    yield subject
    table = new_table("check", "outcome", "")
    for outcome in outcomes:
        style = {"failed": "red", "not applicable": "dim"}.get(outcome.status)
        table.add_row(outcome.name, outcome.status, outcome.detail or outcome.about, style=style)
    yield table


def audit_view(audit: "Audit") -> Iterator[RenderableType]:
    from ..data.introduction import introduction

    yield from introduction(audit.cohort)
    sites = new_table(
        "site", "cases", "controls", "frames", "TR", "flat ROI", "gaps", numbers_from=1
    )
    for site in audit.sites:
        frames = "–".join(map(str, dict.fromkeys(site.frames[::2])))
        trs = ", ".join(f"{tr:g}" if tr else "?" for tr in site.trs)
        counts = site.with_flat_rois, site.with_missing_values
        sites.add_row(
            site.name, str(site.cases), str(site.controls), frames, trs, *map(str, counts)
        )
    yield sites

    def counted(counts: dict[str, int]) -> str:
        return ", ".join([f"{name} ({n})" for name, n in counts.items() if n][:8]) or "none"

    yield f"ROIs most often flat or absent: {counted(audit.flat_rois)}"
    yield f"Missing phenotypes: {counted(audit.missing_phenotypes)}"
    if not audit.twins:
        yield "No scan appears under two ids."
    if audit.repeats:
        named = [" = ".join(ids) for ids in audit.repeats[:SHOWN_REPEATS]]
        more = ", ..." * (len(audit.repeats) > SHOWN_REPEATS)
        yield f"Likely one person, by their connectivity: {', '.join(named)}{more}"
    else:
        yield "No two subjects have the connectivity of one person."
    shortcuts = new_table(*audit.shortcuts_table.headings, numbers_from=1)
    for row in audit.shortcuts_table.rows:
        shortcuts.add_row(*row)
    yield shortcuts
    yield "These five-fold scores use no brain signal. A useful model should beat them."


def survey_view(survey: "Survey") -> Iterator[RenderableType]:
    from ..speed.tables import sections

    yield from (f"{name}: {fact}" for name, fact in survey.hardware.items())
    yield ""
    for section in sections(survey.rows):
        # Each heading's unit goes under it, so that a table fits in 80 columns.
        headings = [
            heading.replace(" ", "\n").replace("FLOP", "FLOP\n") for heading in section.headings
        ]
        table = new_table(*headings, numbers_from=1)
        table.padding, table.show_edge = (0, 0), False
        for row, cells in zip(section.rows, section.cells, strict=True):
            table.add_row(*cells, style={"ours": "bold", "dense": "dim"}.get(row.role))
        yield section.title
        yield table
        yield from [*section.notes, ""]


def new_table(*headings: str, numbers_from: int | None = None) -> Table:
    table = Table(box=box.SIMPLE_HEAVY, pad_edge=False, collapse_padding=True)
    for index, heading in enumerate(headings):
        number = numbers_from is not None and index >= numbers_from
        table.add_column(heading, justify="right" if number else "left", overflow="fold")
    return table


def _titled(name: str, preset: str | None) -> str:
    return f"{name} ({preset})" if preset else name


def _cells(labels: list[int], metrics: tuple[float | None, ...]) -> list[str]:
    return [str(len(labels)), str(sum(labels)), *figures(metrics)]
