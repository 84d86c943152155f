"""Which of a folder's files are the series, and where in their names the id is."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ....registry import BenchError
from ....registry.cohort import FEWEST_FRAMES
from ....registry.io import read_series
from ....registry.io.series import SUFFIXES, Layout, Series
from .. import patterns
from ..people import person_in
from .tables import IdColumn

SAMPLE, MOST_SETS = 9, 12  # files that are opened of each set, and sets
# Names of what pipelines write beside the series. A table wider than this is none of them.
NOT_SIGNALS = re.compile(
    r"(^|[\W_])(rp|mc|fd|wm|csf|gs)([\W_]|$)|motion|movement|realign|confound|regressor|nuisance"
    r"|covar|covs|dvars|censor|outlier|compcor|design|physio|events",
    re.I,
)
MOST_CONFOUNDS = 40
SESSION = r"(?i)((?:run|ses|session|visit)[-_]?)(\d+|\0)|((?:ses|dir)-)[^\W_]+"


@dataclass(frozen=True)
class FileSet:
    pattern: str
    files: list[tuple[str, str]]  # (id, path)
    samples: list[Series]

    @property
    def ids(self) -> set[str]:
        return {id for id, _ in self.files}

    @property
    def shapes(self) -> str:
        shapes = sorted({one.values.shape for one in self.samples})
        return ", ".join(f"{frames} × {rois}" for frames, rois in shapes)

    @property
    def may_be_confounds(self) -> bool:
        values = self.samples[0].values
        if values.shape[1] > MOST_CONFOUNDS:
            return False
        # Six parameters of head motion drift slowly, by millimetres and hundredths of a radian.
        drifts = _smoothness(values) > 0.7 and np.nanmax(np.abs(values)) < 10
        named = any(map(NOT_SIGNALS.search, self.pattern.split("/")))
        return named or (values.shape[1] in (6, 12, 24) and drifts and not self.samples[0].rois)

    @property
    def layout(self) -> Layout | None:
        """None where the files could lie either way."""
        if self.pattern.lower().endswith(".netts"):
            return "roi_by_time"
        values = [one.values for one in self.samples]
        heights, widths = ({one.shape[axis] for one in values} for axis in (0, 1))
        smoother = np.mean([_smoothness(one) - _smoothness(one.T) for one in values])
        named = any(
            one.rois and not re.fullmatch(r"[A-Za-z]*[ _]?\d+", one.rois[-1])
            for one in self.samples
        )
        if named or len(widths) == 1 < len(heights):  # runs differ in length, and not in ROIs
            return "time_by_roi"
        if len(heights) == 1 < len(widths) and len(widths) > 2:
            return "roi_by_time"
        if abs(smoother) > 0.25:  # a signal changes little from one frame to the next
            return "time_by_roi" if smoother > 0 else "roi_by_time"
        if max(heights) < FEWEST_FRAMES <= min(widths):
            return "roi_by_time"
        return "time_by_roi" if min(widths) < min(heights) else None


def _smoothness(values: np.ndarray) -> float:
    """The mean correlation of a column with itself one row on."""
    values = np.nan_to_num(values.astype(float), posinf=0, neginf=0)
    values -= values.mean(0)
    return float(np.mean((values[1:] * values[:-1]).sum(0) / (np.square(values).sum(0) + 1e-30)))


def find_file_sets(
    directory: Path, names: Sequence[str], columns: Sequence[IdColumn]
) -> tuple[list[FileSet], list[str]]:
    """The sets of files that could be the series, and why others could not be read."""
    seen: dict[str, dict[str, str]] = defaultdict(dict)  # for each pattern, each file's id
    for name in names:
        if name.lower().endswith(SUFFIXES):
            for id, pattern in _readings(name):
                seen[pattern][name] = id
    joined = {p: _joined(ids, columns) for p, ids in seen.items() if len({*ids.values()}) > 1}

    def rank(pattern: str) -> tuple[object, ...]:
        """Most files joined, no session in an id, most ids, fewest open folders, the widest id."""
        ids = {seen[pattern][name] for name in joined[pattern]}
        sessions = any(person_in(id) != id and not any(c.has(id) for c in columns) for id in ids)
        return (
            -len(joined[pattern]),
            sessions,
            -len(ids),
            pattern.count("*/"),
            len(pattern),
            pattern,
        )

    chosen: list[str] = []
    for pattern in sorted((p for p in joined if len(joined[p]) > 1), key=rank):
        covered = any(joined[pattern] <= joined[other] for other in chosen)
        if (
            len(chosen) < 4 * MOST_SETS
            and not covered
            and not _mixes_folders(pattern, seen[pattern])
        ):
            chosen.append(pattern)

    sets, reasons = [], []
    for pattern in chosen:
        files = patterns.match(pattern, directory)
        samples, problems = _sample(files)
        if len(samples) > len(problems):
            sets.append(FileSet(pattern, files, samples))
        else:
            reasons.append(problems[0])
    return sets[:MOST_SETS], reasons


def _joined(ids: dict[str, str], columns: Sequence[IdColumn]) -> set[str]:
    """The files that have a row, by the column that gives most of them one."""
    found = ({name for name, id in ids.items() if column.rows_of(id)} for column in columns)
    return max(found, key=len, default=set())


def _sample(files: list[tuple[str, str]]) -> tuple[list[Series], list[str]]:
    samples, problems = [], []
    for _, path in files[:: len(files) // SAMPLE + 1]:
        try:
            samples.append(read_series(path))
        except BenchError as error:
            problems.append(str(error))
    return samples, problems


def _mixes_folders(pattern: str, ids: dict[str, str]) -> bool:
    """Open folders may be sites or groups. One person in two of them is two versions of a scan."""
    opened = [place for place, part in enumerate(pattern.split("/")) if part == "*"]
    places = {(id, *(name.split("/")[place] for place in opened)) for name, id in ids.items()}
    return len(places) > len({*ids.values()})


def as_runs(sets: Sequence[FileSet]) -> str | None:
    """One pattern for sets that differ in a single word, in case that word names a session."""
    split = [re.split(r"([/_.-])", one.pattern) for one in sets]
    if len({*map(len, split)}) > 1 or len({one.samples[0].values.shape[1] for one in sets}) > 1:
        return None
    words = [own[0] if len({*own}) == 1 else "*" for own in zip(*split, strict=True)]
    pattern = "".join(words)
    return pattern if "{subject}" in pattern and words[-1] != "*" else None


def _readings(name: str) -> Iterator[tuple[str, str]]:
    """Each stretch of a path that could be an id, and the patterns that it would make."""
    stem, suffix = os.path.splitext(name)
    for component in stem.split("/"):
        words = list(re.finditer(r"[^\W\d_]+|\d+", component))[:12]
        spans = {
            component[a.start() : b.end()] for i, a in enumerate(words) for b in words[i : i + 6]
        }
        lettered = {component, *component.split("_")}  # an id need not have a digit
        for span in {span for span in spans if re.search(r"\d", span)} | lettered - {""}:
            pattern = re.sub(rf"(?<!\d){re.escape(span)}(?!\d)", "\0", stem)
            # A run's number may equal the id by chance, so it is a wildcard either way.
            pattern = re.sub(SESSION, r"\1\3*", pattern)
            if "\0" in pattern and not re.search(r"\*\0|\0\*", pattern):
                parts = (pattern.replace("\0", "{subject}") + suffix).split("/")
                yield span, "/".join(parts)
                for open_from in range(len(parts) - 1):  # folders by site or by group
                    opened = [
                        "*" if open_from <= i < len(parts) - 1 and not re.search("[{*]", p) else p
                        for i, p in enumerate(parts)
                    ]
                    yield span, "/".join(opened)
