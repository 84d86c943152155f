"""`bench leaderboard`: results become published scores and summaries, which become pages."""

import contextlib
import dataclasses
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Unpack

from ...registry import BenchError, Cohort, load_plugin_files
from ...registry.io.writing import save_file
from ...registry.paths import user_path
from ..data.loading import load
from ..data.request import CohortOptions, CohortRequest
from ..output.progress import messages
from ..output.words import slug
from ..runs.experiment import SplitCohort
from ..runs.record import Record
from ..runs.result import Result
from .entries import SCORES, Entry, from_result, result_folders
from .figures import Figure, learning_curves, page_figures
from .index import INDEX, INDEX_SIGNATURE, index
from .markdown import page_files
from .pages import SIGNATURE, SUMMARY, Page, read_pages
from .summary import Summary

# What every file of a kind that we write holds. A file without it is somebody else's.
SIGNATURES = {
    INDEX: re.escape(INDEX_SIGNATURE.encode()),
    ".md": re.escape(SIGNATURE),
    ".csv": rb"^table,model,seeds,auc_within_site,",
    ".tex": rb"^% .*AUC within site & 95",
    ".toml": rb'^name = "FOLDER"\s+data = .*\ssplit = "',
    ".png": rb"boldbench [0-9a-f]{12}",
    ".json": rb'"format".*"fingerprint"',
}


def leaderboard(
    results: str | Path | None = None,
    out: str | Path = "leaderboards",
    *,
    share_scores: bool = False,
    data: str | Path | Cohort | None = None,
    plugins: Iterable[str | Path] = (),
    quiet: bool = False,
    **options: Unpack[CohortOptions],
) -> list[Path]:
    """Add the stored results to the pages in `out`. Returns the pages, the index first.

    `results` is by default the folder `results`, if there is one. With `data`, that cohort's pages
    are also computed again from their published scores.
    """
    load_plugin_files(plugins)
    if results is not None and not user_path(results).is_dir():
        raise BenchError(f"The results folder {results} does not exist.")
    results, out = user_path(results or "results"), user_path(out)
    pages = read_pages(out)
    _add_results(pages, results, out)
    if data is not None:
        for page, divided in use_cohort(pages, CohortRequest.of(data, **options), out).items():
            page.rekey(divided)

    files: dict[Path, bytes] = {}
    summaries: dict[str, Summary] = {}
    outdated: list[Path] = []
    for page in pages:
        if page.is_outdated and page.summary:
            summaries[page.folder.name] = page.summary
            page.notes.append(
                f"{page.folder.name} is as an earlier boldbench wrote it. To update its tests "
                "and verdicts, run `bench leaderboard` with a result on its cohort and "
                "split, or --data."
            )
            continue
        summary, shared = page.summarize(share_scores)
        own = {} if summary is None else _files(page, summary, shared)
        files |= own
        outdated += [path for path in _written_before(page) if path not in own]
        if summary is not None:
            summaries[page.folder.name] = summary
            page.notes += _advice(page, summary, share_scores)
    files[out / INDEX] = index(summaries, out).encode()
    files |= dict(_pictures(learning_curves(summaries), out))
    outdated += [path for path in out.glob("learning-*.png") if path not in files]

    for path in files:
        if not _may_replace(path):
            raise BenchError(
                f"{path} was not written by `bench leaderboard`, and would be lost. Move it, "
                "or give another --out."
            )
    for path, content in files.items():
        save_file(path, content)
    for path in filter(_may_replace, outdated):
        path.unlink(missing_ok=True)
    for page in pages:
        for note in page.notes:
            messages(quiet).print(note)
    return [out / INDEX, *(out / f"{name}.md" for name in sorted(summaries))]


def use_cohort(pages: list[Page], request: CohortRequest, out: Path) -> dict[Page, SplitCohort]:
    """Give each page on this cohort its test. Returns those pages."""
    whole = dataclasses.replace(request, where=(), target=None, permute_labels=None)
    cohort, found = load(whole), {}
    for page in pages:
        for record in page.records[:1]:
            known = record.data
            own = dataclasses.replace(
                whole,
                made=cohort,
                test=None,
                where=(*known.where,),
                target=known.target,
                permute_labels=known.permute_labels,
            )
            with contextlib.suppress(BenchError):  # a split or a subset that this cohort lacks
                data = SplitCohort.of(own, record.split)
                if any(map(data.is_test_of, page.records)):
                    page.held_out = data.held_out
                    found[page] = data
    if not found:
        raise BenchError(f"No page in {out} tests the subjects of {cohort.title}.")
    return found


