"""Connectivity, then a linear classifier: the field's hardest baselines to beat."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import NDArray

from ...registry import Between, Context, Input, State, Subjects
from ...registry.connectivity import (
    Kind,
    Matrices,
    connectivity,
    edges,
    fit_tangents,
    spread_over_rois,
    tangents,
)
from ._linear import Classifier, Linear, fit_linear


@dataclass(kw_only=True)
class Connectome:
    classifier: Classifier = "logistic"
    c: Annotated[float, Between(1e-6, 1e6)] | None = None  # chosen on validation, unless given

    kind: ClassVar[Kind]
    needs: ClassVar[tuple[Input, ...]] = ("series",)
    citation: ClassVar[str] = "Dadi et al. 2019"
    decided: ClassVar[tuple[str, ...]] = (
        "Covariance is Ledoit and Wolf's, as in nilearn, and the features are the edges.",
        "The features share one scale. C is the one of 11, from 0.1 to 10,000, with the least "
        "validation loss. The model is then fitted to training and validation together.",
    )

    def fit_matrices(self, subjects: Subjects) -> Matrices:
        return self.matrices(subjects)

    def matrices(self, subjects: Subjects) -> Matrices:
        return connectivity(subjects.runs, self.kind)

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None:
        known = train + validation
        features = edges(self.fit_matrices(known))
        self.linear = fit_linear(features, known.labels, len(train), self.classifier, self.c)

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        return self.linear(edges(self.matrices(subjects)))

    def contributions(self, subjects: Subjects) -> Matrices:
        matrices = self.matrices(subjects)
        return spread_over_rois(edges(matrices) * self.linear.weights, matrices.shape[1])

    def state(self) -> State:
        return self.linear.state()

    def restore(self, state: State, context: Context) -> None:
        self.linear = Linear.restore(state)


class Correlation(Connectome):
    """A linear classifier on correlations."""

    version = 1
    deterministic = True
    kind = "correlation"


class Partial(Connectome):
    """A linear classifier on partial correlations."""

    version = 1
    deterministic = True
    kind = "partial"


class Tangent(Connectome):
    """A linear classifier on covariances, in the tangent space at their geometric mean."""

    version = 1
    deterministic = True
    kind = "covariance"
    citation = f"Varoquaux et al. 2010; {Connectome.citation}"

    def fit_matrices(self, subjects: Subjects) -> Matrices:
        found, self.whitening = fit_tangents(super().matrices(subjects))
        return found

    def matrices(self, subjects: Subjects) -> Matrices:
        return tangents(super().matrices(subjects), self.whitening)

    def state(self) -> State:
        linear = super().state()
        return State({**linear.arrays, "whitening": self.whitening}, linear.values)

    def restore(self, state: State, context: Context) -> None:
        super().restore(state, context)
        self.whitening = state.arrays["whitening"]
