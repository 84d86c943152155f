"""How far a network's training has come, saved as it goes so that a killed job can resume."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...registry import State
from .checkpoint import Checkpoint
from .engine import Engine


class History:
    """The validation losses so far, and the best epoch's weights and validation logits.

    Making one puts the module, the optimiser and the streams where the checkpoint left them.
    """

    def __init__(
        self, engine: Engine, streams: dict[str, np.random.Generator], checkpoint: Checkpoint
    ) -> None:
        self.engine, self.streams, self.checkpoint = engine, streams, checkpoint
        self.losses: list[float] = []
        self.best_weights = {name: t.clone() for name, t in engine.module.state_dict().items()}
        self.best_logits: NDArray[np.float64] = np.empty(0)
        if saved := checkpoint.load():
            self.losses, self.best_logits = saved.values["losses"], saved.arrays["logits"]
            for purpose, stream in streams.items():
                stream.bit_generator.state = saved.values["streams"][purpose]
            for index, tensor in enumerate(self._tensors()):
                tensor.copy_(torch.tensor(saved.arrays[str(index)]))

    @property
    def best(self) -> int:
        return int(np.argmin(self.losses))

    @property
    def finished(self) -> bool:
        recipe, done = self.engine.recipe, len(self.losses)
        return done == recipe.epochs or (done > 0 and done - 1 - self.best == recipe.patience)

    def add(self, loss: float, logits: NDArray[np.float64]) -> None:
        self.losses.append(loss)
        if self.best == len(self.losses) - 1:
            self.best_logits = logits
            for name, tensor in self.engine.module.state_dict().items():
                self.best_weights[name].copy_(tensor)
        if self.checkpoint.due:
            arrays = {str(index): t.cpu().numpy() for index, t in enumerate(self._tensors())}
            streams = {purpose: rng.bit_generator.state for purpose, rng in self.streams.items()}
            values = {"losses": self.losses, "streams": streams}
            self.checkpoint.save(State(arrays | {"logits": self.best_logits}, values))

    def _tensors(self) -> list[Tensor]:
        weights = self.engine.module.state_dict().values()
        return [*weights, *self.best_weights.values(), *self.engine.optimizer.tensors]
