"""A spatiotemporal attention autoencoder, whose codes give spatial maps and their time courses."""

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from ....registry import Context, Network, Recipe, Run, State, Subjects
from ....registry.connectivity import connectivity, edges
from ....registry.nn import Batch
from ....registry.numerics import Array
from .._linear import Linear, fit_linear
from ._base import OnImages
from ._layers import Built

WIDE, NARROW, CODES = 512, 128, 64
AT_ONCE = 4  # subjects whose sums are held


class OverTime(nn.Module):
    """One head of self-attention between frames, beside each frame's own value."""

    def __init__(self, given: int, made: int) -> None:
        super().__init__()
        self.project = nn.Linear(given, 3 * made, bias=False)

    def forward(self, frames: Tensor) -> Tensor:
        query, key, value = self.project(frames).chunk(3, 2)
        return value + F.scaled_dot_product_attention(query, key, value)


class Autoencoder(nn.Module):
    inside: Tensor

    def __init__(self, mask: NDArray[np.bool_]) -> None:
        super().__init__()
        self.register_buffer("inside", torch.tensor(np.flatnonzero(mask)), persistent=False)
        voxels = len(self.inside)
        self.encoder = nn.Sequential(
            nn.Linear(voxels, WIDE),
            nn.Tanh(),
            nn.Linear(WIDE, NARROW),
            nn.Tanh(),
            OverTime(NARROW, CODES),
        )
        self.decoder = nn.Sequential(
            OverTime(CODES, NARROW), nn.Linear(NARROW, WIDE), nn.Tanh(), nn.Linear(WIDE, voxels)
        )

    def loss(self, batch: Batch, labels: Tensor) -> Tensor:
        frames = batch.series.index_select(2, self.inside)
        return F.mse_loss(self.decoder(self.encoder(frames)).float(), frames)

    def forward(self, batch: Batch) -> Tensor:
        """Zᵀ[Z X], from which the frames X are regressed on their codes Z."""
        frames = batch.series.index_select(2, self.inside)
        codes = self.encoder(frames)
        return (codes.mT @ torch.cat([codes, frames], 2)).flatten(1)


class Pretext(Built):
    pretext = True
    interacts = True  # its two large layers are quicker on a whole batch than on chunks


class StaaeLike(OnImages):
    """An autoencoder's codes give spatial maps, and a classifier reads their connectivity."""

    version = 1
    recipe = Recipe(
        optimizer="adam", weight_decay=0, batch_size=8, crop=32, epochs=20, test_crops=2
    )
    citation = "After Dong et al. 2020, and Qiang et al. 2022"
    approximate = "only its autoencoder's layers are confirmed."
    decided = (
        *OnImages.decided,
        "Attention is added to each frame's own value, since alone it gives all frames one code.",
        "Maps come from a ridge regression of the training frames on their codes, and a run's "
        "time courses from regressing it on the maps.",
        "The classifier is that of corr, on the time courses' correlations.",
    )

    def network(self) -> Network:
        return Pretext(lambda shape: Autoencoder(self.mask))

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None:
        super().fit(train, validation, context)
        runs = self.voxels(train)
        groups = (runs[start : start + AT_ONCE] for start in range(0, len(runs), AT_ONCE))
        sums = np.reshape(sum(self.trainer.outputs(group).sum(0) for group in groups), (CODES, -1))
        maps = _ridge(sums[:, :CODES], sums[:, CODES:])
        self.unmixing = _ridge(maps @ maps.T, maps).astype(np.float32)
        known = train + validation
        self.linear = fit_linear(self._features(known), known.labels, len(train), "logistic")

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        return self.linear(self._features(subjects))

    def state(self) -> State:
        own, linear = super().state(), self.linear.state()
        arrays = {**own.arrays, **linear.arrays, "unmixing": self.unmixing}
        return State(arrays, {**own.values, **linear.values})

    def restore(self, state: State, context: Context) -> None:
        super().restore(state, context)
        self.unmixing, self.linear = state.arrays["unmixing"], Linear.restore(state)

    def _features(self, subjects: Subjects) -> Array:
        courses = [
            [Run(run.series[:][:, self.mask] @ self.unmixing.T) for run in own]
            for own in self.voxels(subjects).runs
        ]
        return edges(connectivity(courses, "correlation"))


def _ridge(products: Array, targets: Array) -> Array:
    penalty = 1e-2 * np.trace(products) / len(products)
    return np.linalg.solve(products + penalty * np.eye(len(products)), targets)
