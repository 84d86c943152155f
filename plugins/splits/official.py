"""The split that a cohort was published with."""

from dataclasses import dataclass

from ...registry import BenchError, Cohort, Fold, Seed


@dataclass(frozen=True, kw_only=True)
class Official:
    """The cohort's published training and test sets."""

    seed: Seed = 0  # chooses who validates

    default = True
    published = True  # so nobody may be moved across it, even to join a copy of their scan

    def split(self, cohort: Cohort) -> list[Fold]:
        if not cohort.holdout:
            raise BenchError(
                f"The official split of {cohort.name} cannot be made. {cohort.no_official} "
                "The splits kfold and loso use the subjects that are here."
            )
        test = [row for row, subject in enumerate(cohort.subjects) if subject.id in cohort.holdout]
        return [Fold.holding_out(cohort, test, self.seed)]
