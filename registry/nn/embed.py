"""Giving an embedding the view of a batch that it reads."""

from torch import Tensor, nn

from ..errors import BenchError
from ..protocols import Axis, Embedding, Shape
from ..traits import traits
from .batch import Batch


class Embed(nn.Module):
    """From a batch to (subject, token, width). A time token is a frame, an ROI token a series."""

    def __init__(self, embedding: Embedding, axis: Axis, shape: Shape, width: int) -> None:
        super().__init__()
        self.axis, self.reads = axis, traits(embedding).reads
        if shape.whole and axis == "roi" and self.reads == "crops":
            raise BenchError(
                f"The embedding {type(embedding).__name__} needs series of one length, "
                "and this network reads whole series, whose lengths vary."
            )
        features = shape.rois if self.reads == "connectivity" else shape.features(axis)
        self.layers = embedding.build(features, width)

    def forward(self, batch: Batch) -> Tensor:
        if self.reads == "connectivity":
            return self.layers(batch.connectivity)
        if self.axis == "time":
            return self.layers(batch.series)
        return batch.by_length(lambda piece: self.layers(piece.series.mT))
