"""Connectivity, then a linear classifier: the field's hardest baselines to beat."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from numpy.typing import NDArray

from ...registry import Between, Context, OnFeatures, State, Subjects
from ...registry.connectivity import Matrices, spread_over_rois
from ._linear import Classifier, Linear, fit_linear


@dataclass(kw_only=True)
class Connectome(OnFeatures):
    classifier: Classifier = "logistic"
    c: Annotated[float, Between(1e-6, 1e6)] | None = None  # chosen on validation, unless given

    citation: ClassVar[str] = "Dadi et al. 2019"
    decided: ClassVar[tuple[str, ...]] = (
        "Covariance is Ledoit and Wolf's, as in nilearn, and the features are the edges.",
        "The features share one scale. C is the one of 11, from 0.1 to 10,000, with the least "
        "validation loss. The model is then fitted to training and validation together.",
    )

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None:
        known = train + validation
        features = self.fit_features(known)
        self.linear = fit_linear(features, known.labels, len(train), self.classifier, self.c)

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        return self.linear(self.features(subjects))

    def contributions(self, subjects: Subjects) -> Matrices:
        rois = subjects.runs[0][0].series.shape[1]
        return spread_over_rois(self.features(subjects) * self.linear.weights, rois)

    def state(self) -> State:
        return self.with_features(self.linear.state())

    def restore(self, state: State, context: Context) -> None:
        self.restore_features(state)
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
