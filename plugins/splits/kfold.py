"""Cross-validation over all labelled subjects."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from ...registry import Between, Cohort, Fold, Seed, stratify


@dataclass(frozen=True)
class KFold:
    """Folds that are alike in label and site."""

    folds: Annotated[int, Between(2, 100)] = 5
    _: KW_ONLY
    seed: Seed = 0
    repeats: Annotated[int, Between(1, 100)] = 1  # each divides the cohort anew
    train: Annotated[float, Between(0.01, 1)] = 1.0  # the share of each training set that is used

    default = True

    def split(self, cohort: Cohort) -> list[Fold]:
        found: list[Fold] = []
        for repeat in range(self.repeats):
            draw = f"test {self.seed}" + (f" repeat {repeat}" if repeat else "")
            for part in stratify(cohort, range(len(cohort)), self.folds, draw):
                fold = Fold.holding_out(cohort, part, self.seed)
                train, validation = (
                    self._share(cohort, rows, f"{draw} {len(found)}")
                    for rows in (fold.train, fold.validation)
                )
                found.append(Fold(train, validation, fold.test))
        return found

    def _share(self, cohort: Cohort, rows: Sequence[int], draw: str) -> tuple[int, ...]:
        """Of the cases and of the controls. A smaller share is part of a larger one."""
        by_label = defaultdict(list)
        for row in sorted(rows, key=lambda row: _order(draw, cohort.subjects[row].id)):
            by_label[cohort.subjects[row].label].append(row)
        kept = (own[: math.ceil(self.train * len(own) - 1e-9)] for own in by_label.values())
        return tuple(sorted(row for own in kept for row in own))


def _order(draw: str, id: str) -> bytes:
    return hashlib.sha256(f"share {draw} {id}".encode()).digest()
