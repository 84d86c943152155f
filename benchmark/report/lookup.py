"""Finding the scores that a name or a path stands for."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...registry import BenchError, resolve
from ...registry.naming.discovery import is_installed
from ..output.words import slug
from ..runs.experiment import Experiment, SplitCohort
from ..runs.key import changed_error, changes_since
from ..runs.record import Record
from ..runs.result import Result
from ..stats.held_out import HeldOut
from .entries import SCORES, Entry, from_result, result_folders

SHIPPED = Path(__file__).parents[2] / "leaderboards"  # the pages that come with boldbench


@dataclass(frozen=True)
class Found:
    entry: Entry
    path: Path
    held_out: HeldOut | None = None  # a published file has no labels
    notes: list[str] = field(default_factory=list)
    result: Result | None = None

    def on(self, data: SplitCohort) -> "Found":
        """With the cohort's test, if that is the one that these scores are of."""
        if not data.is_test_of(self.entry.record):
            return self
        entry = dataclasses.replace(self.entry, record=data.completed(self.entry.record))
        return dataclasses.replace(self, entry=entry, held_out=data.held_out)


def is_path(given: str) -> bool:
    """A name has a slash only in a value, after a colon."""
    return any(sign in given.partition(":")[0] for sign in "/\\.-")


def at_path(given: str | Path | Result) -> Found:
    if not isinstance(given, Result) and Path(given).suffix == ".json":
        return Found(Entry.read(Path(given)), Path(given))
    result = given if isinstance(given, Result) else Result.load(given)
    if not (whole := from_result(result)):
        raise BenchError(f"No seed of {result.model} has all its folds. Run the rest first.")
    return Found(whole[0], result.folder, whole[1], result=result)


def by_name(wanted: Experiment, out: Path, leaderboards: Path) -> Found:
    """The result with this very key, or else the only one of this model that could be meant."""
    record, spec = wanted.record, wanted.model.spec
    known = [
        found.on(wanted.data)
        for found in _candidates(record.model, record.same_test, out, leaderboards)
    ]
    if exact := [found for found in known if found.entry.record.keys & record.keys]:
        return exact[0]
    if wanted.folder(out) in result_folders(wanted.folder(out)):
        at_path(wanted.folder(out))  # which says that it is unfinished

    near = [found for found in known if _could_be_meant(found.entry.record, record)]
    changes = {found.path: changes_since(found.entry.record, spec) for found in near}
    current = [f for f in near if f.entry.record.plugins and not changes[f.path]]
    if not current and (stale := [f for f in near if changes[f.path]]):
        advice = "Run it again, or give the path of the old result."
        raise changed_error(stale[-1].entry.record, changes[stale[-1].path], advice)
    near = current or near
    near = [f for f in near if not f.entry.record.differing_inputs(record)] or near
    near = [f for f in near if f.entry.record.data.atlas == record.data.atlas] or near
    if not near:
        raise BenchError(
            f"Neither {out} nor {leaderboards} has {wanted.title} on {record.place}, nor do the "
            "pages that come with boldbench. Run it first, or name its cohort with --data."
        )
    _only(record.model, near)
    if differing := near[0].entry.record.differing_inputs(record):
        note = f"The {' and '.join(differing)} differ between {near[0].path} and --data."
        return dataclasses.replace(near[0], notes=[*near[0].notes, note])
    return near[0]


def is_stored(name: str, out: Path, leaderboards: Path) -> bool:
    return any(out.glob(f"*/*/{slug(name)}-*")) or any(
        leaderboards.glob(f"*/{SCORES}/{slug(name)}-*")
    )


def unregistered(name: str, data: SplitCohort, out: Path, leaderboards: Path) -> Found | None:
    """A result that no plugin is named for: supplied scores, or a model passed as an object."""
    known = [
        found.on(data)
        for found in _candidates(name, data.is_test_of, out, leaderboards)
        if found.entry.record.origin != "name"
        and found.entry.record.model == name
        and data.is_test_of(found.entry.record)
    ]
    return _only(name, known) if known else None


def _only(name: str, found: list[Found]) -> Found:
    if len(found) > 1:
        choices = "".join(f"\n  {one.path}: {one.entry.record.title}" for one in found)
        raise BenchError(f"{name} has several results. Give the path of one:{choices}")
    return found[0]


def note_changed_plugins(first: Record, second: Record) -> Iterator[str]:
    """Old scores never pass for those of the code that is loaded now.

    They are refused if the user has loaded that code, unless two versions are what is compared.
    """
    for record in (first, second):
        changes, spec = [], None
        with contextlib.suppress(BenchError):  # a grid's choice, or a plugin that is not loaded
            changes = changes_since(record, spec := resolve(record.model))
        if spec and changes:
            installed = all(is_installed(part.entry) for part in (spec.base, *spec.parts))
            versioned = all(plugin.version is not None for plugin in record.plugins.values())
            two_versions = first.model == second.model and first.plugins != second.plugins
            if not (two_versions or (installed and versioned)):
                raise changed_error(record, changes, "Run it again.")
            yield str(changed_error(record, changes, "These are the scores of the earlier one."))


def _candidates(
    name: str, fits: Callable[[Record], bool], out: Path, leaderboards: Path
) -> list[Found]:
    """One for each key, with all its seeds. A stored seed comes before a published one."""
    pattern, found = f"{slug(name)}-*", list[Found]()
    for folder in sorted(out.glob(f"*/*/{pattern}")):
        if result_folders(folder) and from_result(result := Result.load(folder)):
            found.append(at_path(result))
    found += map(at_path, sorted(leaderboards.glob(f"*/{SCORES}/{pattern}.json")))
    if not any(fits(one.entry.record) for one in found):
        found += map(at_path, sorted(SHIPPED.glob(f"*/{SCORES}/{pattern}.json")))
    merged: list[Found] = []
    for one in found:
        if (place := one.entry.place_among([other.entry for other in merged])) is None:
            merged.append(one)
            continue
        kept = merged[place]
        notes = kept.notes
        if where := kept.entry.disagreement(one.entry):
            notes = [*notes, f"{kept.path} is used. {one.path} has other scores, in {where}."]
        merged[place] = dataclasses.replace(kept, entry=kept.entry.joined(one.entry), notes=notes)
    return merged


def _could_be_meant(other: Record, wanted: Record) -> bool:
    return (
        other.model == wanted.model
        and other.same_test(wanted)
        and other.protocol == wanted.protocol
        and {*other.inputs} <= {*wanted.inputs}
        and wanted.changes.items() <= other.changes.items()
        and other.kernels in ({}, wanted.kernels)
    )
