"""What a job lends to its estimator."""

import dataclasses
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...registry import Network, Recipe
from ...registry.naming.specs import assemble
from ...registry.protocols import Trainer
from ..training.checkpoint import Checkpoint


@dataclass(frozen=True)
class JobContext:
    seed: int
    fold: int
    device: str = "auto"
    recipe: Recipe | None = None  # the model's, for the networks that it is made of
    report: Callable[[float, str], None] = lambda share_done, note: None
    scratch: Path | None = None  # a folder for checkpoints
    stage: str = ""
    fits: list[dict[str, Any]] = field(default_factory=list)  # a record of each network trained
    drawn: set[str] = field(default_factory=set)  # the random streams that were asked for

    def rng(self, purpose: str) -> np.random.Generator:
        # Never from the job's key: two models that differ in one part get the same crops.
        name = f"{self.seed}/{self.fold}/{self.stage}/{purpose}"
        self.drawn.add(name)
        return np.random.default_rng(int.from_bytes(hashlib.sha256(name.encode()).digest()))

    def trainer(self, network: Network, stage: str) -> Trainer:
        from ..training import trainer

        staged = dataclasses.replace(self, stage=f"{self.stage}/{stage}")
        recipe = self.recipe or network.recipe
        return trainer.Trainer(stage, network, assemble(network), recipe, staged)

    def checkpoint(self) -> Checkpoint:
        """For the next network to be trained. An estimator trains its own in a fixed order."""
        return Checkpoint(self.scratch and self.scratch / f"network{len(self.fits)}.safetensors")
