"""The separated-channel CNN: one CNN reads each ROI's whole series (its paper's section 2.4)."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from einops import rearrange
from torch import Tensor, nn

from ...registry import BenchError, Between, Network, Parts, Recipe, Shape, reads_encoder
from ...registry.nn import Batch, ConvolveLeaky, Embed, compute, in_float32
from .._development import DEVELOPMENT
from ..embeddings.convolutional import Taps

CHANNELS = (32, 64, 96, 96)  # of the convolutions before the last, which has the model's width
POOLED = 2  # the first two convolutions are max-pooled
SLOPE = 0.1  # of each LeakyReLU


class SeriesCnn(nn.Module):
    """Unpadded convolutions of one ROI's series, then the mean over time."""

    def __init__(self, frames: int, channels: list[int], taps: int) -> None:
        super().__init__()
        sizes, left = zip([1, *channels], channels, strict=False), frames
        self.layers = nn.ModuleList(nn.Conv1d(given, made, taps) for given, made in sizes)
        self.pools = [2 if index < POOLED else 1 for index in range(len(channels))]
        for pool in self.pools:
            left = (left - taps + 1) // pool
        if left < 1:
            raise BenchError(
                f"A series of {frames} frames is too short for {len(channels)} unpadded "
                f"convolutions of {taps} taps. Use fewer of either, or set a longer crop."
            )

    def forward(self, series: Tensor) -> Tensor:
        features = rearrange(series, "subject roi frame -> (subject roi) frame 1")
        for layer, pool in zip(self.layers, self.pools, strict=True):
            assert isinstance(layer, nn.Conv1d)
            features = compute(
                ConvolveLeaky(features, layer.weight, layer.bias, pool, SLOPE, False)
            )
        return features.mean(1, dtype=series.dtype).unflatten(0, series.shape[:2])


@dataclass(frozen=True)
class OwnEmbedding:
    blocks: int
    taps: int

    axes = ("roi",)
    reads = "series"

    def build(self, features: int, width: int) -> nn.Module:
        return SeriesCnn(features, [*CHANNELS[: self.blocks - 1], width], self.taps)


class Flattened(nn.Linear):
    """The paper's classifier: one layer over all the ROIs' features."""

    def __init__(self, features: int, standardize: bool) -> None:
        super().__init__(features, 1)
        self.standardize = standardize

    def forward(self, tokens: Tensor, phenotypes: Tensor) -> Tensor:  # type: ignore[override]
        with in_float32(tokens):
            tokens = tokens.to(self.weight.dtype)
            if self.standardize:
                tokens = across_rois(tokens) / math.sqrt(self.in_features)
            return super().forward(tokens.flatten(1)).squeeze(1)


def across_rois(tokens: Tensor) -> Tensor:
    """Each feature of (subject, ROI, feature), with a mean of 0 and a variance of 1 over ROIs."""
    centred = tokens - tokens.mean(1, keepdim=True)
    return centred * torch.rsqrt(centred.square().mean(1, keepdim=True) + 1e-5)


class SeparatedChannels(nn.Module):
    def __init__(
        self, embed: Embed, decoder: nn.Module | None, head: nn.Module, standardize: bool
    ) -> None:
        super().__init__()
        self.embed, self.decoder, self.head, self.standardize = embed, decoder, head, standardize
        for name, weight in self.named_parameters():
            if weight.ndim > 1:
                nn.init.xavier_uniform_(weight)
            elif "bias" in name:
                nn.init.zeros_(weight)

    def forward(self, batch: Batch) -> Tensor:
        tokens = self.embed(batch)
        if self.decoder is not None:
            tokens = self.decoder(across_rois(tokens) if self.standardize else tokens, None)
        return self.head(tokens, batch.phenotypes)


@dataclass(frozen=True, kw_only=True)
class ScCnn(Network):
    """One CNN turns each ROI's whole series into a vector, and a linear layer reads them all."""

    width: Annotated[int, Between(2, 2048)] = 96  # of an ROI's vector
    blocks: Annotated[int, Between(2, 5)] = 4
    kernel: Taps = 3
    standardize: bool = True

    version = 2
    recipe = Recipe(optimizer="adam", lr=0.01, balanced=True, crop=None)
    reads = "series"
    takes = ("embeddings", "masks", "decoders", "heads")
    axes = ("roi",)
    citation = "Zhang et al. 2020, doi:10.3390/e22080893"
    developed_on: ClassVar = DEVELOPMENT
    decided = (
        "The text gives no layer sizes, so they are those that two public re-implementations "
        "share: unpadded convolutions of 32, 64, 96 and 96 channels and 3 taps, with LeakyReLU "
        "0.1, and max-pooling by 2 after the first two.",
        "A departure, which standardize=false undoes: before the decoder and the last layer, each "
        "feature is standardised over the subject's ROIs, and the last layer's inputs are divided "
        "by the square root of their number. Without that, training diverges at the paper's rate.",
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
        if parts.decoder and reads_encoder(parts.decoder):
            raise BenchError(
                f"The decoder {type(parts.decoder).__name__} reads an encoder, and sc_cnn has none."
            )
        return SeparatedChannels(
            Embed(added or OwnEmbedding(self.blocks, self.kernel), "roi", shape, self.width),
            parts.decoder and parts.decoder.build("roi", self.width, 4 * self.width, 0.0),
            parts.head.build(self.width, 0)
            if parts.head
            else Flattened(shape.rois * self.width, self.standardize),
            self.standardize,
        )
