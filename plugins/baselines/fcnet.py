"""FCNet: connectivity learned without the diagnosis, then feature selection and an SVM."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from ...registry import Context, Network, Parts, Recipe, Shape, State, Subjects
from ...registry.connectivity import connectivity, edges, spread_over_rois
from ...registry.nn import Batch
from ...registry.numerics import sigmoid
from ...registry.threads import one_blas_thread
from ._linear import Linear, fit_linear
from .deepfmri import PairSimilarity

PENALTY = 0.3  # of the elastic net, as a share of the least that would select nothing


class SameCluster(PairSimilarity):
    together: Tensor

    def __init__(self, clusters: NDArray[np.int64]) -> None:
        super().__init__(len(clusters))
        together = torch.tensor(edges(np.equal.outer(clusters, clusters)), dtype=torch.float32)
        self.register_buffer("together", together, persistent=False)
        self.odds = (len(together) - together.sum().item() + 1) / (together.sum().item() + 1)

    def loss(self, batch: Batch, labels: Tensor) -> Tensor:
        logits = self(batch).float()
        weights = 1 + (self.odds - 1) * self.together  # so that both kinds of pair count evenly
        return F.binary_cross_entropy_with_logits(logits, self.together.expand_as(logits), weights)


@dataclass(frozen=True)
class Siamese(Network):
    clusters: NDArray[np.int64]

    reads = "series"
    pretext = True

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        return SameCluster(self.clusters)


class FcNet:
    """DeepFMRI's pair network, taught which ROIs cluster, then an elastic net and a linear SVM."""

    version = 1
    needs = ("series",)
    reads = "series"
    recipe = Recipe(crop=None)
    citation = "Riaz et al. 2017"
    approximate = "only its layers are confirmed."
    decided = (
        "The clusters come from affinity propagation on the training subjects' mean correlations.",
        f"The elastic net is half L1, at {PENALTY} of the penalty that would select nothing.",
        "The SVM's C is chosen as `tangent` chooses it, and the recipe is this project's default.",
    )

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None:
        self.clusters = _clusters(connectivity(train.runs).mean(0))
        self.pairs = context.trainer(Siamese(self.clusters), "fcnet")
        self.pairs.fit(train, validation, context)
        known = train + validation
        features = sigmoid(self.pairs.outputs(known))
        self.selected = _select(features[: len(train)], train.labels)
        self.linear = fit_linear(features[:, self.selected], known.labels, len(train), "svm")

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        return self.linear(sigmoid(self.pairs.outputs(subjects))[:, self.selected])

    def contributions(self, subjects: Subjects) -> NDArray[np.float32]:
        features = sigmoid(self.pairs.outputs(subjects))
        weights = np.zeros(features.shape[1])
        weights[self.selected] = self.linear.weights
        return spread_over_rois(features * weights, len(self.clusters))

    def state(self) -> State:
        pairs, linear = self.pairs.state(), self.linear.state()
        own = {"clusters": self.clusters, "selected": self.selected}
        return State({**pairs.arrays, **linear.arrays, **own}, {**pairs.values, **linear.values})

    def restore(self, state: State, context: Context) -> None:
        self.clusters, self.selected = state.arrays["clusters"], state.arrays["selected"]
        self.pairs = context.trainer(Siamese(self.clusters), "fcnet")
        self.pairs.restore(state, context)
        self.linear = Linear.restore(state)


def _clusters(correlations: NDArray[Any]) -> NDArray[np.int64]:
    from sklearn.cluster import affinity_propagation

    similarities = correlations.astype(np.float64)
    return affinity_propagation(similarities, damping=0.9, max_iter=2000, random_state=0)[1]


def _select(features: NDArray[np.float64], labels: NDArray[np.int64]) -> NDArray[np.intp]:
    from sklearn.linear_model import ElasticNet

    scaled = (features - features.mean(0)) / np.maximum(features.std(0), 1e-12)
    with one_blas_thread(), warnings.catch_warnings(action="ignore"):  # only the support matters
        emptying = 2 * np.abs(scaled.T @ (labels - labels.mean())).max() / len(labels)
        fitted = ElasticNet(max(PENALTY * emptying, 1e-9), l1_ratio=0.5).fit(scaled, labels)
    return np.flatnonzero(fitted.coef_) if fitted.coef_.any() else np.arange(features.shape[1])
