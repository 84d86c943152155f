"""A cohort: its subjects, their runs, and a fingerprint of the content."""

import copy
import dataclasses
import functools
import hashlib
import itertools
import json
import math
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import BenchError
from .image import Image

LEAST_TR, MOST_TR = 0.05, 30  # seconds
SYNONYMS = {"sex": ["gender"], "age": [r"(interview.?)?age(.?(at.?scan|years|yrs|months))?"]}
FEWEST_FRAMES = 20  # in a run that is worth scoring


def check_tr(tr: float | None, name: str) -> None:
    if tr is not None and not LEAST_TR <= tr <= MOST_TR:
        raise BenchError(f"{name} is a number of seconds, from {LEAST_TR} to {MOST_TR}. Got {tr}.")


@dataclass(frozen=True, eq=False, init=False)
class Run:
    """One scan, frames × ROIs, z-scored for each ROI so that amplitude cannot name the site.

    A flat ROI stays zero. A missing value becomes its ROI's mean, which is zero too.
    """

    series: NDArray[np.float32]
    tr: float | None  # seconds
    missing: int  # how many values were not finite
    flat_rois: int

    def __init__(self, series: ArrayLike, tr: float | None = None) -> None:
        values = np.array(series, dtype=np.float64, order="C")
        if values.ndim != 2 or len(values) < 2:
            raise BenchError(f"A run is frames × ROIs, with 2 frames or more. Got {values.shape}.")
        absent = ~np.isfinite(values)
        missing, present = int(np.count_nonzero(absent)), np.array(len(values))
        if missing:
            present, values[absent] = np.maximum(present - absent.sum(0), 1), 0
        mean = values.sum(0) / present
        values -= mean
        if missing:
            values[absent] = 0
        deviation = np.sqrt(np.einsum("fr,fr->r", values, values) / present)
        # Relative to the mean, since rounding leaves a constant column a little spread.
        varies = deviation > 1e-12 * np.abs(mean)
        values /= np.where(varies, deviation, np.inf)
        scored = values.astype(np.float32)
        scored += 0  # turns -0 into 0, for the fingerprint
        self._set(scored, tr, missing, int(np.count_nonzero(~varies)))

    @classmethod
    def scored(
        cls, series: NDArray[np.float32], tr: float | None, missing: int, flat_rois: int
    ) -> "Run":
        """A run from values that are already z-scored. They are not copied."""
        run = cls.__new__(cls)
        run._set(series, tr, missing, flat_rois)
        return run

    def _set(self, series: NDArray[np.float32], tr: float | None, missing: int, flat: int) -> None:
        check_tr(tr, "A run's TR")
        series.flags.writeable = False
        self.__dict__.update(series=series, tr=tr and float(tr), missing=missing, flat_rois=flat)

    @property
    def usable_frames(self) -> int:
        """Those that are not censored."""
        return int(self.series.any(1).sum()) if self.missing else len(self.series)

    def resampled(self, tr: float) -> "Run":
        """The same scan at another TR, by a polyphase filter that removes what would alias."""
        from scipy.signal import resample_poly

        if self.tr is None:
            raise BenchError(
                "A run whose TR is not known cannot be resampled. Give the cohort's tr."
            )
        ratio = Fraction(self.tr / tr).limit_denominator(1000)
        if ratio == 1:
            return self
        return Run(resample_poly(self.series, *ratio.as_integer_ratio(), padtype="reflect"), tr)


@dataclass(frozen=True)
class Subject:
    id: str
    label: int  # 1 is a case
    site: str
    runs: Sequence[Run]
    phenotypes: Mapping[str, float] = field(default_factory=dict)  # NaN or absent where unknown
    motion: float | None = None  # mean framewise displacement
    group: str | None = None  # relatives share one, and no split parts them
    images: Sequence[Image] = ()  # 4-D runs, for models that read voxels

    def __post_init__(self) -> None:
        if self.label not in (0, 1):
            raise BenchError(f"Subject {self.id} has the label {self.label!r}. Use 0 or 1.")
        if not self.runs:
            raise BenchError(f"Subject {self.id} has no run.")
        known = {k: float(v) for k, v in sorted(self.phenotypes.items()) if math.isfinite(v)}
        moved = self.motion is not None and math.isfinite(self.motion)
        self.__dict__.update(
            id=str(self.id),
            label=int(self.label),
            site=str(self.site),
            runs=tuple(self.runs),
            images=tuple(self.images),
            phenotypes=MappingProxyType(known),
            motion=float(self.motion or 0) if moved else None,
            group=None if self.group is None else str(self.group),
        )

    @property
    def family(self) -> tuple[str, str]:
        """The same for relatives, and for nobody else."""
        return ("id", self.id) if self.group is None else ("group", self.group)

    def value(self, column: str) -> float | str:
        """Of a phenotype, "site" or "motion". NaN where it is not known."""
        if column == "site":
            return self.site
        measured = self.motion if column == "motion" else None
        return self.phenotypes.get(column, math.nan if measured is None else measured)

    def __reduce__(self) -> tuple[type["Subject"], tuple[object, ...]]:
        return Subject, tuple((vars(self) | {"phenotypes": dict(self.phenotypes)}).values())


