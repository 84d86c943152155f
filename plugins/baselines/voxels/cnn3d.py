"""A 3-D CNN on two maps of each run."""

from torch import Tensor

from ....registry import Network, Recipe
from ....registry.images import Derive
from ....registry.nn import Batch
from ._base import OnImages
from ._layers import Built, Cnn3d
from .maps import standard_maps


class OnMaps(Cnn3d):
    def forward(self, batch: Batch) -> Tensor:  # type: ignore[override]
        return super().forward(batch.series)


class Cnn3dLike(OnImages):
    """Three 3-D convolutions on a run's fALFF and ReHo, then two dense layers."""

    version = 1
    recipe = Recipe(batch_size=16, crop=2)  # a run is its two maps
    citation = "After Zou et al. 2017"
    decided = (
        *OnImages.decided,
        "The original also reads grey-matter density, which a functional run does not give.",
        "fALFF is of 0.01 to 0.08 Hz, at a TR of 2 s where none is known. It says little of a run "
        "that has been band-passed. Both maps are made on the model's grid, and are its channels.",
    )

    def derive(self) -> Derive:
        return standard_maps

    def network(self) -> Network:
        return Built(lambda shape: OnMaps(shape.frames, self.grid.shape))
