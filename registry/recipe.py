"""How a network is trained. `--set KEY=VALUE` changes one field."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal

from .cohort import LEAST_TR, MOST_TR
from .naming.parameters import Between, Count, Rate, bind

Share = Annotated[float, Between(0, 1)]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The defaults are for a network whose paper gives no recipe."""

    optimizer: Literal["adam", "adamw"] = "adamw"
    lr: Annotated[float, Between(0)] = 1e-3
    weight_decay: Annotated[float, Between(0)] = 1e-4
    # The rate climbs from `warm_from` × lr to lr, then falls to `decay_to` × lr, along cosines.
    warmup: Rate = 0.0  # the share of the steps that climb
    warm_from: Share = 0.0
    decay_to: Share = 1.0
    batch_size: Count = 32
    balanced: bool = False  # as many cases as controls in every batch
    mixup: Annotated[float, Between(0, 100)] = 0.0  # subjects blend by a Beta(mixup, mixup)
    clip: Annotated[float, Between(1e-6)] | None = None  # the largest norm of a step's gradient
    epochs: Count = 60
    keep: Literal["best", "last"] = "best"  # which epoch's weights: the best has the least loss
    patience: Count | None = 10  # epochs without a better validation loss before training stops
    crop: Annotated[int, Between(1, 5000)] | None = 60  # frames, or None for whole series
    repeats: Annotated[int, Between(1, 100)] = 1  # how often an epoch draws each subject
    test_crops: Annotated[int, Between(1, 100)] = 1  # evenly spaced in each run that is scored
    # Each training series is multiplied by +1 or −1, and scoring averages both. Connectivity is
    # the same for both, so this takes away only what a network could memorise.
    random_sign: bool = False
    calibrate: bool = False  # fit the logits' slope and offset to validation, which changes no AUC
    tr: Annotated[float, Between(LEAST_TR, MOST_TR)] | None = None  # seconds, to resample to
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    kernels: str = "auto"  # or "reference", or the `opt_in` of kernels that wait to be asked for
    # Replay each step on CUDA as a captured graph. `auto` does so for built-in networks.
    graphs: bool | Literal["auto"] = "auto"

    @property
    def method(self) -> dict[str, object]:
        """The fields that define a job. Like the device, the rest change only time and rounding."""
        return {k: v for k, v in dataclasses.asdict(self).items() if k not in ("kernels", "graphs")}

    @property
    def departures(self) -> dict[str, object]:
        """The part of `method` that is not at its default, so that a new field changes no key."""
        defaults = Recipe().method
        return {key: value for key, value in self.method.items() if value != defaults[key]}

    def rate(self, done: float) -> float:
        """The learning rate once a share `done` of all the steps has been taken."""
        if done < self.warmup:
            start, end, along = self.warm_from, 1.0, done / self.warmup
        else:
            start, end, along = 1.0, self.decay_to, (done - self.warmup) / (1 - self.warmup)
        return self.lr * (end + (start - end) * (1 + math.cos(math.pi * along)) / 2)

    def updated(self, changes: Mapping[str, object]) -> "Recipe":
        """A copy with some fields changed. Values may be text, and are checked."""
        return dataclasses.replace(self, **bind(Recipe, changes, "the recipe"))
