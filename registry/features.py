"""Estimators that read a vector for each subject, and the one way in which they get it."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from .connectivity import Kind, connectivity, edges, fit_tangents, tangents
from .numerics import Array
from .protocols import Correction, State
from .reuse import reused
from .subjects import Input, Subjects

MATRICES: dict[str, Kind] = {"corr": "correlation", "partial": "partial", "tangent": "covariance"}


class OnFeatures:
    """By default the features are the edges of a matrix. Corrections can be added to its name."""

    kind: Kind = "correlation"  # of matrix. Covariances are taken into their tangent space.
    needs: ClassVar[tuple[Input, ...]] = ("series",)
    takes: ClassVar[tuple[str, ...]] = ("corrections",)
    corrections: Mapping[str, Correction] = {}  # the harness sets these
    whitening: Array | None = None  # of the tangent space

    def measured(self, subjects: Subjects) -> Any:
        """Subjects × features, before any correction."""
        matrices = connectivity(subjects.runs, self.kind)
        return edges(matrices if self.whitening is None else tangents(matrices, self.whitening))

    def fit_features(self, known: Subjects) -> Any:
        """Learn the tangent space and the corrections from these subjects, and apply them."""

        def fitted() -> tuple[Any, Array | None]:
            if self.kind != "covariance":
                return self.measured(known), None
            found, whitening = fit_tangents(connectivity(known.runs, "covariance"))
            return edges(found), whitening

        features, self.whitening = reused("fit", [type(self), *known.runs], fitted)
        for correction in self.corrections.values():
            correction.fit(features, known.covariates)
            features = correction.correct(features, known.covariates)
        return features

    def features(self, subjects: Subjects) -> Any:
        sources = [type(self), self.whitening, *subjects.runs]
        features = reused("apply", sources, lambda: self.measured(subjects))
        for correction in self.corrections.values():
            features = correction.correct(features, subjects.covariates)
        return features

    def with_features(self, own: State) -> State:
        """The estimator's own state, and all that `fit_features` learned."""
        arrays, values = dict(own.arrays), dict(own.values)
        if self.whitening is not None:
            arrays["whitening"] = np.asarray(self.whitening)
        for word, correction in self.corrections.items():
            state = correction.state()
            arrays |= {f"{word}/{name}": array for name, array in state.arrays.items()}
            values[f"{word}/"] = dict(state.values)
        return State(arrays, values)

    def restore_features(self, state: State) -> None:
        self.whitening = state.arrays.get("whitening")
        for word, correction in self.corrections.items():
            own = {
                k.partition("/")[2]: a for k, a in state.arrays.items() if k.startswith(f"{word}/")
            }
            correction.restore(State(own, state.values[f"{word}/"]))
