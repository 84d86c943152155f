"""A permutation test's shuffled labels, and what its draws add up to."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...registry import BenchError
from ...registry.io.writing import save_file
from ..output.drawing import BLUE, GREY, short
from ..output.words import p_value
from .experiment import SplitCohort
from .formats import decode, encode, typed


class Shuffler:
    """Labels move within a site and a test fold, so each draw's folds are as balanced as the true.

    A family's labels move together, to another family of its size.
    """

    def __init__(self, data: SplitCohort) -> None:
        subjects = data.cohort.subjects
        self.labels = np.array([subject.label for subject in subjects])
        first_fold = {row: i for i, fold in reversed([*enumerate(data.folds)]) for row in fold.test}
        families, alike = defaultdict(list), defaultdict(list)
        for row, family in enumerate(data.families):
            families[family].append(row)
        for rows in families.values():
            alike[(*((subjects[row].site, first_fold.get(row)) for row in rows),)].append(rows)
        self.blocks = [*map(np.array, alike.values())]  # each is families × members

    def __call__(self, draw: int) -> NDArray[np.int64]:
        seed = int.from_bytes(hashlib.sha256(f"permutation {draw}".encode()).digest()[:4])
        rng, labels = np.random.RandomState(seed), self.labels.copy()  # whose stream never changes
        for rows in self.blocks:
            labels[rows] = self.labels[rows[rng.permutation(len(rows))]]
        return labels


@dataclass(frozen=True)
class Null:
    """The AUC within site of the true labels, and of each draw."""

    observed: float
    draws: list[float]

    @property
    def p(self) -> float:
        return (1 + sum(draw >= self.observed - 1e-9 for draw in self.draws)) / (
            len(self.draws) + 1
        )

    def save(self, path: Path) -> None:
        save_file(path, encode(self))

    @classmethod
    def read(cls, path: Path) -> "Null":
        try:
            return typed(cls, decode(path)[1])
        except (OSError, ValueError) as error:
            raise BenchError(
                f"{path} is damaged ({error}). Delete it, and run this again."
            ) from error

    def draw(self, axes: Any, title: str) -> None:
        axes.hist(
            self.draws,
            min(len(self.draws) // 5 + 3, 30),
            color=GREY,
            alpha=0.6,
            label="shuffled labels",
        )
        axes.axvline(self.observed, color=BLUE, label=f"true labels: {self.observed:.3f}")
        axes.set(xlabel="AUC within site", ylabel="Draws")
        axes.yaxis.get_major_locator().set_params(integer=True)
        axes.set_title(f"{short(title)}\n{p_value(self.p)}, from {len(self.draws)} permutations")
        axes.legend(loc="upper left")