@dataclass(frozen=True, eq=False)
class Cohort:
    """Labelled subjects, held in the order of their ids however they were given."""

    name: str
    subjects: Sequence[Subject] = field(repr=False)
    rois: Sequence[str] = field(repr=False)
    atlas: str | None = None
    # The ids of the published test set. Where that split cannot be made, `no_official` says why.
    holdout: frozenset[str] = field(default=frozenset(), repr=False)
    no_official: str = field(default="It has no published test set.", repr=False)
    left_out: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)  # reason: ids
    notes: Sequence[str] = field(default=(), repr=False)  # how the files were understood
    simulated: bool = False
    # The ids of those whose label only fills its place. Such a cohort is scored, and never split.
    unlabelled: frozenset[str] = field(default=frozenset(), repr=False)
    # The words of each phenotype that was given as words, and coded as "name=word".
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)
    # What was dropped or mended in reading, with the ids of the subjects that it touched.
    repaired: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)
    # The phenotypes that a case and a control share in `auc_matched`. By default it is sex.
    match: Sequence[str] | None = field(default=None, repr=False)
    only_images: bool = field(default=False, repr=False)  # if so, its series serve only the audit
    # No argument sets this, so a cohort that is made or changed in Python is always private.
    public_labels: bool = field(default=False, init=False, repr=False)

    def __post_init__(self) -> None:
        subjects = tuple(sorted(self.subjects, key=lambda subject: subject.id))
        self.__dict__.update(
            subjects=subjects, rois=tuple(map(str, self.rois)), holdout=frozenset(self.holdout)
        )
        if not subjects:
            raise BenchError(f"The cohort {self.name} has no labelled subject with a series.")
        for one, other in itertools.pairwise(subjects):
            if one.id == other.id:
                raise BenchError(f"The cohort {self.name} has the subject {one.id} twice.")
        for subject in subjects:
            for run in subject.runs:
                if run.series.shape[1] != len(self.rois):
                    raise BenchError(
                        f"Subject {subject.id} has a run of {run.series.shape[1]} ROIs, "
                        f"and the cohort {self.name} has {len(self.rois)}."
                    )

    def __len__(self) -> int:
        return len(self.subjects)

    def with_public_labels(self) -> "Cohort":
        """The same cohort, whose per-subject scores a leaderboard may publish."""
        public = copy.copy(self)
        public.__dict__["public_labels"] = True
        return public

    def changed(self, **fields: Any) -> "Cohort":
        """A selection or a relabelling of this cohort, whose labels are as public as its own."""
        other = dataclasses.replace(self, **fields)
        return other.with_public_labels() if self.public_labels else other

    @property
    def title(self) -> str:
        detail = "simulated" if self.simulated else self.atlas
        return f"{self.name} ({detail})" if detail else self.name

    @property
    def positives(self) -> int:
        return sum(subject.label for subject in self.subjects)

    @functools.cached_property
    def sites(self) -> tuple[str, ...]:
        return tuple(sorted({subject.site for subject in self.subjects}))

    @functools.cached_property
    def phenotypes(self) -> tuple[str, ...]:
        return tuple(sorted({name for subject in self.subjects for name in subject.phenotypes}))

    def columns(self, word: str) -> list[str]:
        """What a word stands for here, if anything: "site", "motion", or a phenotype's columns."""
        wanted = word.casefold()
        if wanted == "site" or (
            wanted == "motion" and any(s.motion is not None for s in self.subjects)
        ):
            return [wanted]
        for pattern in (re.escape(wanted), *SYNONYMS.get(wanted, ())):
            if found := [n for n in self.phenotypes if re.fullmatch(f"({pattern})(=.*)?", n, re.I)]:
                return [
                    name for name in found if name.partition("=")[0] == found[0].partition("=")[0]
                ]
        return []

    @functools.cached_property
    def matched_on(self) -> list[str]:
        words = ["sex"] if self.match is None else self.match
        return [word for word in words if self.columns(word)]

    @functools.cached_property
    def matches(self) -> list[str]:
        """For each subject, a text that those who agree on `match` share. Empty if not known."""
        columns = [name for word in self.matched_on for name in self.columns(word)]
        rows = ([subject.value(name) for name in columns] for subject in self.subjects)
        return ["" if any(v != v for v in row) else " ".join(map(str, row)) for row in rows]

    def content_hash(self, input: str) -> str:
        """Of one input that a model may read, for all the subjects."""
        if input == "series":
            return self._series_hash
        if input == "images":
            runs = [[(image.digest, image.tr) for image in s.images] for s in self.subjects]
            return hashlib.sha256(json.dumps(runs).encode()).hexdigest()[:16]
        rows = [
            {"phenotypes": dict(s.phenotypes), "site": s.site, "motion": s.motion}[input]
            for s in self.subjects
        ]
        return hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]

    @functools.cached_property
    def _series_hash(self) -> str:
        runs = [
            [(r.tr, len(r.series), zlib.crc32(r.series.data)) for r in s.runs]
            for s in self.subjects
        ]
        return hashlib.sha256(json.dumps([self.rois, runs]).encode()).hexdigest()[:16]

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of all that a model or a split could see. The cohort's name is not in it."""
        digest = hashlib.sha256(json.dumps(self.rois).encode())
        for s in self.subjects:
            runs = [(len(run.series), run.tr) for run in s.runs]
            row = [s.id, s.label, s.site, dict(s.phenotypes), s.motion, s.group, runs]
            digest.update(json.dumps(row).encode())
            for run in s.runs:
                digest.update(run.series.data)
        return digest.hexdigest()[:16]
