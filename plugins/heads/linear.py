"""Heads that end in one linear layer."""

import torch
from torch import Tensor, nn

from ...registry.nn import in_float32


class MeanToken(nn.Module):
    def __init__(self, width: int, phenotypes: int) -> None:
        super().__init__()
        self.out = nn.Linear(width + phenotypes, 1)

    def pool(self, tokens: Tensor) -> Tensor:
        return tokens.mean(1)

    def forward(self, tokens: Tensor, phenotypes: Tensor) -> Tensor:
        with in_float32(tokens):
            pooled = self.pool(tokens.to(phenotypes.dtype))
            return self.out(torch.cat([pooled, phenotypes], 1)).squeeze(1)


class WeightedToken(MeanToken):
    def __init__(self, width: int, phenotypes: int) -> None:
        super().__init__(width, phenotypes)
        self.score = nn.Linear(width, 1, bias=False)

    def pool(self, tokens: Tensor) -> Tensor:
        return (self.score(tokens).softmax(1) * tokens).sum(1)


class Logit:
    """The mean token, joined with the phenotypes, through one linear layer."""

    version = 1

    def build(self, width: int, phenotypes: int) -> nn.Module:
        return MeanToken(width, phenotypes)


class AttentionPool:
    """As `logit`, with the tokens weighted by the softmax of a learned score."""

    version = 1

    def build(self, width: int, phenotypes: int) -> nn.Module:
        return WeightedToken(width, phenotypes)
