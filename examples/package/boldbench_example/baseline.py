"""An estimator that is not a network."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from boldbench.registry import Context, State, Subjects
from boldbench.registry.connectivity import connectivity, edges


class Centroid:
    """Whether a subject's correlations are nearer to the mean case or to the mean control."""

    version = 1
    deterministic = True
    needs = ("series",)

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None:
        known = train + validation
        features = edges(connectivity(known.runs))
        self.means = np.stack([features[known.labels == label].mean(0) for label in (0, 1)])

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        features = edges(connectivity(subjects.runs)).astype(float)
        to_control, to_case = (np.linalg.norm(features - mean, axis=1) for mean in self.means)
        return expit(to_control - to_case)

    def state(self) -> State:
        return State({"means": self.means})

    def restore(self, state: State, context: Context) -> None:
        self.means = state.arrays["means"]
