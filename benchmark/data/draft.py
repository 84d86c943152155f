"""`bench data init`: a cohort file, drafted from what a folder holds."""

import contextlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from ...registry import BenchError
from ...registry.io import Sheet, id_key, is_missing, read_series, read_sheet
from ...registry.io.cells import column_key
from ...registry.io.series import SUFFIXES
from ...registry.io.writing import save_file
from ...registry.paths import user_path
from ..output.tables import toml_line
from . import bids, patterns

FILE_NAME = "cohort.toml"
SHEET_NAMES = r"particip|pheno|subjects|demog|label|clinic|sheet|cohort"
ID_NAMES = re.compile("id|subj|particip", re.I)
COLUMNS = {  # what each role's column is usually called, most telling first
    "label": [
        "diagnosis",
        "dx",
        "dxgroup",
        "label",
        "group",
        "condition",
        "class",
        "status",
        "adhd",
    ],
    "site": ["site", "siteid", "scanner", "center", "centre"],
    "motion": ["meanfd", "funcmeanfd", "meanframewisedisplacement", "fd", "motion"],
    "group": ["family", "familyid"],
}
PHENOTYPES = r"age(atscan|years)?|sex|gender|(edinburgh)?hand(edness)?|(wisc)?(full|fs|f)?iq"
CASES = r"adhd.*|cases?|patients?"
CONTROLS = r"(healthy ?)?controls?|ctrl|hc|tdc?|healthy|typical"


def draft_cohort_file(directory: str | Path) -> Path:
    """Write DIR/cohort.toml. An existing one is never replaced."""
    directory = user_path(directory)
    if (directory / FILE_NAME).exists():
        raise BenchError(f"{directory / FILE_NAME} exists. Edit it, or remove it to draft again.")
    folder = bids.Folder(directory)
    names = [Path(file.path).relative_to(directory).as_posix() for file in folder.files]
    sheets = list(_sheets(directory, names))
    if not sheets:
        raise BenchError(f"{directory} has no sheet of participants (.csv, .tsv or .xlsx).")
    if folder.series:
        keys = {id_key(file.entities["sub"]) for file in folder.series}
        return write_draft(directory, [toml_line("series", ".")], sheets, keys, _choices(folder))
    series, keys = _pattern(directory, names, sheets)
    return write_draft(directory, series, sheets, keys)


def write_draft(
    directory: Path,
    series: list[str],
    sheets: list[Sheet],
    keys: set[str],
    last: list[str] | None = None,
) -> Path:
    """`keys` are the ids that have a series, which show the right sheet and its id column."""
    matched = {pair: len(_keys(*pair) & keys) for pair in _id_columns(sheets)}
    # A column of row numbers can match more files than the true ids do, so a telling name wins.
    fair = [pair for pair, count in matched.items() if 2 * count >= max(matched.values())]
    sheet, column = max(fair, key=lambda pair: (bool(ID_NAMES.search(pair[1])), matched[pair]))
    alike = [s for s in sheets if s.header == sheet.header and len(s.rows) > 1 and s is not sheet]
    files = [sheet, *(s for s in alike if _keys(s, column) & keys - _keys(sheet, column))]
    paths = [Path(os.path.relpath(each.path, directory)).as_posix() for each in files]
    lines = [
        toml_line("name", directory.resolve().name),
        *series,
        "# tr = 2.0  # seconds, where the files do not say",
        "",
        "[participants]",
        toml_line("file", paths if len(paths) > 1 else paths[0]),
        toml_line("id", column),
        *_roles(files),
        *(last or []),
    ]
    save_file(directory / FILE_NAME, "\n".join([*lines, ""]).encode())
    return directory / FILE_NAME


def _sheets(directory: Path, names: list[str]) -> Iterator[Sheet]:
    """Tables with words for a header. Series are many, so only the likeliest few are opened."""
    tables = [name for name in names if name.lower().endswith((".csv", ".tsv", ".xlsx"))]
    kinds = Counter(re.sub(r"\d+", "", name) for name in tables)
    tables.sort(key=lambda n: (kinds[re.sub(r"\d+", "", n)], not re.search(SHEET_NAMES, n, re.I)))
    for name in tables[:20]:
        try:
            sheet = read_sheet(directory / name)
        except BenchError:
            if re.search(SHEET_NAMES, os.path.basename(name), re.I):
                raise
            continue
        if len(sheet.rows) > 1 and any(re.search("[a-df-z]", c, re.I) for c in sheet.header):
            yield sheet


def _id_columns(sheets: list[Sheet]) -> list[tuple[Sheet, str]]:
    return [
        (sheet, name)
        for sheet in sheets
        for name in sheet.header
        if column_key(name) and [*map(column_key, sheet.header)].count(column_key(name)) == 1
    ]


def _keys(sheet: Sheet, column: str) -> set[str]:
    return {id_key(row[column]) for row in sheet.rows} - {""}


