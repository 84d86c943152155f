"""Our own recipe for the transformer, whose paper takes only about a hundred small steps."""

import dataclasses
from typing import ClassVar

from ...registry import Recipe
from .._development import DEVELOPMENT


class Tuned:
    """More and larger steps on a schedule, and several crops of each run at test time."""

    version = 1
    developed_on: ClassVar = DEVELOPMENT

    def revise(self, default: Recipe) -> Recipe:
        return dataclasses.replace(
            default, optimizer="adamw", lr=1e-4, weight_decay=0.05, warmup=0.1, decay_to=0.0,
            batch_size=32, epochs=12, patience=None, repeats=2, test_crops=3,
        )  # fmt: skip
