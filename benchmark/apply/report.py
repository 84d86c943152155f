"""An explanation as a markdown report, with its tables and pictures."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...registry import BenchError, Cohort
from ...registry.io import id_key
from ...registry.io.writing import save_file
from ..output.drawing import save_figure
from ..output.tables import Table, csv_text, markdown_text
from ..output.words import figure
from ..runs.key import unchecked_note
from . import pictures
from .findings import Explanation
from .importance import AGREEMENT, Importance, Values

if TYPE_CHECKING:
    from ..training.probes import MapSource

TOP, MOST_EDGES = 20, 1000  # rows in the report's tables, and edges in theirs
METHODS = {
    "none": "This model reads no series, so no ROI contributes anything.",
    "own": "Contributions are the model's own: for a linear one, each weight times its feature.",
    "gradient": "A contribution is the input times the logit's gradient.",
    "occlusion": "A contribution is the fall in the logit when the ROI is made flat.",
}
COLUMNS = ("importance", "sd_over_fits", "share_of_fits_positive", "p_holm", "stable")


def shown_rows(cohort: Cohort, tested: list[int], ids: Iterable[str]) -> list[int]:
    """Places among the tested of those whose maps are drawn: by default a control and a case."""
    places = {id_key(cohort.subjects[row].id): place for place, row in enumerate(tested)}
    for id in (ids := list(ids)):
        if id_key(id) not in places:
            raise BenchError(f"No fold of this result tests a subject called {id!r}.")
    labels = [cohort.subjects[row].label for row in tested]
    return [places[id_key(id)] for id in ids] or [*map(labels.index, sorted({*labels}))]


def conclusion(found: Explanation) -> str:
    stable, fits = int(found.rois.stable.sum()), len(found.result.jobs)
    if not stable:
        return "Nothing is stable: no ROI's importance is significantly above zero."
    text = f"{stable} of {len(found.cohort.rois)} ROIs are stable."
    return (
        f"{text} There is only one fit, so stability is judged over subjects alone."
        if fits == 1
        else text
    )


def write_report(found: Explanation, shown: list[int]) -> None:
    for stale in found.report.parent.glob("edges-brain.*") if found.report.exists() else ():
        stale.unlink()  # of an earlier report, since this one may have no stable edge
    parts = [*_introduction(found), *_rois(found)]
    if found.edges is not None:
        parts += _edges(found, found.edges)
    for source, maps in found.maps.items():
        parts += _attention(found, source, maps, shown)
    save_file(found.report, ("\n\n".join(parts) + "\n").encode())


def _introduction(found: Explanation) -> Iterator[str]:
    record, auc = found.result.experiment, found.result.metrics.auc_within_site
    yield f"# {markdown_text(record.title)}"
    yield (
        f"{markdown_text(record.place)}: "
        f"{len(found.rows)} held-out subjects and {len(found.result.jobs)} fits, with an AUC "
        f"within site of {figure(auc)}. This describes what the model uses. "
        "It does not show a cause."
    )
    yield f"**{conclusion(found)}**"
    if note := unchecked_note(record):
        yield markdown_text(note)


def _rois(found: Explanation) -> Iterator[str]:
    rois, regions = found.rois, found.regions
    yield "## ROIs"
    alike = f" Two fits' importances correlate by {rois.consistency or 0:.2f} on average."
    yield (
        f"{METHODS[found.method]} An ROI's importance is its mean contribution in cases less "
        "that in controls of the same site, in logits. It is stable if that is above zero at 5%, "
        f"after Holm's correction, and in at least {AGREEMENT:.0%} of the fits (folds × seeds)."
        + ("" if rois.consistency is None else alike)
    )
    yield _picture(
        found, "rois", "The most important ROIs", pictures.bars(rois, regions.names, TOP)
    )
    if regions.coordinates is None:
        yield "For brain plots, give `--regions TABLE` with x, y and z, or `--atlas-image FILE`."
    elif rois.value.any():
        drawn = pictures.markers(rois, regions.coordinates)
        yield _picture(
            found, "rois-brain", "Importance in the brain. Stable ROIs are larger", drawn
        )
    yield _top(["ROI"], [[name] for name in regions.names], rois)
    rows = [[found.cohort.rois[r], regions.names[r], *_figures(rois, r)] for r in rois.order]
    yield f"{_table(found, 'rois', ['roi', 'name', *COLUMNS], rows)} has every ROI."


def _edges(found: Explanation, edges: Importance) -> Iterator[str]:
    regions, ends = found.regions, np.column_stack(np.tril_indices(len(found.cohort.rois), -1))
    yield "## Edges"
    yield f"{edges.stable.sum()} of {len(ends):,} edges are stable, by the same rule."
    stable = edges.order[edges.stable[edges.order]][: 2 * TOP]
    if not len(stable):
        yield (
            "No edge is drawn. The table lists the largest values, but they could be due to chance."
        )
    elif regions.coordinates is not None:
        drawn = pictures.connectome(ends[stable], edges.value[stable], regions.coordinates)
        yield _picture(found, "edges-brain", f"The {len(stable)} strongest stable edges", drawn)
    names = np.array(regions.names)[ends]
    yield _top(["ROI", "ROI"], names, edges)
    ids, strongest = np.array(found.cohort.rois)[ends], edges.order[:MOST_EDGES]
    rows = [[*ids[e].tolist(), *names[e].tolist(), *_figures(edges, e)] for e in strongest]
    link = _table(found, "edges", ["roi_a", "roi_b", "name_a", "name_b", *COLUMNS], rows)
    yield f"{link} has the strongest {len(rows):,}."


def _attention(
    found: Explanation, source: "MapSource", maps: Values, shown: list[int]
) -> Iterator[str]:
    subjects, names = [found.cohort.subjects[row] for row in found.rows], found.regions.names
    labels, file = (
        np.array([subject.label for subject in subjects]),
        f"{source.kind}-{source.layer}",
    )
    groups = {"Controls": maps[labels == 0].mean(0), "Cases": maps[labels == 1].mean(0)}
    if source.kind == "kept":
        yield f"## How often each ROI is kept, in {markdown_text(source.layer)}"
        yield "The share of queries and heads whose mask keeps the ROI as a key."
        yield _picture(found, file, "The share kept", pictures.shares(groups, names))
        columns = (
            found.cohort.rois,
            names,
            *(v.tolist() for v in (maps.mean(0), *groups.values())),
        )
        rows = sorted(zip(*columns, strict=True), key=lambda row: -row[2])
        cells = [[row[1], *(f"{share:.3f}" for share in row[2:])] for row in rows[: TOP // 2]]
        yield Table(["ROI", "All", *groups], cells).markdown()
        link = _table(found, file, ["roi", "name", "all", "controls", "cases"], rows)
        yield f"{link} has every ROI."
        return

    title = "Co-attention" if source.kind == "co-attention" else "Additive gates"
    yield f"## {title}, in {markdown_text(source.layer)}"
    yield (
        "A row is a query and a column a key. Maps are averaged over heads, runs and seeds. "
        "Frames of different subjects are not aligned, so a group's mean over frames says little."
        if source.kind == "co-attention"
        else "A row is a query and a column a key. Gates are averaged over runs and seeds."
    )
    chosen = {f"{subjects[p].id} ({'case' if labels[p] else 'control'})": maps[p] for p in shown}
    sides = ["ROI" if size == len(names) else "Frame" for size in maps.shape[1:]]
    yield _picture(
        found,
        file,
        f"{title} by group and subject",
        pictures.heat(
            groups, chosen, sides, names, "Weight" if source.kind == "co-attention" else "Gate"
        ),
    )
    queries = found.cohort.rois if sides[0] == "ROI" else range(maps.shape[1])
    keys = found.cohort.rois if sides[1] == "ROI" else range(maps.shape[2])
    means = [
        [group.lower(), query, *row]
        for group, mean in groups.items()
        for query, row in zip(queries, mean.astype(float).round(6).tolist(), strict=True)
    ]
    np.savez(archive := io.BytesIO(), subjects=[subject.id for subject in subjects], maps=maps)
    save_file(found.report.with_name(f"{file}.npz"), archive.getvalue())
    link = _table(found, file, ["group", "query", *keys], means)
    yield f"{link} has the groups' means, and [{file}.npz]({file}.npz) every subject's map."


def _figures(found: Importance, index: int) -> list[float]:
    columns = (found.value, found.deviation, found.agreement, found.p)
    return [*(float(column[index]) for column in columns), int(found.stable[index])]


def _top(headings: list[str], names: Sequence[Sequence[str]] | Values, found: Importance) -> str:
    rows = []
    for index in found.order[:TOP]:
        value, deviation, agreement, p, stable = _figures(found, index)
        cells = [f"{value:.3g}", f"{deviation:.2g}", f"{agreement:.0%}", f"{p:.2g}"]
        rows.append([*names[index], *cells, "yes" if stable else ""])
    figures = ["Importance", "SD over fits", "Fits above 0", "p (Holm)", "Stable"]
    return Table([*headings, *figures], rows, len(headings)).markdown()


def _table(
    found: Explanation, name: str, head: list[object], rows: Iterable[Iterable[object]]
) -> str:
    save_file(found.report.with_name(f"{name}.csv"), csv_text([head, *rows]).encode())
    return f"[{name}.csv]({name}.csv)"


def _picture(found: Explanation, name: str, caption: str, drawn: Any) -> str:
    save_figure(drawn, found.report.parent, name)
    return (
        f"![{caption}]({name}.png)\n\n{caption}. For print: [PDF]({name}.pdf), [SVG]({name}.svg)."
    )
