"""Regressing covariates out of every feature."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...registry import Scaler, State
from ...registry.numerics import Array


@dataclass(kw_only=True)
class Deconfound:
    """Takes out what a linear regression on training subjects predicts from the covariates."""

    of: str = "age/sex/motion"  # phenotypes, motion or site

    version = 1
    decided = ("A missing value is the training mean, so nothing is taken out for it.",)

    @property
    def covariates(self) -> list[str]:
        return self.of.split("/")

    def fit(self, features: Array, covariates: Mapping[str, Array]) -> None:
        self.sites = np.unique(covariates["site"]).tolist() if "site" in self.covariates else []
        self.scaler = Scaler.fit(self._columns(covariates))
        self.slopes = np.linalg.pinv(self.scaler(self._columns(covariates)), 1e-10) @ features

    def correct(self, features: Array, covariates: Mapping[str, Array]) -> Array:
        return features - self.scaler(self._columns(covariates)) @ self.slopes

    def state(self) -> State:
        return State({"slopes": self.slopes, **self.scaler.arrays()}, {"sites": self.sites})

    def restore(self, state: State) -> None:
        self.slopes, self.scaler = state.arrays["slopes"], Scaler.restore(state.arrays)
        self.sites = state.values["sites"]

    def _columns(self, covariates: Mapping[str, Array]) -> Array:
        given = (word for word in self.covariates if word in covariates)
        return np.hstack(
            [covariates[w] == self.sites if w == "site" else covariates[w] for w in given],
            dtype=float,
        )
