"""The dense layers that several baselines end in."""

import itertools
from collections.abc import Callable

from torch import Tensor, nn

from ...registry.nn import Dropout, in_float32


class Classifier(nn.Sequential):
    """From each subject's features, flattened, through layers of these `sizes` to a logit."""

    def __init__(
        self, sizes: list[int], activation: Callable[[], nn.Module], dropout: float = 0.0
    ) -> None:
        layers = [
            layer
            for size in itertools.pairwise(sizes)
            for layer in (nn.Linear(*size), activation(), Dropout(dropout))
        ]
        super().__init__(*layers, nn.Linear(sizes[-1], 1))

    def forward(self, input: Tensor) -> Tensor:
        return self.each(input.flatten(1))

    def each(self, features: Tensor) -> Tensor:
        """A logit for each vector along the last axis."""
        with in_float32(features):
            return super().forward(features.to(next(self.parameters()).dtype)).squeeze(-1)
