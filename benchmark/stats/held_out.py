"""The test: who is scored. It holds labels, so it is never published."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Row = tuple[str, int, str, int, str, float | None, str]  # as the columns below


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A row for each subject and fold that tests them, by id and then by fold."""

    subject: NDArray[np.str_]
    fold: NDArray[np.int64]
    family: NDArray[np.str_]
    label: NDArray[np.int64]
    site: NDArray[np.str_]
    motion: NDArray[np.float64]
    match: NDArray[np.str_] | None = None  # as in `Cohort.matches`
    knows_families: bool = True  # format 1 did not store them

    @classmethod
    def of(cls, rows: Iterable[Row], knows_families: bool = True) -> "HeldOut":
        columns = zip(*sorted(rows, key=lambda row: row[:2]), strict=True)
        subject, fold, family, label, site, motion, match = map(np.array, columns)
        return cls(subject, fold, family, label, site, motion.astype(float), match, knows_families)

    @functools.cached_property
    def cell(self) -> NDArray[np.int64]:
        """A number for each fold and site."""
        return cells(self.fold, self.site)

    @functools.cached_property
    def people(self) -> NDArray[np.intp]:
        """One row of each subject, however many folds test them."""
        return np.unique(self.subject, return_index=True)[1]

    @functools.cached_property
    def weight(self) -> NDArray[np.float64]:
        return once_each(self.subject)

    @property
    def detail(self) -> tuple[bool, int, int]:
        """Of two accounts of one test, the greater is to be used."""
        matched = 0 if self.match is None else int((self.match != "").sum())
        return self.knows_families, int(np.isfinite(self.motion).sum()), matched

    def same_people(self, other: "HeldOut") -> bool:
        columns = ("subject", "fold", "label", "site")
        return all(np.array_equal(vars(self)[name], vars(other)[name]) for name in columns)


def cells(fold: NDArray[np.int64], site: NDArray[np.str_]) -> NDArray[np.int64]:
    sites, number = np.unique(site, return_inverse=True)
    return fold * len(sites) + number


def matched_cells(
    cell: NDArray[np.int64], match: NDArray[np.str_] | None, label: NDArray[np.int64]
) -> NDArray[np.int64] | None:
    """Each cell parted by `match`. Where that is not known, nobody is paired."""
    if match is None or (match == "").all():
        return None
    return np.where(match == "", -1 - label, cells(cell, match))


def once_each(subject: NDArray[np.str_]) -> NDArray[np.float64]:
    """Weights for rows, which add up to one for each subject."""
    _, person, times = np.unique(subject, return_inverse=True, return_counts=True)
    return 1 / times[person]
