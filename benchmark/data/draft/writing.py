"""Putting a draft together, with the evidence for it."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ....registry import BenchError
from ....registry.io import Sheet, id_key
from ....registry.io.ids import offset_problem
from ....registry.io.series import SUFFIXES
from ....registry.io.writing import save_file
from ....registry.paths import user_path
from ...output.tables import toml_comment, toml_line
from .. import bids
from ..cohort_file import FILL_IN
from .files import FileSet, as_runs, find_file_sets
from .roles import Roles, choices
from .tables import IdColumn, find_sheets, fitting, id_columns

FILE_NAME = "cohort.toml"
EXAMPLES = 3

Files = Sequence[tuple[str, str]]  # (id, path)


def draft_cohort_file(directory: str | Path) -> Path:
    """Write DIR/cohort.toml. An existing one is never replaced."""
    directory = user_path(directory)
    if (directory / FILE_NAME).exists():
        raise BenchError(f"{directory / FILE_NAME} exists. Edit it, or remove it to draft again.")
    folder = bids.Folder(directory)
    names = [Path(file.path).relative_to(directory).as_posix() for file in folder.files]
    sheets = list(find_sheets(directory, names))
    if not sheets:
        raise BenchError(f"{directory} has no sheet of participants (.csv, .tsv or .xlsx).")
    if series := folder.series:
        files = [(file.subject, file.path) for file in series]
        return write_draft(
            directory, [toml_line("series", ".")], sheets, files, [*_variants(series)]
        )

    sets, reasons = find_file_sets(directory, names, id_columns(sheets))
    if not sets:
        raise BenchError(
            f"{directory} has no readable series ({', '.join(SUFFIXES)}) whose names hold the ids "
            f"in {sheets[0].path}." + "".join(f"\n  {reason}" for reason in reasons[:5])
        )
    likely = [one for one in sets if not one.may_be_confounds]
    taken = {os.path.abspath(path) for one in sets for _, path in one.files}
    sheets = [sheet for sheet in sheets if os.path.abspath(sheet.path) not in taken] or sheets
    return write_draft(directory, [*_series_lines(sets, likely)], sheets, (likely or sets)[0].files)


def write_draft(
    directory: Path, series: list[str], sheets: list[Sheet], files: Files, last: Sequence[str] = ()
) -> Path:
    ids = sorted({id for id, _ in files})
    readings = fitting(id_columns(sheets), ids)
    if not readings:
        raise BenchError(f"{sheets[0].path} has no column of ids, such as {ids[0]}.")
    first = readings[0]
    visits = [*filter(None, map(first.rows_of, ids))] or [[row] for row in first.table.rows]
    roles = Roles(first.table.header, first.name, [*{id(rows): rows for rows in visits}.values()])
    lines = [
        toml_line("name", directory.resolve().name),
        *series,
        "# tr = 2.0  # seconds, where the files do not say",
        "",
        "[participants]",
        *_id_lines(directory, readings, ids),
        *(
            line
            for one in readings[:EXAMPLES]
            for line in _evidence(directory, one, files, roles.label)
        ),
        *roles.lines(),
        *last,
    ]
    save_file(directory / FILE_NAME, "\n".join([*lines, ""]).encode())
    return directory / FILE_NAME


def _series_lines(sets: list[FileSet], likely: list[FileSet]) -> Iterator[str]:
    def described(one: FileSet) -> str:
        warning = ", perhaps head motion or other confounds" if one.may_be_confounds else ""
        return f"{len(one.files)} files of {one.shapes}{warning}"

    settled = likely[0] if len(likely) == 1 else None
    if settled:
        yield toml_line("series", settled.pattern, described(settled))
    else:
        yield toml_line("series", FILL_IN, "one of the lines below")
    for one in sets:
        if one is not settled:
            yield toml_comment(toml_line("series", one.pattern, described(one)))
    if likely[1:] and (pattern := as_runs(likely)):
        yield toml_comment(
            toml_line("series", pattern, "if those are different scans of each person")
        )
    layouts = {one.layout for one in likely or sets}
    layout = layouts.pop() if len(layouts) == 1 else None
    advice = "time_by_roi if a row is a frame, roi_by_time if it is an ROI"
    yield toml_line("layout", layout or FILL_IN, advice)


def _id_lines(directory: Path, readings: list[IdColumn], ids: list[str]) -> Iterator[str]:
    options = [*dict.fromkeys((*one.table.paths(directory),) for one in readings)]
    if options[1:]:
        yield toml_line("file", FILL_IN, choices(" with ".join(paths) for paths in options))
    else:
        yield toml_line("file", [*options[0]] if options[0][1:] else options[0][0])
    names, first = [*dict.fromkeys(one.name for one in readings)], readings[0]
    if not first.matched(ids):
        yield toml_line("id", FILL_IN, f"no column has the files' ids, such as {ids[0]}")
    elif names[1:]:
        yield toml_line("id", FILL_IN, f"{choices(names)}. They join the files to different rows")
    elif problem := offset_problem(
        {*map(id_key, ids)}, {id_key(r[first.name]) for r in first.table.rows}
    ):
        yield toml_line("id", FILL_IN, problem)
    else:
        yield toml_line("id", first.name)


def _evidence(directory: Path, column: IdColumn, files: Files, label: str | None) -> Iterator[str]:
    joined = [(path, rows[0]) for id, path in files if (rows := column.rows_of(id))]
    yield toml_comment(f"By {column.name}, {len(joined)} of {len(files)} files have a row:")
    for path, row in joined[:: len(joined) // EXAMPLES + 1]:
        cells = [f"{n} {row[n]}" for n in (column.name, label) if n and row.sheet.has(n) and row[n]]
        sheet = f" of {os.path.basename(row.sheet.path)}"
        yield toml_comment(
            f"  {os.path.relpath(path, directory)} is row {row.line}{sheet}: {', '.join(cells)}"
        )


def _variants(series: list[bids.File]) -> Iterator[str]:
    if resting := [file for file in series if file.entities.get("task") == "rest"]:
        series = resting  # which is the default
    if variants := bids.variants(series):
        yield from ("", "[bids]")
        yield from (
            toml_line(key, FILL_IN, choices(map(repr, found))) for key, found in variants.items()
        )
