"""`bench leaderboard`: results become published scores and summaries, which become pages."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...registry import BenchError, Cohort, load_plugin_file
from ...registry.paths import user_path
from ..data.loading import load_cohort, split_cohort
from ..runs.experiment import cohort_slug, slug
from ..runs.labels import model_title
from ..runs.result import Result
from ..runs.store import FORMAT, decode, save_file
from .entries import SCORES, Design, Entry, from_result, result_folders
from .figures import Figure, page_figures
from .page import index, page_files
from .summary import Summary, summarize

SUMMARY, INDEX = "summary.json", "README.md"


@dataclass
class Local:
    """The stored results of one design."""

    design: Design | None = None
    entries: list[Entry] = field(default_factory=list)
    unfinished: dict[str, str] = field(default_factory=dict)  # titles, by key


def leaderboard(results: str | Path = "results", out: str | Path = "leaderboards") -> list[Path]:
    """Add the stored results to the pages in `out`. Returns the pages, the index first.

    A seed that is already published keeps its scores, so a rerun changes no page.
    """
    results, out = user_path(results), user_path(out)
    summaries, found = read_summaries(out), _local(results)
    if not summaries and not any(local.entries for local in found):
        partly = " that has all its folds" * bool(found)
        raise BenchError(f"{results} holds no result{partly}. Try `bench sweep controls` first.")
    _require_own_index(out)
    for local in found:
        if local.design is None:
            continue
        name = _name(local.entries[0], summaries)
        entries = {entry.key: entry for entry in published(out / name)}
        for entry in local.entries:
            entries[entry.key] = entries.get(entry.key, entry).joined(entry)
        unfinished = [title for key, title in local.unfinished.items() if key not in entries]
        summaries[name] = summarize(
            local.design, _fitting(entries.values(), local.design), unfinished
        )
        for entry in entries.values():
            save_file(out / name / SCORES / entry.file_name, entry.content)
        text = json.dumps({"format": FORMAT, **summaries[name]}, indent=1)
        save_file(out / name / SUMMARY, f"{text}\n".encode())

    summaries = read_summaries(out)
    for path, text in _texts(out, summaries).items():
        save_file(path, text.encode())
    for name, summary in summaries.items():
        for path, figure in _undrawn(out / name, summary):
            save_file(path, figure.png())
    return [out / INDEX, *(out / f"{name}.md" for name in summaries)]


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
    out = user_path(out)
    if not (summaries := read_summaries(out)):
        raise BenchError(f"{out} holds no leaderboard to check.")
    problems = [
        f"{path} is not what its summary gives."
        for path, text in _texts(out, summaries).items()
        if not path.is_file() or path.read_text("utf-8", "replace") != text
    ]
    for name, summary in summaries.items():
        for path, _ in _undrawn(out / name, summary):
            problems.append(f"{path} was not drawn from its summary.")
        listed = {(row["file"], row["checksum"]) for row in summary["rows"]}
        present = {(entry.file_name, entry.checksum) for entry in published(out / name)}
        differing = sorted({file for file, _ in listed ^ present})
        problems += [
            f"{out / name / SCORES / file} is not as the summary lists it." for file in differing
        ]
    if data is not None:
        for file in plugins:
            load_plugin_file(file)
        problems += _recomputed(out, summaries, load_cohort(data, data_dir, atlas))
    return problems


def read_summaries(out: Path) -> dict[str, Summary]:
    found = {}
    for path in sorted(out.glob(f"*/{SUMMARY}")):
        try:
            found[path.parent.name] = summary = decode(path)
            page_files(path.parent.name, summary, [])
        except (OSError, ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
            raise BenchError(
                f"{path} is damaged ({error!r}). Delete it, and run `bench leaderboard` with any "
                "result on that cohort and split."
            ) from error
    return found


def published(page: Path) -> list[Entry]:
    return [Entry.read(path) for path in sorted((page / SCORES).glob("*.json"))]


def _local(results: Path) -> list[Local]:
    """The largest cohort first, so that it gets the plain name."""
    found: dict[tuple[int, str], Local] = defaultdict(Local)
    for result in map(Result.load, result_folders(results)):
        record = result.experiment
        local = found[-record["data"]["subjects"], record["design"]]
        if whole := from_result(result):
            local.design = whole[1]
            local.entries.append(whole[0])
        else:
            local.unfinished[record["key"]] = model_title(record)
    return [found[key] for key in sorted(found)]


def _name(entry: Entry, summaries: dict[str, Summary]) -> str:
    design = entry.record["design"]
    if known := [name for name, summary in summaries.items() if summary["design"] == design]:
        return known[0]
    plain = f"{cohort_slug(entry.record)}-{slug(entry.record['split'])}".lstrip("-")
    taken = {name.lower() for name in summaries}
    return f"{plain}-{design[:8]}" if plain.lower() in taken else plain


def _fitting(entries: Iterable[Entry], design: Design) -> Iterator[Entry]:
    for entry in entries:
        if entry.record["design"] != design.key or entry.matrix.shape[1] != len(design.label):
            raise BenchError(f"{entry.file_name} is among the scores of another cohort or split.")
        yield entry


def _texts(out: Path, summaries: dict[str, Summary]) -> dict[Path, str]:
    texts = {INDEX: index(summaries, sorted(path.stem for path in out.glob("kernels-*.md")))}
    for name, summary in summaries.items():
        texts |= page_files(name, summary, page_figures(summary))
    return {out / path: text for path, text in texts.items()}


def _undrawn(page: Path, summary: Summary) -> Iterator[tuple[Path, Figure]]:
    """The figures whose files are absent, or show other numbers."""
    for figure in page_figures(summary):
        path = page / f"{figure.name}.png"
        if not path.is_file() or figure.stamp not in path.read_bytes():
            yield path, figure


def _require_own_index(out: Path) -> None:
    path = out / INDEX
    if path.is_file() and b"`bench leaderboard` writes these pages." not in path.read_bytes():
        raise BenchError(f"{path} is not a leaderboard's, and would be lost. Give another --out.")


def _recomputed(out: Path, summaries: dict[str, Summary], cohort: Cohort) -> Iterator[str]:
    own = {n: s for n, s in summaries.items() if s["data"]["fingerprint"] == cohort.fingerprint}
    if not own:
        raise BenchError(
            f"No page in {out} is on {cohort.title}, fingerprint {cohort.fingerprint}."
        )
    for name, summary in own.items():
        design = Design.of_cohort(cohort, split_cohort(cohort, summary["split"])[1])
        again = summarize(design, _fitting(published(out / name), design), summary["unfinished"])
        rows = {row["file"]: row for row in again["rows"]}
        for row in summary["rows"]:
            if not _alike(row, rows.get(row["file"])):
                yield f"In {out / name}, the scores of {row['label']} do not give its summary."


def _alike(first: object, second: object) -> bool:
    """Equal, but for a last digit that rounding may turn."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_alike(v, second[k]) for k, v in first.items())
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_alike, first, second))
    if isinstance(first, float) and isinstance(second, float):
        return abs(first - second) < 2e-6
    return first == second
