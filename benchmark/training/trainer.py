"""The one training loop. It makes an Estimator of any network."""

import dataclasses
import math
import statistics

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...registry import (
    BenchError,
    Context,
    Network,
    Parts,
    Recipe,
    Scaler,
    Shape,
    State,
    Subjects,
    numerics,
)
from ...registry.nn import Batch
from ...registry.numerics import log_loss, sigmoid
from ..stats.metrics import auc
from . import probes
from .batches import InputPlan, Loader
from .building import build, seeded
from .calibration import slope_and_offset
from .context import Fit, TrainingContext
from .devices import choose_device, device_name
from .engine import Engine
from .history import Epoch, History

STREAMS = ("crops", "signs", "dropout", "mixup")


class Trainer:
    """Trains by the recipe, and keeps the weights of one epoch."""

    def __init__(
        self, name: str, network: Network, parts: Parts, recipe: Recipe, context: TrainingContext
    ) -> None:
        self.name, self.network, self.parts, self.recipe = name, network, parts, recipe
        self.needs, self.context = network.needs, context
        self.slope, self.offset = 1.0, 0.0
        self.validation_scores: list[float] = []
        self.plan, self.device = InputPlan.of(network, parts, recipe), choose_device(context.device)

    def fit(self, train: Subjects, validation: Subjects, context: Context) -> None:
        self.prepare(train)
        loader, held_out = self.loader(train), self.loader(validation)
        streams = {purpose: self.context.rng(purpose) for purpose in STREAMS}
        seed = int(streams["dropout"].integers(2**63))  # for layers that use torch's own generator

        with self.engine() as engine:
            history = History(engine, streams, self.context.checkpoint())
            self.context.resumed_seconds.append(history.resumed_seconds)
            while not history.finished:
                epoch = len(history.epochs)
                with seeded((seed + epoch) % 2**63, self.device):
                    training_loss, rate = self._epoch(engine, loader, train.labels, history)
                    loss, area, logits = self._validate(engine, held_out, validation.labels)
                if not math.isfinite(training_loss + loss):
                    raise BenchError(
                        f"The loss of {self.name} became NaN or infinite in epoch {epoch + 1}, so "
                        f"it has no scores. A learning rate below {self.recipe.lr:g} may help."
                    )
                history.add(Epoch(training_loss, loss, area, rate), logits)

        self.module.load_state_dict(history.kept_weights)
        if self.recipe.calibrate and not self.network.pretext:
            labels = validation.labels
            self.slope, self.offset = slope_and_offset(
                history.kept_logits, labels, self._weights(labels)
            )
        self.validation_scores = sigmoid(self.slope * history.kept_logits + self.offset).tolist()
        self.context.fits.append(
            Fit(
                parameters=sum(p.numel() for p in self.module.parameters()),
                best_epoch=history.kept + 1,
                training_losses=[epoch.training_loss for epoch in history.epochs],
                validation_losses=[epoch.validation_loss for epoch in history.epochs],
                validation_aucs=[epoch.validation_auc for epoch in history.epochs],
                rates=[epoch.rate for epoch in history.epochs],
                constant_loss=self._constant_loss(train.labels, validation.labels),
                device=f"{self.device.type} ({device_name(self.device)})",
                precision=str(engine.dtype).removeprefix("torch."),
                kernels=sorted(engine.kernels.used),
            )
        )

    def predict(self, subjects: Subjects) -> NDArray[np.float64]:
        return sigmoid(self.slope * self.outputs(subjects) + self.offset)

    def outputs(self, subjects: Subjects) -> NDArray[np.float64]:
        with self.engine() as engine:
            return self.loader(subjects).means(lambda batch: engine.outputs(batch, torch.float32))

    def contributions(self, subjects: Subjects) -> NDArray[np.float64]:
        """For `bench explain`, as is `attention`."""

        def of(batch: Batch) -> Tensor:
            return engine.evaluate(
                lambda rows: probes.contributions(self.module, batch[rows]), batch, torch.float32
            )

        # cuDNN's recurrent layers have no backward pass in evaluation mode.
        with self.engine() as engine, torch.backends.cudnn.flags(enabled=False):
            return self.slope * self.loader(subjects).means(of)

    def attention(self, subjects: Subjects) -> dict[probes.MapSource, NDArray[np.float32]]:
        return probes.attention(self.module.eval(), self.loader(subjects))

    def state(self) -> State:
        weights = {f"module.{k}": t.cpu().numpy() for k, t in self.module.state_dict().items()}
        values = {
            "shape": dataclasses.asdict(self.shape),
            "seed": self.seed,
            "calibration": [self.slope, self.offset],
        }
        return State(weights | self.scaler.arrays(), values)

    def restore(self, state: State, context: Context) -> None:
        self.scaler = Scaler.restore(state.arrays)
        self._build(Shape(**state.values["shape"]), state.values["seed"])
        self.slope, self.offset = state.values.get("calibration", (1.0, 0.0))
        names = self.module.state_dict()
        self.module.load_state_dict({k: torch.tensor(state.arrays[f"module.{k}"]) for k in names})

    def prepare(self, train: Subjects) -> None:
        """Make the untrained module."""
        self.scaler = Scaler.fit(train.phenotypes_if_any)
        shape = self.plan.shape(train.runs[0][0].series.shape[1], len(self.scaler.mean))
        self._build(shape, int(self.context.rng("weights").integers(2**63)), self.device.type)

    def engine(self) -> Engine:
        return Engine(self.module, self.recipe, self.device, self.network)

    def loader(self, subjects: Subjects) -> Loader:
        return Loader(
            subjects.runs, self.scaler(subjects.phenotypes_if_any), self.plan, self.device
        )

    def _build(self, shape: Shape, seed: int, trains_on: str | None = None) -> None:
        self.shape, self.seed = shape, seed
        self.module = build(self.network, self.parts, shape, seed, self.name, trains_on).to(
            self.device
        )

    def _epoch(
        self, engine: Engine, loader: Loader, labels: NDArray[np.int64], history: History
    ) -> tuple[float, float]:
        """Returns the mean loss and the mean learning rate of its steps."""
        recipe, streams, epoch = self.recipe, history.streams, len(history.epochs)
        batches = loader.epoch(streams["crops"], labels, engine.interacts)
        batches = loader.signed(batches, streams["signs"])
        steps = range(len(batches))
        rates = [recipe.rate((epoch + step / len(steps)) / recipe.epochs) for step in steps]
        sizes = [len(indices.subjects) for indices in batches]
        drawn = streams["dropout"].integers(-(2**31), 2**31, sum(sizes), np.int32)
        keys = torch.from_numpy(drawn).to(self.device).split(sizes)
        targets = torch.tensor(labels, dtype=torch.float32, device=self.device)
        note = f"epoch {epoch + 1}/{recipe.epochs}"
        note += f", validation loss {history.epochs[-1].validation_loss:.3f}" if epoch else ""

        total = torch.zeros((), device=self.device)
        for step, indices in enumerate(batches):
            batch, target = loader.batch(indices), targets[indices.subjects]
            if recipe.mixup:
                batch, target = _mixed(batch, target, streams["mixup"], recipe.mixup)
            engine.optimizer.set_rate(rates[step])
            total += engine.step(batch, target, keys[step]) * sizes[step]
            self.context.report((epoch + (step + 1) / len(batches)) / recipe.epochs, note)
        return total.item() / sum(sizes), statistics.fmean(rates)

    def _validate(
        self, engine: Engine, loader: Loader, labels: NDArray[np.int64]
    ) -> tuple[float, float | None, NDArray[np.float64]]:
        """The loss that picks the epoch, the AUC, and the logits that they came from."""
        if self.network.pretext:
            targets, batches = torch.tensor(labels).float().to(self.device), loader.everything()
            total = sum(engine.total_loss(loader.batch(p), targets[p.subjects]) for p in batches)
            return float(total) / sum(len(p.subjects) for p in batches), None, np.empty(0)
        logits = loader.means(lambda batch: engine.outputs(batch, engine.dtype))
        return self._loss(logits, labels), auc(labels, logits, np.zeros_like(labels)), logits

    def _constant_loss(self, train: NDArray[np.int64], labels: NDArray[np.int64]) -> float | None:
        share = np.full(len(labels), 0.5 if self.recipe.balanced else train.mean())
        return None if self.network.pretext else self._loss(numerics.logits(share), labels)

    def _loss(self, logits: NDArray[np.float64], labels: NDArray[np.int64]) -> float:
        with np.errstate(invalid="ignore"):
            return log_loss(logits, labels, self._weights(labels))

    def _weights(self, labels: NDArray[np.int64]) -> NDArray[np.float64] | None:
        """Balanced batches teach even odds, so the classes count evenly in validation too."""
        return 1 / np.bincount(labels)[labels] if self.recipe.balanced else None


def _mixed(
    batch: Batch, labels: Tensor, rng: np.random.Generator, alpha: float
) -> tuple[Batch, Tensor]:
    """Mixup: each subject, label included, is blended with another of the batch."""
    share = float(rng.beta(alpha, alpha))
    partners = torch.from_numpy(rng.permutation(len(batch))).to(labels.device)
    series, phenotypes, matrices, labels = (
        t.lerp(t[partners], share) for t in (*batch.tensors, labels)
    )
    return Batch(series, phenotypes, matrices), labels
