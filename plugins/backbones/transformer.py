"""The encoder-decoder transformer, and its encoder alone.

From "Local Temporal Feature Enhanced Transformer with ROI-rank Based Masking for Diagnosis of
ADHD", section 3.2 and Tables 3 and 4.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
from torch import Tensor, nn

from ...registry import Axis, Between, Input, Network, Parts, Rate, Recipe, Shape, reads_encoder
from ...registry.nn import Batch, Block, Embed, PreNorm, sinusoids


class Tokens(nn.Module):
    """One view of the series, embedded and given its positions."""

    positions: Tensor

    def __init__(self, axis: Axis, shape: Shape, parts: Parts, width: int) -> None:
        super().__init__()
        self.embed = Embed(parts.embeddings[axis], axis, shape, width)
        self.register_buffer("positions", sinusoids(shape.tokens(axis), width), persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        return self.embed(batch) + self.positions


class EncoderOnly(nn.Module):
    def __init__(self, encoder: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.encoder(batch), batch.phenotypes)


class EncoderAndDecoder(nn.Module):
    def __init__(
        self,
        encoder: nn.Module,
        tokens: Tokens,
        decoder: nn.Module,
        head: nn.Module,
        width: int,
        joined: bool,
    ) -> None:
        super().__init__()
        self.encoder, self.tokens, self.decoder = encoder, tokens, decoder
        self.norm, self.head, self.joined = PreNorm(width), head, joined

    def forward(self, batch: Batch) -> Tensor:
        memory = self.encoder(batch)
        decoded = self.norm(self.decoder(self.tokens(batch), memory))
        both = decoded if self.joined else torch.cat([memory, decoded], 1)
        return self.head(both, batch.phenotypes)


@dataclass(frozen=True, kw_only=True)
class Transformer(Network):
    width: Annotated[int, Between(2, 2048)] = 256
    hidden: Annotated[int, Between(1, 8192)] = 1024  # of each feed-forward network
    heads: Annotated[int, Between(1, 64)] = 8  # of the encoder
    depth: Annotated[int, Between(1, 24)] = 2  # of the encoder
    dropout: Rate = 0.1

    recipe: ClassVar[Recipe] = Recipe(
        optimizer="adam", lr=1e-5, weight_decay=0.0, batch_size=128, epochs=30, patience=None
    )
    accepts: ClassVar[tuple[Input, ...]] = ("phenotypes",)
    takes: ClassVar[tuple[str, ...]] = ("embeddings", "masks", "heads")
    defaults: ClassVar[str] = "linear+mlp"
    citation: ClassVar[str] = "Kim and Kwon 2025, arXiv:2504.11474"
    decided: ClassVar[tuple[str, ...]] = (
        "Every run is z-scored for each ROI. A flat ROI stays zero.",
        "Dropout is on each sub-layer's output, and each side ends in a LayerNorm.",
        "The initial normal is truncated at two deviations, and biases start at zero.",
        "Training draws one of a subject's runs, then a crop. Testing averages the runs' logits.",
        "A run shorter than the crop is padded by reflection.",
        "The loss is binary cross-entropy. Its own recipe keeps the epoch of least validation "
        "loss.",
        "A score above 0.5 counts as a case.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        encoder = self.encoder(self.axes[0], shape, parts)
        return EncoderOnly(encoder, parts.head.build(self.width, shape.phenotypes))

    def encoder(self, axis: Axis, shape: Shape, parts: Parts) -> nn.Module:
        blocks = [
            Block(self.width, self.heads, self.hidden, self.dropout, axis)
            for _ in range(self.depth)
        ]
        return nn.Sequential(Tokens(axis, shape, parts, self.width), *blocks, PreNorm(self.width))


class TimeEncoder(Transformer):
    """The transformer's encoder alone, with a token for each frame."""

    version = 1
    axes = ("time",)


class RoiEncoder(Transformer):
    """The transformer's encoder alone, with a token for each ROI."""

    version = 1
    axes = ("roi",)


@dataclass(frozen=True, kw_only=True)
class EncoderDecoder(Transformer):
    """A transformer that encodes frames and decodes ROIs. `reverse=true` swaps the two."""

    reverse: bool = False

    version = 1
    axes = ("time", "roi")
    takes = (*Transformer.takes, "decoders")
    defaults = "linear+coattn+mlp"
    decided = (
        *Transformer.decided,
        "After a decoder that does not read the encoder, the head pools the tokens of both.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        encoded, decoded = self.axes[::-1] if self.reverse else self.axes
        return EncoderAndDecoder(
            self.encoder(encoded, shape, parts),
            Tokens(decoded, shape, parts, self.width),
            parts.decoder.build(decoded, self.width, self.hidden, self.dropout),
            parts.head.build(self.width, shape.phenotypes),
            self.width,
            reads_encoder(parts.decoder),
        )
