"""What the trainer is lent for one job, and what it notes of each network that it trains."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .checkpoint import Checkpoint

Report = Callable[[float, str], None]  # takes the share that is done, and a note


@dataclass(frozen=True)
class Fit:
    """The lists have a value for each epoch."""

    parameters: int
    best_epoch: int  # the one whose weights were kept, from 1
    validation_losses: list[float]
    device: str
    precision: str
    kernels: list[str]
    # Format 1 has none of the rest.
    training_losses: list[float] = field(default_factory=list)  # the mean of the steps' losses
    validation_aucs: list[float | None] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)  # the mean of the steps' learning rates
    # The validation loss of giving everyone the share of cases in training. None, as the AUCs
    # are, for a network that is not trained on the labels.
    constant_loss: float | None = None

    @property
    def curves(self) -> tuple[Sequence[float | None], ...]:
        return self.training_losses, self.validation_losses, self.validation_aucs, self.rates


@dataclass(frozen=True)
class TrainingContext:
    seed: int
    fold: int
    device: str = "auto"
    report: Report = lambda share_done, note: None
    scratch: Path | None = None  # a folder for checkpoints
    stage: str = ""
    fits: list[Fit] = field(default_factory=list)
    resumed_seconds: list[float] = field(default_factory=list)  # that each checkpoint had cost

    def rng(self, purpose: str) -> np.random.Generator:
        # Never from the job's key: two models that differ in one part get the same crops.
        name = f"{self.seed}/{self.fold}/{self.stage}/{purpose}"
        return np.random.default_rng(int.from_bytes(hashlib.sha256(name.encode()).digest()))

    def checkpoint(self) -> Checkpoint:
        """For the next network to be trained. An estimator trains its own in a fixed order."""
        return Checkpoint(self.scratch and self.scratch / f"network{len(self.fits)}.safetensors")
