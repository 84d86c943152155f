"""Multiple-instance learning: a run is a bag of segments, of which only some show the disorder."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ....registry import Network
from ....registry.nn import Batch
from ._base import OnImages
from ._layers import Built, ClipScores
from .cnn4d import CLIP, Cnn4dLike


def key_segments(logits: Tensor) -> Tensor:
    """The expectation step: those at or above their bag's mean score."""
    scores = logits.detach().sigmoid()
    return scores >= torch.minimum(scores.mean(1, keepdim=True), scores.amax(1, keepdim=True))


class KeySegments(ClipScores):
    def forward(self, batch: Batch) -> Tensor:  # type: ignore[override]
        logits = super().forward(batch.series)
        key = key_segments(logits)
        return (logits * key).sum(1) / key.sum(1)

    def loss(self, batch: Batch, labels: Tensor) -> Tensor:
        """The maximisation step: a case's key segments are cases, and all a control's are not."""
        logits = super().forward(batch.series)
        counted = key_segments(logits) | (labels[:, None] < 0.5)
        each = F.binary_cross_entropy_with_logits(
            logits, labels[:, None].expand_as(logits), reduction="none"
        )
        return ((each * counted).sum(1) / counted.sum(1)).mean()


class EmMiLike(OnImages):
    """The network of cnn4d_like, trained on the segments that expectation-maximisation picks."""

    version = 2
    recipe = Cnn4dLike.recipe
    citation = "After Dou et al. 2020"
    decided = (
        *Cnn4dLike.decided,
        "A bag is a crop. Its threshold is its own mean score, and the two steps alternate in "
        "every batch. A subject's logit is the mean of their key segments'.",
    )

    def network(self) -> Network:
        return Built(lambda shape: KeySegments(min(CLIP, shape.frames), self.grid.shape))
