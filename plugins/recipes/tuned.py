"""Our own recipe for the transformer, whose paper takes only about a hundred small steps."""

import dataclasses
from dataclasses import dataclass
from typing import Annotated, ClassVar

from ...registry import Between, Recipe
from .._development import DEVELOPMENT


@dataclass(frozen=True, kw_only=True)
class Tuned:
    """More and larger steps on a schedule, random signs, and several crops at test time."""

    lr: Annotated[float, Between(0)] = 3e-4  # for the paper's sizes. A narrow network takes more.
    repeats: Annotated[int, Between(1, 100)] = 5

    version = 2
    developed_on: ClassVar = DEVELOPMENT
    decided = ("The paper's head often stalls at these rates. Add +logit, which does not.",)

    def revise(self, default: Recipe) -> Recipe:
        return dataclasses.replace(
            default, optimizer="adamw", lr=self.lr, weight_decay=0.05, warmup=0.15, decay_to=0.0,
            batch_size=32, clip=1.0, epochs=5, repeats=self.repeats, keep="last", patience=None,
            test_crops=5, random_sign=True, calibrate=True,
        )  # fmt: skip
