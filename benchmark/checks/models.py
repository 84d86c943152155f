"""The checks of a model. Each method's docstring is what the user reads."""

import functools
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...registry import Cohort, Estimator, Run, Subjects
from ...registry.numerics import logits
from ..data.loading import load_cohort
from ..runs.context import JobContext
from ..runs.model import Model
from ..runs.store import load_state, save_state
from .verdicts import Inapplicable, require, require_alike

# More ROIs than `rank` keeps, and runs of several lengths.
COHORT = "demo:subjects=28,rois=66,frames=72,sites=2,effect=0.3,images=true"
TRAIN, VALIDATION, TEST = range(16), range(16, 22), range(22, 28)
# Two steps at a rate that moves the weights and saturates no score, with no rounding to hide in.
RECIPE = {"epochs": 1, "batch_size": 8, "repeats": 1, "lr": 1e-4, "precision": "float32"}
ROUNDING = 1e-4  # of a logit, relative to the largest


class ModelTrial:
    def __init__(self, name: str, device: str) -> None:
        model = Model.named(name)
        self.model = model.updated({key: value for key, value in RECIPE.items() if model.has(key)})
        self.model.check(device)
        self.name, self.device = model.spec.name, device

    def check_shapes(self) -> None:
        """One probability a subject, with and without phenotypes."""
        self.scores  # noqa: B018
        if "phenotypes" in self.model.accepts:
            inputs = self.model.inputs(_cohort(), phenotypes=False)
            _logits(self._fit(inputs), self._subjects(TEST, inputs))

    def check_gradients(self) -> None:
        """Every parameter gets a finite gradient."""
        for name, gradient in self.gradients.items():
            require(gradient is not None, f"{name} has no gradient: the loss does not use it.")
            require(np.isfinite(gradient).all(), f"The gradient of {name} is not finite.")

    def check_repeatable(self) -> None:
        """The same seed gives the same fit."""
        again = _logits(self._fit(self.inputs), self.test)
        fault = "A second fit gave other scores. Draw from `context.rng` or torch's generator"
        require_alike(again, self.scores, fault, 10 * self.drift)

    def check_no_dropout(self) -> None:
        """Predicting twice gives the same scores."""
        fault = "A second prediction gave other scores. Is dropout on in evaluation"
        first = self.scores
        require_alike(_logits(self.fitted, self.test), first, fault, self.drift)

    def check_order_invariance(self) -> None:
        """The order of the subjects changes no score."""
        order = [3, 0, 5, 1, 4, 2]
        found = _logits(self.fitted, self.test[order])
        require_alike(found, self.scores[order], "Shuffling changed a score", self.tolerance)

    def check_batch_invariance(self) -> None:
        """A subject scores the same alone as among others."""
        even = self._cut([60] * len(TEST))
        self._require_alone_alike(even, "Other subjects changed a score")

    def check_padding_invariance(self) -> None:
        """A short run scores the same beside a long one."""
        if "images" in self.inputs:  # whose lengths differ already
            return self._require_alone_alike(self.test, "Longer runs in the batch changed a score")
        if "series" not in self.inputs:
            raise Inapplicable("It reads no series.")
        uneven = self._cut([33, 150, 47, 64, 20, 150])
        self._require_alone_alike(uneven, "Longer runs in the batch changed a score")

    def check_save_and_load(self) -> None:
        """A model restored from its files gives the same scores."""
        with tempfile.TemporaryDirectory() as folder:
            checksums = save_state(Path(folder), self.fitted.state())
            state = load_state(Path(folder), checksums)
        context = JobContext(0, 0, self.device, recipe=self.model.recipe)
        restored = self.model.estimator(context)
        restored.restore(state, context)
        found = _logits(restored, self.test)
        require_alike(found, self.scores, "The restored model scores otherwise", self.tolerance)

    def check_kernels(self) -> None:
        """Its kernels give the gradients of the reference path."""
        ours = self.gradients
        plain = self._gradients(self.model.updated({"kernels": "reference"}))
        used = [name for name in plain if plain[name] is not None]
        found, expected = (np.concatenate([g[n].ravel() for n in used]) for g in (ours, plain))
        error = np.linalg.norm(found - expected) / (np.linalg.norm(expected) or 1)
        require(error < 2e-3, f"The gradients differ from the reference's by {error:.2g} of it.")

    @functools.cached_property
    def inputs(self) -> tuple[str, ...]:
        return self.model.inputs(_cohort(), phenotypes=True)

    @functools.cached_property
    def test(self) -> Subjects:
        return self._subjects(TEST, self.inputs)

    @functools.cached_property
    def fitted(self) -> Estimator:
        return self._fit(self.inputs)

    @functools.cached_property
    def scores(self) -> NDArray[np.float64]:
        return _logits(self.fitted, self.test)

    @functools.cached_property
    def gradients(self) -> dict[str, Any]:
        return self._gradients(self.model)

    @property
    def tolerance(self) -> float:
        return ROUNDING * max(np.abs(self.scores).max(), 0.1)

    @property
    def drift(self) -> float:
        """How far the same work may differ twice. A GPU adds some sums in any order."""
        on_gpu = any(fit.device.startswith(("cuda", "mps")) for fit in self.context.fits)
        return self.tolerance if on_gpu else 0

    def _subjects(self, rows: range, shown: tuple[str, ...]) -> Subjects:
        return Subjects.of(_cohort(), rows, shown, self.model.covariates(_cohort()))

    def _fit(self, inputs: tuple[str, ...]) -> Estimator:
        self.context = JobContext(0, 0, self.device, recipe=self.model.recipe)
        estimator = self.model.estimator(self.context)
        train = self._subjects(TRAIN, (*inputs, "labels"))
        estimator.fit(train, self._subjects(VALIDATION, (*inputs, "labels")), self.context)
        return estimator

    def _cut(self, lengths: list[int]) -> Subjects:
        if "series" not in self.inputs:
            return self.test
        runs = [
            (Run(np.resize(own[0].series, (length, own[0].series.shape[1])), own[0].tr),)
            for own, length in zip(self.test.runs, lengths, strict=True)
        ]
        return self.test.with_runs(runs)

    def _require_alone_alike(self, subjects: Subjects, fault: str) -> None:
        alone = [_logits(self.fitted, subjects[[row]])[0] for row in range(len(subjects))]
        require_alike(_logits(self.fitted, subjects), alone, fault, self.tolerance)

    def _gradients(self, model: Model) -> dict[str, Any]:
        """Of one batch's loss, by parameter, from the untrained network."""
        if not model.is_network:
            raise Inapplicable("It is not a network.")
        import torch

        from ..training.building import seeded
        from ..training.trainer import Trainer

        trainer = model.estimator(JobContext(0, 0, self.device, recipe=model.recipe))
        assert isinstance(trainer, Trainer)
        train = self._subjects(TRAIN, (*self.inputs, "labels"))
        trainer.prepare(train)
        loader = trainer.loader(train)
        indices = loader.epoch(np.random.default_rng(0), train.labels, no_lone=True)[0]
        labels = torch.tensor(train.labels, device=trainer.device).float()[indices.subjects]
        with trainer.engine() as engine, seeded(0, trainer.device):
            engine.module.train()
            loss = engine.loss(loader.batch(indices), labels, indices.subjects.int() << 24)
            found = torch.autograd.grad(loss, engine.parameters, allow_unused=True)
        names = [name for name, p in engine.module.named_parameters() if p.requires_grad]
        return {n: g if g is None else g.cpu().numpy() for n, g in zip(names, found, strict=True)}


@functools.cache
def _cohort() -> Cohort:
    return load_cohort(COHORT)


def _logits(estimator: Estimator, subjects: Subjects) -> NDArray[np.float64]:
    """Compared as logits, so that a score near 0 or 1 hides no difference."""
    scores = np.asarray(estimator.predict(subjects))
    require(
        scores.shape == (len(subjects),), f"It gave {scores.shape} for {len(subjects)} subjects."
    )
    require(((scores >= 0) & (scores <= 1)).all(), "Its scores are not all from 0 to 1.")
    return logits(scores)
