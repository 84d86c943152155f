"""`bench leaderboard --check`: are the pages what their summaries and scores give?"""

import dataclasses
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...registry import BenchError, Cohort, load_plugin_files
from ...registry.paths import user_path
from ..data.request import CohortRequest
from ..output.tables import markdown_text
from ..output.words import figure
from ..stats.metrics import METRICS
from .entries import SCORES, checksum
from .figures import learning_curves, page_figures
from .index import INDEX, index
from .markdown import page_files
from .pages import Page, read_pages
from .publish import use_cohort
from .summary import Row, Summary


def check_leaderboard(
    out: str | Path = "leaderboards",
    data: str | Path | Cohort | None = None,
    data_dir: str | Path | None = None,
    atlas: str | None = None,
    plugins: Iterable[str | Path] = (),
) -> list[str]:
    """How the pages differ from their summaries, if they do. Nothing is written.

    With `data`, that cohort's summaries are also computed again from the published scores.
    """
    load_plugin_files(plugins)
    out = user_path(out)
    pages = read_pages(out)
    summaries = {page.folder.name: page.summary for page in pages if page.summary}
    if not summaries:
        raise BenchError(f"{out} holds no leaderboard to check.")
    problems: list[str] = []
    if not all(page.format1 for page in pages):
        problems += _other_text(out / INDEX, index(summaries, out))
        for one in learning_curves(summaries):
            if not one.is_drawn(file := out / f"{one.name}.png"):
                problems.append(f"{file} was not drawn from its summaries.")
    for page in pages:
        check = _format1_page if page.format1 else _page
        summary = summaries[page.folder.name]
        problems += [*check(page, summary), *_scores(page, summary)]
    if data is not None:
        for page in use_cohort(pages, CohortRequest.of(data, data_dir, atlas), out):
            problems += _recomputed(page, summaries[page.folder.name])
    return problems


def _page(page: Page, summary: Summary) -> Iterator[str]:
    figures = page_figures(summary)
    for path, text in page_files(page.folder.name, summary, figures).items():
        yield from _other_text(page.folder.parent / path, text)
    for one in figures:
        if not one.is_drawn(file := page.folder / f"{one.name}.png"):
            yield f"{file} was not drawn from its summary."


def _format1_page(page: Page, summary: Summary) -> Iterator[str]:
    """Its wording is not today's, so only each row's name and main figure are checked."""
    path = page.folder.with_name(f"{page.folder.name}.md")
    lines = path.read_text("utf-8", "replace").splitlines() if path.is_file() else []
    cells = [line.split(" | ") for line in lines]
    shown = {(row[0].removesuffix(" †"), row[2]) for row in cells if len(row) > 2}
    if any((f"| {markdown_text(r.label)}", figure(r.value)) not in shown for r in summary.rows):
        yield f"{path} does not match its summary."


def _other_text(path: Path, text: str) -> Iterator[str]:
    if not path.is_file() or path.read_text("utf-8", "replace") != text:
        yield f"{path} does not match its summary."


def _scores(page: Page, summary: Summary) -> Iterator[str]:
    listed = {(row.file, row.checksum) for row in summary.rows if row.checksum}
    folder = page.folder / SCORES
    present = {(name, checksum((folder / name).read_bytes())) for name in page.published}
    for file in sorted({file for file, _ in listed ^ present}):
        yield f"{folder / file} is missing, new or changed since the summary was written."


def _recomputed(page: Page, stored: Summary) -> Iterator[str]:
    again, shared = page.summarize()
    if again is None or not shared:
        raise BenchError(f"{page.folder} has no published scores, so it cannot be verified.")
    if not page.format1 and again.tested != stored.tested:
        yield f"In {page.folder}, the numbers of subjects do not match the cohort."
    for row in stored.rows:
        found = [other for other in again.rows if other.record.keys & row.record.keys]
        if not found or not _alike(_figures(row, page), _figures(found[0], page)):
            yield f"In {page.folder}, the scores of {row.label} do not match its summary."


def _figures(row: Row, page: Page) -> object:
    if page.format1:  # whose intervals and tests were made another way
        return [row.metric(name) for name in METRICS if name != "auc_matched"]
    return json.loads(json.dumps(dataclasses.asdict(row) | {"record": None, "checksum": None}))


def _alike(first: object, second: object) -> bool:
    """Equal, but for a last digit that rounding may turn."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_alike(v, second[k]) for k, v in first.items())
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_alike, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return abs(first - second) < 2e-6
    return first == second
