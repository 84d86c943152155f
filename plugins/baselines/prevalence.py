"""Controls that know only how common the diagnosis is."""

import numpy as np
from numpy.typing import NDArray

from ...registry import Context, Input, State, Subjects


class Majority:
    """Everyone gets the share of cases among the training subjects."""

    version = 1
    deterministic = True
    needs: tuple[Input, ...] = ()

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None:
        self.overall = float((train + validation).labels.mean())

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        return np.full(len(subjects), self.overall)

    def state(self) -> State:
        return State(values={"overall": self.overall})

    def restore(self, state: State, context: Context) -> None:
        self.overall = state.values["overall"]


class Site(Majority):
    """Everyone gets the share of cases at their site, or overall where the site is new."""

    version = 1
    deterministic = True
    needs = ("site",)

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None:
        super().fit(train, validation, context)
        known = train + validation
        self.by_site = {
            str(site): float(known.labels[known.sites == site].mean())
            for site in np.unique(known.sites)
        }

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        return np.array([self.by_site.get(site, self.overall) for site in subjects.sites])

    def state(self) -> State:
        return State(values={"overall": self.overall, "by_site": self.by_site})

    def restore(self, state: State, context: Context) -> None:
        super().restore(state, context)
        self.by_site = state.values["by_site"]
