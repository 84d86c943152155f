"""How a page's rows stand to one another: their tables, their names and their marks."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from ..runs.formats import digest
from ..runs.record import CohortRecord, GridRecord, Record
from ..stats.significance import NO_VERDICT, Difference, holm
from .summary import DIGITS, Group, Headcount, Row, Summary

FIRST = "first"
# The built-ins that are past version 1. Asking each plugin would import torch.
REVISED = {"cnn4d_like": 2, "em_mi_like": 2, "sc_cnn": 2, "tuned": 2}
Compare = Callable[[Row, Row], Difference | None]  # None where a row's scores are not at hand


def arrange(
    rows: Iterable[Row],
    tested: Headcount,
    unfinished: list[str],
    compare: Compare,
    earlier: CohortRecord | None,
) -> Summary:
    """`earlier` is the cohort that the page has been on so far."""
    rows = sorted(
        rows, key=lambda r: (r.value is None, -round(r.value or 0, 6), r.record.label, r.file)
    )
    data, seeds = _usual_cohort(rows, earlier), _usual_seeds(rows)
    grids = [row.record for row in rows if row.record.grid]
    usual = _usual_readers(rows, data)
    tables = defaultdict(list)
    for row in rows:
        others = [name for name in usual if name in row.record.differing_inputs(usual[name])]
        row = replace(row, group=_group(row, seeds, grids), other_inputs=others)
        row = replace(row, superseded=_is_superseded(row.record))
        tables[row.group, row.phenotypes].append(row)
    marked = {row.file: row for table in tables.values() for row in _marked(table, compare)}
    labels = distinct_names(
        rows,
        lambda row: (row.record.label, row.phenotypes),
        [_code_of, _phenotypes_of, _loaded_as, lambda row: f"key {row.record.key[:6]}"],
    )
    labels = [
        detail or (_code_of(row) if marked[row.file].superseded else "")
        for row, detail in zip(rows, labels, strict=True)
    ]
    ordered = [
        replace(
            marked[row.file], label=f"{row.record.label} ({detail})" if detail else row.record.label
        )
        for row, detail in zip(rows, labels, strict=True)
    ]
    record = rows[0].record
    return Summary(
        data, record.split, record.folds, tested, seeds, ordered, sorted(unfinished)
    ).rounded()


def marks(row: Row) -> tuple[str, str]:
    """Whether it is above chance, and how it stands to its table's first, before correction."""
    chance = row.chance.chance_verdict if row.chance else NO_VERDICT
    if row.first is None:
        return chance, ""
    if row.first == row.file:
        return chance, FIRST
    return chance, row.difference.verdict if row.difference else NO_VERDICT


def distinct_names[T](
    items: Sequence[T], name: Callable[[T], object], details: Sequence[Callable[[T], str]]
) -> list[str]:
    """For each item, the details that tell it from others of its name. Most need none."""
    namesakes = defaultdict(list)
    for index, item in enumerate(items):
        namesakes[name(item)].append(index)
    told: list[list[str]] = [[] for _ in items]
    for indices in namesakes.values():
        for detail in details:
            clash = len({tuple(told[index]) for index in indices}) < len(indices)
            if clash and len({detail(items[index]) for index in indices}) > 1:
                for index in indices:
                    told[index].append(detail(items[index]))
    return ["; ".join(filter(None, own)) for own in told]


def _marked(table: list[Row], compare: Compare) -> list[Row]:
    """Holm's correction is over the table's rows, for each of the two questions apart."""
    defined = [row for row in table if row.value is not None]
    first = defined[0] if len(defined) > 1 and table[0].group == "ranked" else None
    rows = []
    for row in table:
        found = None
        if first and row is not first and row.value is not None:
            found = compare(row, first) or (row.difference if row.first == first.file else None)
        rows.append(replace(row, first=first.file if first else None, difference=found))
    chances = _corrected({row.file: row.chance for row in rows})
    differences = _corrected({row.file: row.difference for row in rows})
    return [
        replace(
            row,
            verdict=", ".join(filter(None, marks(row))),
            chance_p_corrected=chances.get(row.file),
            difference_p_corrected=differences.get(row.file),
        )
        for row in rows
    ]


def _corrected(tests: Mapping[str, Difference | None]) -> dict[str, float]:
    """From p-values as they are stored, so that it is the same for a row that is read back."""
    ps = {file: round(t.p, DIGITS) for file, t in tests.items() if t and t.p is not None}
    return dict(zip(ps, holm([*ps.values()]), strict=True))


def _group(row: Row, seeds: list[int], grids: list[Record]) -> Group:
    if any(_is_member(row.record, choice, choice.grid) for choice in grids if choice.grid):
        return "grid member"
    return (
        "lacks seeds"
        if row.random and (len(row.seeds) < 2 or {*seeds} - {*row.seeds})
        else "ranked"
    )


def _is_superseded(record: Record) -> bool:
    """Its name then stands for another model today."""
    versions = {word: plugin.version for word, plugin in record.plugins.items()}
    return any(versions.get(word, now) != now for word, now in REVISED.items())


def _is_member(record: Record, choice: Record, grid: GridRecord) -> bool:
    if grid.members or record.grid:
        return bool(record.keys & {*grid.members})
    # Format 1 does not list them, so they are known by their settings.
    settings = {**record.parts, "recipe": record.recipe or {}}
    on_axes = all(
        settings.get(word, {key: "off"}).get(key) in values
        for axis, values in grid.axes.items()
        for word, _, key in [axis.partition(".")]
    )
    return on_axes and record.inputs == choice.inputs and record.protocol == choice.protocol


def _usual_seeds(rows: list[Row]) -> list[int]:
    """The set that most random models were run with, among sets of several."""
    sets = Counter(tuple(row.seeds) for row in rows if row.random and len(row.seeds) > 1)
    return list(min(sets, key=lambda seeds: (-sets[seeds], -len(seeds), seeds), default=()))


def _usual_cohort(rows: list[Row], earlier: CohortRecord | None) -> CohortRecord:
    cohorts = [row.record.data for row in rows]
    if earlier in cohorts:
        return earlier
    readers = [row.record.data for row in rows if "series" in row.record.inputs] or cohorts
    votes = Counter(cohort.fingerprint for cohort in readers)
    return max(readers, key=lambda cohort: (votes[cohort.fingerprint], cohort.fingerprint))


def _usual_readers(rows: list[Row], data: CohortRecord) -> dict[str, Record]:
    """For each input, a row that read it from the page's own cohort, or else any that read it."""
    records = sorted(
        (r.record for r in rows), key=lambda r: (r.data.fingerprint == data.fingerprint, r.key)
    )
    return {name: record for record in records for name in record.inputs}


def _code_of(row: Row) -> str:
    plugins = row.record.plugins
    code = [f"{w} version {p.version}" for w, p in plugins.items() if p.version not in (None, 1)]
    code += [f"{w} version {digest(p.keyed)[:6]}" for w, p in plugins.items() if p.version is None]
    return ", ".join(code) or f"version {1 if plugins else 'unknown'}"


def _phenotypes_of(row: Row) -> str:
    return f"phenotypes {', '.join(row.record.data.phenotype_names)}" if row.phenotypes else ""


def _loaded_as(row: Row) -> str:
    return f"fingerprint {row.record.data.fingerprint[:6]}"
