"""The separated-channel CNN: one CNN reads each ROI's whole series (its paper's section 2.4)."""

from dataclasses import dataclass
from typing import Annotated

from torch import Tensor, nn

from ...registry import BenchError, Between, Network, Parts, Recipe, Shape, reads_encoder
from ...registry.nn import Batch, Embed, in_float32
from ..embeddings.convolutional import Conv, Taps


class Flattened(nn.Linear):
    """The paper's classifier: one layer over all the ROIs' features."""

    def forward(self, tokens: Tensor, phenotypes: Tensor) -> Tensor:  # type: ignore[override]
        with in_float32(tokens):
            return super().forward(tokens.flatten(1).to(self.weight.dtype)).squeeze(1)


class SeparatedChannels(nn.Module):
    def __init__(self, embed: Embed, decoder: nn.Module | None, head: nn.Module) -> None:
        super().__init__()
        self.embed, self.decoder, self.head = embed, decoder, head
        for name, weight in self.named_parameters():
            if weight.ndim > 1:
                nn.init.xavier_uniform_(weight)
            elif "bias" in name:
                nn.init.zeros_(weight)

    def forward(self, batch: Batch) -> Tensor:
        tokens = self.embed(batch)
        if self.decoder is not None:
            tokens = self.decoder(tokens, None)
        return self.head(tokens, batch.phenotypes)


@dataclass(frozen=True, kw_only=True)
class ScCnn(Network):
    """One CNN turns each ROI's whole series into a vector, and a linear layer reads them all."""

    width: Annotated[int, Between(2, 2048)] = 32  # of an ROI's vector
    blocks: Annotated[int, Between(2, 5)] = 2
    kernel: Taps = 3

    version = 1
    recipe = Recipe(optimizer="adam", lr=0.01, balanced=True, crop=None)
    reads = "series"
    takes = ("embeddings", "masks", "decoders", "heads")
    axes = ("roi",)
    citation = "Zhang et al. 2020, doi:10.3390/e22080893"
    decided = (
        "The text gives no layer sizes. The CNN is two GELU convolutions of 32 channels and 3 "
        "taps, pooled by 2 between: see docs/models.md for how these were chosen.",
        "L2 is 1e-4, and training stops after 60 epochs, or 10 without a better validation loss.",
        "An epoch draws as many subjects as training has, rounded up to whole batches. The "
        "validation loss weighs the two classes evenly, as the batches do.",
        "One logit and a sigmoid stand for the two-way softmax.",
        "The paper used NIAK's preprocessing, whose AAL series we found no release of.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        added = parts.embeddings.get("roi")
        if added and (self.blocks, self.kernel) != (ScCnn.blocks, ScCnn.kernel):
            raise BenchError(
                "The blocks and kernel of sc_cnn size its own CNN, which an embedding replaces. "
                "Set the embedding's, as in sc_cnn+conv:blocks=3,kernel=5."
            )
        embedding = added or Conv(self.blocks, kernel=self.kernel)
        if parts.decoder and reads_encoder(parts.decoder):
            raise BenchError(
                f"The decoder {type(parts.decoder).__name__} reads an encoder, and sc_cnn has none."
            )
        return SeparatedChannels(
            Embed(embedding, "roi", shape, self.width),
            parts.decoder and parts.decoder.build("roi", self.width, 4 * self.width, 0.0),
            parts.head.build(self.width, 0)
            if parts.head
            else Flattened(shape.rois * self.width, 1),
        )