def _add_results(pages: list[Page], results: Path, out: Path) -> None:
    # The largest cohort comes first, so that it gets the plain name. Then comes the newer format,
    # whose records lead a page to those of both.
    stored = sorted(
        map(Result.load, result_folders(results)),
        key=lambda result: (-result.experiment.data.subjects, not result.experiment.test),
    )
    unfinished = []
    for result in stored:
        if whole := from_result(result):
            _page_for(result.experiment, pages, out).add(*whole, result.folder)
        else:
            unfinished.append(result.experiment)
    for page in pages:
        page.unfinished = [*filter(page.takes, unfinished)]
    if not pages:
        partly = " that has all its folds" if stored else ""
        raise BenchError(f"{results} holds no result{partly}. Try `bench sweep controls` first.")


def _page_for(record: Record, pages: list[Page], out: Path) -> Page:
    if known := [page for page in pages if page.takes(record)]:
        return known[0]
    taken = {page.folder.name.lower() for page in pages}
    folder = out / next(name for name in _names(record) if name.lower() not in taken)
    if (folder / SUMMARY).exists():
        raise BenchError(
            f"{folder / SUMMARY} was not written by `bench leaderboard`, and would be lost. "
            "Give another --out."
        )
    pages.append(Page.read(folder))
    return pages[-1]


def _names(record: Record) -> Iterator[str]:
    """For a new page: the plain one, and then those that say which subjects it has."""
    yield (name := f"{record.data.folder_name}-{slug(record.split)}".lstrip("-"))
    options = (record.data.given or "").partition(":")[2]
    selection = slug(options) if 0 < len(options) <= 30 else f"{record.data.subjects}-subjects"
    yield f"{name}-{selection}"
    yield from (f"{name}-{selection}-{number}" for number in itertools.count(2))


def _files(page: Page, summary: Summary, shared: list[Entry]) -> dict[Path, bytes]:
    """The summary comes after the scores that it lists."""
    folder, figures = page.folder, page_figures(summary)
    files = {folder / SCORES / entry.file_name: entry.content for entry in shared}
    if page.held_out is None:  # the rows keep their checksums, so the files keep their bytes
        files = {path: path.read_bytes() for path in files}
    files[folder / SUMMARY] = summary.content
    for name, text in page_files(folder.name, summary, figures).items():
        files[folder.parent / name] = text.encode()
    return files | dict(_pictures(figures, folder))


def _pictures(figures: list[Figure], folder: Path) -> Iterator[tuple[Path, bytes]]:
    for figure in figures:
        path = folder / f"{figure.name}.png"
        yield path, path.read_bytes() if figure.is_drawn(path) else figure.png()


def _written_before(page: Page) -> Iterator[Path]:
    if page.summary is not None:
        yield from (page.folder / SCORES / name for name in page.published)
        yield from (
            page.folder / name for name in (SUMMARY, "table.csv", "table.tex", "suite.toml")
        )
        yield from (page.folder / f"{figure.name}.png" for figure in page_figures(page.summary))
        yield page.folder.with_name(f"{page.folder.name}.md")


def _may_replace(path: Path) -> bool:
    if not path.exists():
        return True
    content = path.read_bytes() if path.is_file() else b"a folder"
    signature = SIGNATURES.get(path.name, SIGNATURES[path.suffix])
    signature = signature.replace(b"FOLDER", re.escape(path.parent.name.encode()))
    return not content or bool(re.search(signature, content, re.DOTALL))


def _advice(page: Page, summary: Summary, share_scores: bool) -> Iterator[str]:
    name, rows = page.folder.name, summary.rows
    if page.local and any(row.checksum is None for row in rows):
        yield (
            f"{name} is published without per-subject scores, since its labels are not public and "
            "the scores could give them away. --share-scores adds them."
        )
    if not share_scores and any(r.checksum and not r.record.data.public_labels for r in rows):
        yield (
            f"{page.folder / SCORES} holds per-subject scores of a cohort whose labels are not "
            "public. To withdraw them, delete that folder and publish the results again."
        )
    if any(r.first not in (None, r.file) and r.value and not r.difference for r in rows):
        yield (
            f"Some rows of {name} are not compared with its first. That needs their results, or "
            "their published scores and --data."
        )
    if (
        unlisted := page.published.keys() - {row.file for row in rows}
        if page.held_out is None
        else ()
    ):
        yield f"{name} gets a row for {', '.join(sorted(unlisted))} only with a result, or --data."
