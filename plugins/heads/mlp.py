"""The transformer paper's classifier (its Table 3)."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn

from ...registry import Between
from ...registry.nn import in_float32


class PooledMlp(nn.Module):
    def __init__(self, features: int, hidden: int, narrow: int) -> None:
        super().__init__()
        first, second = nn.Linear(features, hidden), nn.Linear(hidden, narrow)
        last = nn.Linear(narrow, 1)
        nn.init.kaiming_normal_(first.weight)
        nn.init.kaiming_normal_(second.weight)
        nn.init.xavier_uniform_(last.weight)
        for layer in (first, second, last):
            nn.init.zeros_(layer.bias)
        self.layers = nn.Sequential(first, nn.GELU(), second, nn.GELU(), last)

    def forward(self, tokens: Tensor, phenotypes: Tensor) -> Tensor:
        with in_float32(tokens):
            pooled = tokens.mean(1, dtype=phenotypes.dtype)
            return self.layers(torch.cat([pooled, phenotypes], 1)).squeeze(1)


@dataclass(frozen=True, kw_only=True)
class Mlp:
    """The mean token, joined with the phenotypes, through three dense layers."""

    hidden: Annotated[int, Between(1, 8192)] = 256
    narrow: Annotated[int, Between(1, 8192)] = 10

    version = 1
    decided = (
        "The phenotypes are sex, age, handedness and full-scale IQ, imputed and scaled on "
        "training subjects. There are no missing-value flags, since they would name the site.",
    )

    def build(self, width: int, phenotypes: int) -> nn.Module:
        return PooledMlp(width + phenotypes, self.hidden, self.narrow)
