"""A page of a leaderboards folder: reading it, and adding results to it."""

import contextlib
import dataclasses
from dataclasses import dataclass, field
from pathlib import Path

from ...registry import BenchError, Recipe
from ..output.words import figure, numbered
from ..runs.experiment import Experiment, SplitCohort
from ..runs.formats import decode, typed
from ..runs.model import Model
from ..runs.record import Record
from ..stats.held_out import HeldOut
from ..stats.metrics import RANKED_BY
from ..stats.resampling import Bootstrap
from ..stats.significance import Difference, difference
from .entries import ROUNDING, SCORES, Entry
from .ranking import arrange
from .summary import Headcount, Row, Summary, measured_row, upgraded_summary

SUMMARY = "summary.json"
SIGNATURE = b"bench leaderboard --out ."  # in the markdown of every page that we have written


@dataclass(eq=False)
class Page:
    """One test, on one atlas."""

    folder: Path
    summary: Summary | None = None  # as stored
    format1: bool = False
    published: dict[str, Entry] = field(default_factory=dict)  # by file name
    local: list[Entry] = field(default_factory=list)
    unfinished: list[Record] = field(default_factory=list)
    held_out: HeldOut | None = None  # known only from a result, or from the cohort
    notes: list[str] = field(default_factory=list)  # for whoever publishes

    @classmethod
    def read(cls, folder: Path) -> "Page":
        page = cls(folder)
        for path in sorted((folder / SCORES).glob("*.json")):
            entry = Entry.read(path)
            if entry.file_name != path.name:
                raise BenchError(f"{path} holds the scores of {entry.file_name}. Move it away.")
            page.published[path.name] = entry
        if not (folder / SUMMARY).exists():
            return page
        try:
            version, content = decode(folder / SUMMARY)
            page.format1 = version == 1
            page.summary = (
                upgraded_summary(content, page.published)
                if page.format1
                else typed(Summary, content)
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise BenchError(
                f"{folder / SUMMARY} is damaged ({error}). Delete it, and run `bench leaderboard` "
                "with any result on that cohort and split."
            ) from error
        return page

    @property
    def rows(self) -> list[Row]:
        """Where a private cohort's scores have all been withdrawn, its rows stay without them."""
        rows = self.summary.rows if self.summary else []
        return [
            row
            if self.published or row.record.data.public_labels
            else dataclasses.replace(row, checksum=None)
            for row in rows
        ]

    @property
    def records(self) -> list[Record]:
        return [row.record for row in self.rows] + [
            entry.record for entry in (*self.published.values(), *self.local)
        ]

    @property
    def is_outdated(self) -> bool:
        """Whether it is of format 1, and nothing calls for writing it again."""
        lost = any(row.checksum and row.file not in self.published for row in self.rows)
        return self.format1 and self.held_out is None and not lost

    def takes(self, record: Record) -> bool:
        return any(record.same_test(r) and record.data.atlas == r.data.atlas for r in self.records)

    def add(self, entry: Entry, held_out: HeldOut, folder: Path) -> None:
        """Every result of a page must agree on who was tested."""
        if self.held_out is not None and not self.held_out.same_people(held_out):
            raise BenchError(
                f"{folder} does not test the same people as other results of its cohort and split. "
                "One of them has been edited, or holds a copy of another's job."
            )
        self.local.append(entry)
        if self.held_out is None or held_out.detail > self.held_out.detail:
            self.held_out = held_out

    def rekey(self, data: SplitCohort) -> None:
        """Give rows of format 1 the keys that they would get today. Nothing is trained."""
        self.published = {
            name: dataclasses.replace(entry, record=_rekeyed(entry.record, data))
            for name, entry in self.published.items()
        }
        self.local = [
            dataclasses.replace(entry, record=data.completed(entry.record))
            if entry.record.test
            else entry
            for entry in self.local
        ]

    def summarize(self, share_scores: bool = False) -> tuple[Summary | None, list[Entry]]:
        """Its figures, or None if no row is left, and the entries whose scores it publishes."""
        shared, private = self._entries(share_scores)
        estimates = {}
        if self.held_out is None:
            assert self.summary is not None
            tested, unfinished = self.summary.tested, self.summary.unfinished
            rows = [r for r in self.rows if r.checksum is None or r.file in self.published]
        else:
            bootstrap, tested, rows = Bootstrap(self.held_out), Headcount.of(self.held_out), []
            for entry in (*shared, *private):
                found = bootstrap.estimates(entry.matrix)
                estimates[entry.file_name] = entry, found[RANKED_BY]
                rows.append(measured_row(entry, self.held_out, found, entry in shared))
                self._note_replaced(rows[-1])
            keys = {key for row in rows for key in row.record.keys}
            rows += [r for r in self.rows if r.checksum is None and not r.record.keys & keys]
            keys |= {key for row in rows for key in row.record.keys}
            unfinished = [record.title for record in self.unfinished if not record.keys & keys]

        def compare(row: Row, first: Row) -> Difference | None:
            if row.file not in estimates or first.file not in estimates:
                return None
            (entry, own), (other, theirs) = estimates[row.file], estimates[first.file]
            assert own is not None
            assert theirs is not None
            return difference(own, theirs, entry.shares_seeds(other))

        earlier = self.summary.data if self.summary else None
        return arrange(rows, tested, unfinished, compare, earlier) if rows else None, shared

    def _entries(self, share_scores: bool) -> tuple[list[Entry], list[Entry]]:
        """Those whose scores are published, and the others. A published seed keeps its scores."""
        shared, private = [], list[Entry]()
        for name, entry in self.published.items():
            if self.held_out is not None and not self._fits(entry, self.held_out):
                raise BenchError(f"{self.folder / SCORES / name} is of another cohort or split.")
            shared.append(entry)
        for entry in self.local:
            may_share = share_scores or entry.record.data.public_labels
            among = shared if may_share or entry.place_among(shared) is not None else private
            if (place := entry.place_among(among)) is None:
                if may_share or self._supersedes(entry):
                    among.append(entry)
                continue
            known = among[place]
            if where := known.disagreement(entry):
                self.notes.append(
                    f"{entry.record.title} now has other scores than {self.folder.name} shows, in "
                    f"{where}. The page keeps its own. To replace the row, delete "
                    f"{self.folder / SCORES / known.file_name} and any outdated copy of the "
                    "result, and publish again."
                )
            if may_share or among is private or {*entry.seeds} <= {*known.seeds}:
                among[place] = known.joined(entry)
            else:
                self.notes.append(
                    f"{entry.record.title} has new seeds, whose scores are not shared. Give "
                    f"--share-scores, or delete {self.folder / SCORES / known.file_name}."
                )
        return shared, private

    def _note_replaced(self, new: Row) -> None:
        for old in self.rows:
            same = old.checksum is None and (old.file, old.seeds) == (new.file, new.seeds)
            if same and abs((old.value or 0) - (new.value or 0)) > ROUNDING:
                self.notes.append(
                    f"{new.record.title} has other scores than when it was published. Its row in "
                    f"{self.folder.name} goes from {figure(old.value)} to {figure(new.value)}."
                )

    def _fits(self, entry: Entry, held_out: HeldOut) -> bool:
        others = [r.record for r in self.rows] + [e.record for e in self.local] or [entry.record]
        return entry.matrix.shape[1] == len(held_out.label) and any(
            entry.record.same_test(other) or entry.record.design == other.design for other in others
        )

    def _supersedes(self, entry: Entry) -> bool:
        """A row without published scores is made anew from a result that has all its seeds."""
        rows = [r for r in self.rows if r.checksum is None and r.record.keys & entry.record.keys]
        if lacking := {seed for row in rows for seed in row.seeds} - {*entry.seeds}:
            self.notes.append(
                f"{entry.record.title} lacks {numbered('seed', sorted(lacking))}, which "
                f"{self.folder.name} has for it, so its row is kept as it is."
            )
        return not lacking


def read_pages(out: Path) -> list[Page]:
    """A folder whose summary.json is somebody else's is not a page."""
    folders = [path.parent for path in sorted(out.glob(f"*/{SUMMARY}"))]
    return [Page.read(folder) for folder in folders if _is_ours(folder)]


def _is_ours(folder: Path) -> bool:
    summary, markdown = (folder / SUMMARY).read_bytes(), folder.with_name(f"{folder.name}.md")
    if all(key in summary for key in (b'"format"', b'"fingerprint"', b'"unfinished"')):
        return True
    return markdown.is_file() and SIGNATURE in markdown.read_bytes()


def _rekeyed(record: Record, data: SplitCohort) -> Record:
    if record.test or record.design != data.design:
        return data.completed(record) if record.test else record
    with contextlib.suppress(BenchError):  # a grid's choice, or a plugin that is not loaded
        model = Model.named(record.model)
        if record.recipe is not None:
            model = Model(model.spec, Recipe(**record.recipe))
        current = Experiment.of(model, data, "phenotypes" in record.inputs).record
        if current.former_key == record.key:
            return current
    return dataclasses.replace(data.completed(record), data=data.record)
