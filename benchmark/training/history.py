"""How far a network's training has come, saved as it goes so that a killed job can resume."""

import time
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...registry import State
from .checkpoint import Checkpoint
from .engine import Engine


class Epoch(NamedTuple):
    training_loss: float
    validation_loss: float
    validation_auc: float | None
    rate: float


class History:
    """The epochs so far, and the kept epoch's weights and validation logits.

    Making one puts the module, the optimiser and the streams where the checkpoint left them.
    """

    def __init__(
        self, engine: Engine, streams: dict[str, np.random.Generator], checkpoint: Checkpoint
    ) -> None:
        self.engine, self.streams, self.checkpoint = engine, streams, checkpoint
        self.epochs: list[Epoch] = []
        self.kept_weights = {name: t.clone() for name, t in engine.module.state_dict().items()}
        self.kept_logits: NDArray[np.float64] = np.empty(0)
        self.resumed_seconds, self._started = 0.0, time.perf_counter()
        if saved := checkpoint.load():
            self.resumed_seconds = saved.values["seconds"]
            self.epochs = [Epoch(*values) for values in saved.values["epochs"]]
            self.kept_logits = saved.arrays["logits"]
            for purpose, stream in streams.items():
                stream.bit_generator.state = saved.values["streams"][purpose]
            for index, tensor in enumerate(self._tensors()):
                tensor.copy_(torch.tensor(saved.arrays[str(index)]))

    @property
    def best(self) -> int:
        return int(np.argmin([epoch.validation_loss for epoch in self.epochs]))

    @property
    def kept(self) -> int:
        return self.best if self.engine.recipe.keep == "best" else len(self.epochs) - 1

    @property
    def finished(self) -> bool:
        recipe, done = self.engine.recipe, len(self.epochs)
        return done == recipe.epochs or (done > 0 and done - 1 - self.best == recipe.patience)

    def add(self, epoch: Epoch, logits: NDArray[np.float64]) -> None:
        self.epochs.append(epoch)
        if self.kept == len(self.epochs) - 1:
            self.kept_logits = logits
            for name, tensor in self.engine.module.state_dict().items():
                self.kept_weights[name].copy_(tensor)
        if self.checkpoint.due:
            arrays = {str(index): t.cpu().numpy() for index, t in enumerate(self._tensors())}
            streams = {purpose: rng.bit_generator.state for purpose, rng in self.streams.items()}
            seconds = self.resumed_seconds + time.perf_counter() - self._started
            values = {"epochs": self.epochs, "streams": streams, "seconds": seconds}
            self.checkpoint.save(State(arrays | {"logits": self.kept_logits}, values))

    def _tensors(self) -> list[Tensor]:
        weights = self.engine.module.state_dict().values()
        return [*weights, *self.kept_weights.values(), *self.engine.optimizer.tensors]
