"""A model's scores without its subjects: what is compared, and what is published."""

import functools
import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...registry import BenchError
from ..output.words import slug
from ..runs.experiment import AUXILIARY
from ..runs.format1 import upgraded_record
from ..runs.formats import decode, digest, encode, plain, typed
from ..runs.null import Null
from ..runs.record import Record
from ..runs.result import Result
from ..runs.stored_jobs import JOB_NAME
from ..runs.symptoms import is_fully_checked, symptoms
from ..runs.tested import held_out, ordered_scores
from ..stats.held_out import HeldOut
from ..stats.resampling import Values

SCORES = "scores"  # a page's folder of published entries
ROUNDING = 2e-4  # of a score. Another CPU's float32 moves those of tangent by a quarter of this.


@dataclass(frozen=True, eq=False)
class Entry:
    """Each of its seeds has every fold."""

    record: Record
    scores: dict[str, list[float]]  # by seed, in the order of `HeldOut`
    parameters: int | None  # of its networks
    seconds: float  # to fit one seed's folds
    device: str | None
    # By seed, once for each job that shows one. A seed whose training is not known is left out.
    symptoms: dict[str, list[str]] = field(default_factory=dict)
    null: Null | None = None  # its permutation test, if that is of all its seeds

    @property
    def seeds(self) -> list[int]:
        return sorted(map(int, self.scores))

    @functools.cached_property
    def random(self) -> bool:
        """Whether another seed might give another fit. One seed cannot show that it would not."""
        first, *others = self.scores.values()
        if others:
            return not np.allclose(others, first, rtol=0, atol=1e-12)
        return not self.record.deterministic

    @property
    def lacks_seeds(self) -> bool:
        """One seed cannot show how much of a difference is the seed's."""
        return self.random and len(self.scores) < 2

    @property
    def matrix(self) -> Values:
        """Seeds × rows. A deterministic model has one seed here, however often it ran."""
        seeds = self.seeds if self.random else self.seeds[:1]
        return np.array([self.scores[str(seed)] for seed in seeds])

    @property
    def file_name(self) -> str:
        return f"{slug(self.record.model.partition(' ')[0])}-{self.record.key[:12]}.json"

    @functools.cached_property
    def content(self) -> bytes:
        in_order = {str(seed): self.scores[str(seed)] for seed in self.seeds}
        return encode(replace(self, scores=in_order)) + b"\n"

    @classmethod
    def read(cls, path: Path) -> "Entry":
        try:
            version, fields = decode(path)
            if version == 1:
                record = upgraded_record(fields["record"], fields.pop("random"))
                fields["record"] = json.loads(json.dumps(record, default=plain))
            entry = typed(cls, fields)
            scores = np.array([entry.scores[str(seed)] for seed in entry.seeds])
            if not scores.size or not ((scores >= 0) & (scores <= 1)).all():
                raise ValueError("its scores are not probabilities")
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise BenchError(f"{path} is not a file of published scores ({error}).") from error
        return entry

    def joined(self, other: "Entry") -> "Entry":
        """With the seeds that only `other` has, and the record of the newer format."""
        record = other.record if other.record.test and not self.record.test else self.record
        scores, seen = other.scores | self.scores, other.symptoms | self.symptoms
        nulls = [one.null for one in (self, other) if one.null and len(one.scores) == len(scores)]
        null = max(nulls, key=lambda one: len(one.draws), default=None)
        return replace(
            self, record=record, scores=scores, symptoms=dict(sorted(seen.items())), null=null
        )

    def place_among(self, others: "list[Entry]") -> int | None:
        """Of the one that is the same result."""
        same = (i for i, other in enumerate(others) if other.record.keys & self.record.keys)
        return next(same, None)

    def disagreement(self, other: "Entry") -> str | None:
        """Where the two have other scores for one seed."""
        shared = [str(seed) for seed in self.seeds if seed in other.seeds]
        gaps = {s: np.abs(np.subtract(self.scores[s], other.scores[s])).max() for s in shared}
        if differing := [seed for seed, gap in gaps.items() if gap > ROUNDING]:
            return f"seed {' and '.join(differing)}, by up to {max(gaps.values()):.2g}"
        return None

    def shares_seeds(self, other: "Entry") -> bool:
        return self.random and other.random and self.seeds == other.seeds


def checksum(content: bytes) -> str:
    """Of a scores file, whatever its line endings."""
    return digest(json.loads(content))[:16]


def from_result(result: Result) -> tuple[Entry, HeldOut] | None:
    """Its seeds that have every fold, if any does."""
    whole = result.whole_seeds([*range(result.experiment.folds)])
    if not whole:
        return None
    kept = [job for jobs in whole.values() for job in jobs]
    networks = kept[0].provenance.networks
    entry = Entry(
        record=result.experiment,
        scores={str(seed): ordered_scores(jobs) for seed, jobs in whole.items()},
        parameters=sum(network.parameters for network in networks) if networks else None,
        seconds=round(sum(job.provenance.fit_seconds for job in kept) / len(whole), 2),
        device=networks[0].device if networks else None,
        symptoms={
            str(seed): [symptom for job in jobs for symptom in symptoms(job)]
            for seed, jobs in whole.items()
            if networks and all(map(is_fully_checked, jobs))
        },
        null=replace(result, jobs=kept).null,
    )
    return entry, held_out([*whole.values()])


def result_folders(results: Path) -> list[Path]:
    """Those of every experiment under a results folder, or under a part of one."""
    patterns = ("/".join(["*"] * depth + ["fold*-seed*"]) for depth in range(4))
    jobs = (job for pattern in patterns for job in results.glob(pattern))
    folders = {job.parent for job in jobs if JOB_NAME.fullmatch(job.name)}
    return sorted(folder for folder in folders if folder.parent.name not in AUXILIARY)
