"""A model's scores without its subjects, and the subjects without any model."""

import functools
import json
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...registry import BenchError, Cohort, Fold
from ..runs.experiment import AUXILIARY, design_of, digest, slug
from ..runs.labels import model_label
from ..runs.result import Result
from ..runs.store import Job, decode, encode

SCORES = "scores"  # a page's folder of published entries


@dataclass(frozen=True, eq=False)
class Design:
    """Who was tested, in the canonical order: by id, and then by fold. It is never published."""

    key: str
    label: NDArray[np.int64]
    site: NDArray[np.str_]
    fold: NDArray[np.int64]
    motion: NDArray[np.float64]

    @classmethod
    def of_jobs(cls, jobs: list[Job]) -> "Design":
        """From one seed's jobs, which cover every fold."""
        folds = [[job.fold] * len(job.scores) for job in jobs]
        label, site, motion = (_column(jobs, name) for name in ("labels", "sites", "motion"))
        fold = np.concatenate(folds)[_order(jobs)]
        return cls(jobs[0].experiment["design"], label, site, fold, motion.astype(float))

    @classmethod
    def of_cohort(cls, cohort: Cohort, folds: list[Fold]) -> "Design":
        tested = sorted((row, index) for index, fold in enumerate(folds) for row in fold.test)
        rows = [(cohort.subjects[row], fold) for row, fold in tested]
        columns = zip(*((s.label, s.site, fold, s.motion) for s, fold in rows), strict=True)
        label, site, fold, motion = map(np.array, columns)
        return cls(design_of(cohort, folds), label, site, fold, motion.astype(float))

    @functools.cached_property
    def cell(self) -> NDArray[np.int64]:
        """A number for each fold and site."""
        sites, site = np.unique(self.site, return_inverse=True)
        return self.fold * len(sites) + site


@dataclass(frozen=True, eq=False)
class Entry:
    """What is published of a result. Each seed has every fold."""

    record: dict[str, Any]
    scores: dict[int, NDArray[np.float64]]  # by seed, in the canonical order
    random: bool  # whether another seed would give another fit
    parameters: int | None  # of its networks
    seconds: float  # to fit one seed's folds
    device: str | None

    @property
    def key(self) -> str:
        return self.record["key"]

    @property
    def label(self) -> str:
        return model_label(self.record)

    @property
    def seeds(self) -> list[int]:
        return sorted(self.scores)

    @property
    def matrix(self) -> NDArray[np.float64]:
        """Seeds × subjects. A model that draws nothing has one row, however often it ran."""
        return np.array([self.scores[seed] for seed in self.seeds[: None if self.random else 1]])

    @property
    def file_name(self) -> str:
        return f"{slug(self.record['model'].partition(' ')[0])}-{self.key[:12]}.json"

    @functools.cached_property
    def content(self) -> bytes:
        scores = {str(seed): self.scores[seed].tolist() for seed in self.seeds}
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return encode(fields | {"scores": scores}) + b"\n"

    @property
    def checksum(self) -> str:
        return digest(json.loads(self.content))[:16]

    @classmethod
    def read(cls, path: Path) -> "Entry":
        try:
            fields = decode(path)
            scores = {int(seed): np.array(s, float) for seed, s in fields.pop("scores").items()}
            entry = cls(scores=scores, **fields)
            (count,) = {own.shape for own in scores.values()}
            if len(count) != 1 or not all(((s >= 0) & (s <= 1)).all() for s in scores.values()):
                raise ValueError("its scores are not probabilities")
            entry.label, entry.file_name, entry.record["design"]
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise BenchError(f"{path} is not a file of published scores ({error}).") from error
        return entry

    def joined(self, other: "Entry") -> "Entry":
        """With the seeds that only `other` has."""
        return replace(self, scores=other.scores | self.scores)


def from_result(result: Result) -> tuple[Entry, Design] | None:
    """Its seeds that have every fold, if any does."""
    by_seed: dict[int, list[Job]] = defaultdict(list)
    for job in result.jobs:
        by_seed[job.seed].append(job)
    whole = {s: jobs for s, jobs in by_seed.items() if len(jobs) == result.experiment["folds"]}
    if not whole:
        return None
    kept = [job for jobs in whole.values() for job in jobs]
    networks = kept[0].provenance["networks"]
    entry = Entry(
        record=result.experiment,
        scores={seed: _column(jobs, "scores") for seed, jobs in whole.items()},
        random=any(job.provenance["random"] for job in kept),
        parameters=sum(network["parameters"] for network in networks) if networks else None,
        seconds=round(sum(job.provenance["fit_seconds"] for job in kept) / len(whole), 2),
        device=networks[0]["device"] if networks else None,
    )
    return entry, Design.of_jobs(next(iter(whole.values())))


def result_folders(results: Path) -> list[Path]:
    """Those of every experiment under a results folder, or under a part of one."""
    patterns = ("/".join(["*"] * depth + ["fold*-seed*"]) for depth in range(4))
    folders = {job.parent for pattern in patterns for job in results.glob(pattern)}
    return sorted(folder for folder in folders if folder.parent.name != AUXILIARY)


def _order(jobs: list[Job]) -> NDArray[np.intp]:
    return np.concatenate([job.subjects for job in jobs]).argsort(kind="stable")


def _column(jobs: list[Job], name: str) -> NDArray[Any]:
    return np.concatenate([getattr(job, name) for job in jobs])[_order(jobs)]
