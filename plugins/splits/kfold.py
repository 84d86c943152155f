"""Cross-validation over all labelled subjects."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from ...registry import Between, Cohort, Fold, Seed, stratify


@dataclass(frozen=True)
class KFold:
    """Folds that are alike in label and site."""

    folds: Annotated[int, Between(2, 100)] = 5
    _: KW_ONLY
    seed: Seed = 0

    default = True

    def split(self, cohort: Cohort) -> list[Fold]:
        parts = stratify(cohort, range(len(cohort)), self.folds, f"test {self.seed}")
        return [Fold.holding_out(cohort, part, self.seed) for part in parts]
