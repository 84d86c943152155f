"""Convolutions over space and time, on short clips of a run."""

from torch import Tensor

from ....registry import Network, Recipe
from ....registry.nn import Batch
from ._base import OnImages
from ._layers import Built, ClipScores

CLIP = 4  # frames


class MeanOfClips(ClipScores):
    def forward(self, batch: Batch) -> Tensor:  # type: ignore[override]
        return super().forward(batch.series).mean(1)


class Cnn4dLike(OnImages):
    """Short clips go through 3-D convolutions that also span time, and their scores averaged."""

    version = 2
    recipe = Recipe(batch_size=8, crop=8 * CLIP, test_crops=4, random_sign=True)
    citation = "After Mao et al. 2019"
    decided = (
        *OnImages.decided,
        f"Clips have {CLIP} frames and follow one another. The first convolution spans all of a "
        "clip's frames, and the other two only space.",
        "Crops get a random sign, as in this project's own recipe.",
    )

    def network(self) -> Network:
        return Built(lambda shape: MeanOfClips(min(CLIP, shape.frames), self.grid.shape))
