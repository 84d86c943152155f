"""A backbone, and a part of each kind to compose with it or with the built-in ones."""

import dataclasses
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from boldbench.registry import Axis, Count, Network, Parts, Preset, Recipe, Shape
from boldbench.registry.nn import Batch, Block, Embed, Mask, Pairs


class OneBlockModule(nn.Module):
    def __init__(self, shape: Shape, parts: Parts, width: int) -> None:
        super().__init__()
        self.embed = Embed(parts.embeddings["roi"], "roi", shape, width)
        self.block = Block(width, heads=1, hidden=width, dropout=0.1, axis="roi")
        self.head = parts.head.build(width, shape.phenotypes)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.block(self.embed(batch).float()), batch.phenotypes)


@dataclass(frozen=True)
class OneBlock(Network):
    """One transformer block over the ROIs."""

    width: Count = 32

    accepts = ("phenotypes",)
    takes = ("embeddings", "masks", "heads")
    defaults = "linear+logit"
    axes = ("roi",)

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        return OneBlockModule(shape, parts, self.width)


class Amplitudes(nn.Module):
    def forward(self, series: Tensor) -> Tensor:
        return torch.fft.rfft(series, norm="ortho").abs()


class Spectrum:
    """A linear layer from each ROI's amplitude spectrum."""

    axes = ("roi",)

    def build(self, features: int, width: int) -> nn.Module:
        return nn.Sequential(Amplitudes(), nn.Linear(features // 2 + 1, width))


@dataclass(frozen=True, kw_only=True)
class Positive(Mask):
    """Each ROI attends to those that it scores above zero."""

    axis: Axis = "roi"

    def keep(self, pairs: Pairs) -> Tensor:
        return pairs.scores > 0


class GateModule(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Linear(width, width)

    def forward(self, tokens: Tensor, memory: Tensor) -> Tensor:
        return tokens * self.gate(memory.mean(1, keepdim=True)).sigmoid()


class Gated:
    """The encoder's mean output gates every token."""

    def build(self, axis: Axis, width: int, hidden: int, dropout: float) -> nn.Module:
        return GateModule(width)


class MaxModule(nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.out = nn.Linear(features, 1)

    def forward(self, tokens: Tensor, phenotypes: Tensor) -> Tensor:
        return self.out(torch.cat([tokens.amax(1), phenotypes], 1)).squeeze(1)


class MaxPool:
    """Each feature's largest value, and the phenotypes, through one linear layer."""

    def build(self, width: int, phenotypes: int) -> nn.Module:
        return MaxModule(width + phenotypes)


class Brief:
    """Ten epochs, with a learning rate that falls to zero."""

    def revise(self, default: Recipe) -> Recipe:
        return dataclasses.replace(default, lr=3e-3, decay_to=0.0, batch_size=8, epochs=10)


EXAMPLE = Preset("one_block+spectrum+positive+maxpool+brief", "A model made of the examples.")