def _pattern(directory: Path, names: list[str], sheets: list[Sheet]) -> tuple[list[str], set[str]]:
    """Of all the ways to see an id in the files' names, the one that matches most of a sheet."""
    seen: dict[str, set[str]] = defaultdict(set)
    for name in names:
        if name.lower().endswith(SUFFIXES):
            for span, pattern in _readings(name):
                seen[pattern].add(id_key(span))
    by_header: dict[tuple[str, ...], set[str]] = defaultdict(set)  # sheets alike are read as one
    for sheet, column in _id_columns(sheets):
        by_header[(column, *sheet.header)] |= _keys(sheet, column)
    columns = by_header.values()
    scored = {
        p: max((len(ids & keys) for keys in columns), default=0)
        for p, ids in seen.items()
        if len(ids) > 1
    }
    best = max(scored.values(), default=0)
    # The widest `{subject}` and the fewest folders left open, with every run.
    ranked = sorted(
        (p for p in scored if scored[p] == best > 1), key=lambda p: (p.count("*/"), len(p), p)
    )
    readable: dict[str, set[tuple[int, ...]]] = {}
    tried = []
    for pattern in ranked[:30]:
        with contextlib.suppress(BenchError):
            if (files := [path for _, path in patterns.match(pattern, directory)]) not in tried:
                tried.append(files)
                sample = files[:: len(files) // 9 + 1]
                readable[pattern] = {read_series(path).values.shape for path in sample}
    if not readable:
        raise BenchError(
            f"{directory} has no readable series ({', '.join(SUFFIXES)}) whose names hold the ids "
            f"in {sheets[0].path}. For NIfTI images, use `bench data extract`."
        )
    pattern, *others = readable
    shapes = ", ".join(f"{rows} × {columns}" for rows, columns in sorted(readable[pattern]))
    heights, widths = map(set, zip(*readable[pattern], strict=True))
    # Runs differ in length and not in ROIs, so only this much can be told from shapes.
    layout = "roi_by_time" if len(heights) == 1 < len(widths) else "time_by_roi"
    return [
        toml_line("series", pattern),
        *(f"# {toml_line('series', other)}" for other in others),
        f"# The files are {shapes} (rows × columns).",
        toml_line("layout", layout, "time_by_roi if a row is a frame, roi_by_time if it is an ROI"),
    ], seen[pattern]


def _readings(name: str) -> Iterator[tuple[str, str]]:
    """Each stretch of a path that could be an id, and the patterns that it would make."""
    stem, suffix = os.path.splitext(name)
    for component in stem.split("/"):
        words = list(re.finditer(r"[^\W\d_]+|\d+", component))[:12]
        spans = {
            component[a.start() : b.end()] for i, a in enumerate(words) for b in words[i : i + 4]
        }
        for span in filter(re.compile(r"\d").search, spans | {component}):
            pattern = re.sub(rf"(?<!\d){re.escape(span)}(?!\d)", "\0", stem)
            # A run's number may equal the id by chance, so it is a wildcard either way.
            pattern = re.sub(r"(?i)((?:run|ses|session|visit)[-_]?)(\d+|\0)", r"\1*", pattern)
            if "\0" in pattern:
                parts = (pattern.replace("\0", "{subject}") + suffix).split("/")
                yield span, "/".join(parts)
                for open_from in range(len(parts) - 1):  # folders by site or by group
                    opened = [
                        "*" if open_from <= i < len(parts) - 1 and "{" not in p else p
                        for i, p in enumerate(parts)
                    ]
                    yield span, "/".join(opened)


def _choices(folder: bids.Folder) -> list[str]:
    lines = [
        toml_line(key, "rest" if "rest" in values else values[-1], f"one of: {', '.join(values)}")
        for key, values in bids.variants(folder.series).items()
    ]
    return ["", "[bids]", *lines] if lines else []


def _roles(sheets: list[Sheet]) -> Iterator[str]:
    sheet, rows = sheets[0], [row for each in sheets for row in each.rows]
    header = {column_key(name): name for name in sheet.header}
    found = {
        role: next((header[k] for k in keys if k in header), "") for role, keys in COLUMNS.items()
    }
    if label := found.pop("label"):
        counts = Counter(row[label].casefold() for row in rows if not is_missing(row[label]))
        has = ", ".join(f"{value} ({count})" for value, count in counts.most_common(12))
        yield toml_line("label", label, f"its values: {has}")
    else:
        counts = Counter()
        yield toml_line("label", "FILL IN", f"one of: {', '.join(sheet.header[:30])}")
    for side, words in (("positive", CASES), ("negative", CONTROLS)):
        values = sorted(value for value in counts if re.fullmatch(words, value))
        yield toml_line(side, values, "" if values else "FILL IN")
    yield from (toml_line(role, name) for role, name in found.items() if name)
    phenotypes = [name for key, name in header.items() if re.fullmatch(PHENOTYPES, key)]
    yield toml_line("phenotypes", phenotypes, "never a column that restates the diagnosis")
