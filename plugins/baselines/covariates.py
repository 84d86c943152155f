"""Controls that see no brain signal: logistic regression on phenotypes, site, motion or length."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import NDArray

from ...registry import Between, Context, Input, Scaler, State, Subjects
from ...registry.numerics import sigmoid


@dataclass(kw_only=True)
class Covariates:
    c: Annotated[float, Between(1e-6, 1e6)] = 1.0  # the inverse strength of the L2 penalty

    needs: ClassVar[tuple[Input, ...]]

    def measures(self, subjects: Subjects) -> NDArray[np.float64]:
        return subjects.phenotypes

    def design(self, subjects: Subjects) -> NDArray[np.float64]:
        """Scaled measures, then a column for each site that training saw."""
        at_site = [subjects.sites == site for site in self.sites]
        return np.column_stack([self.scaler(self.measures(subjects)), *at_site])

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None:
        from sklearn.linear_model import LogisticRegression

        known = train + validation
        self.scaler = Scaler.fit(self.measures(known))
        self.sites: list[str] = np.unique(known.sites).tolist() if known.has("site") else []
        fitted = LogisticRegression(alpha=1 / self.c, max_iter=1000)
        fitted.fit(self.design(known), known.labels)
        self.weights, self.intercept = fitted.coef_[0], float(fitted.intercept_[0])

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        return sigmoid((self.design(subjects) * self.weights).sum(1) + self.intercept)

    def state(self) -> State:
        arrays = {"weights": self.weights, **self.scaler.arrays()}
        return State(arrays, {"intercept": self.intercept, "sites": self.sites})

    def restore(self, state: State, context: Context) -> None:
        self.scaler, self.weights = Scaler.restore(state.arrays), state.arrays["weights"]
        self.intercept, self.sites = state.values["intercept"], state.values["sites"]


class Pheno(Covariates):
    """L2 logistic regression on the phenotypes."""

    version = 1
    deterministic = True
    needs = ("phenotypes",)


class PhenoSite(Covariates):
    """L2 logistic regression on the phenotypes and the site."""

    version = 1
    deterministic = True
    needs = ("phenotypes", "site")


class Motion(Covariates):
    """L2 logistic regression on mean head motion."""

    version = 1
    deterministic = True
    needs = ("motion",)

    def measures(self, subjects: Subjects) -> NDArray[np.float64]:
        return subjects.motion[:, None]


class Sex(Covariates):
    """L2 logistic regression on sex alone."""

    version = 1
    deterministic = True
    needs = ()
    covariates = ("sex",)

    def measures(self, subjects: Subjects) -> NDArray[np.float64]:
        return subjects.covariates["sex"]


class Length(Covariates):
    """L2 logistic regression on how many frames were scanned, and in how many runs."""

    version = 1
    deterministic = True
    needs = ("series",)

    def measures(self, subjects: Subjects) -> NDArray[np.float64]:
        return np.log([(sum(len(run.series) for run in runs), len(runs)) for runs in subjects.runs])
