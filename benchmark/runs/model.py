"""A model as the harness runs it: a spec, with its recipe settled."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...registry import BenchError, Cohort, Estimator, Input, Network, Recipe, Spec, resolve
from ...registry.naming.discovery import entries
from ...registry.naming.parts import resolve_part
from ...registry.naming.specs import assemble
from ...registry.protocols import Reads
from ...registry.traits import traits
from .context import JobContext
from .objects import name_of

if TYPE_CHECKING:
    from torch import nn

USUAL_ROIS, USUAL_PHENOTYPES = 190, 4  # the size to build a network at before any data is read
READ_COVARIATES = ("baselines", "corrections")
USUAL_COVARIATES = {
    "age",
    "sex",
    "motion",
}  # which a cohort may lack. Any other word may be a slip.
READS = {"series": "whole series", "connectivity": "connectivity"}
MEANINGLESS_KEYS = {
    "series": ("test_crops",),
    "connectivity": ("crop", "test_crops", "random_sign"),
}


class MissingInput(BenchError):
    """The cohort cannot feed this model."""


@dataclass(frozen=True)
class Model:
    spec: Spec
    recipe: Recipe | None  # None unless it is a network, or trains one

    @classmethod
    def named(cls, name: object, changes: Mapping[str, object] | None = None) -> "Model":
        """`name` may also be a classifier, or what `from_sklearn` or `from_torch` gave."""
        spec = resolve(name_of(name))
        return cls(spec, spec.recipe).updated(changes or {})

    def updated(self, changes: Mapping[str, object]) -> "Model":
        if self.recipe is None:
            if changes:
                raise BenchError(
                    f"{self.spec.name} is not a network, "
                    f"so it has no recipe to set {', '.join(changes)} in."
                )
            return self
        recipe, reads = self.recipe.updated(changes), self.reads
        for key in changes:
            if not self.has(key):
                raise BenchError(f"{self.spec.name} reads {READS[reads]}, so it has no {key}.")
        if recipe.crop is None and reads == "crops":
            raise BenchError(f"{self.spec.name} reads crops, so crop must be a number of frames.")
        if recipe.crop is None and reads == "series" and (recipe.mixup or recipe.graphs is True):
            raise BenchError(
                f"{'mixup' if recipe.mixup else 'graphs'} needs series of one length, "
                f"and {self.spec.name} trains on whole ones. Set a crop too."
            )
        return Model(self.spec, recipe)

    @property
    def changes(self) -> dict[str, object]:
        """Where its recipe differs from its own."""
        if self.recipe is None or (own := self.spec.recipe) is None:
            return {}
        changes = {k: value for k, value in self.recipe.method.items() if value != own.method[k]}
        keyed = "reference" in (self.recipe.kernels, own.kernels) or self.foreign_kernels()
        if keyed and self.recipe.kernels != own.kernels:
            changes["kernels"] = self.recipe.kernels
        return changes

    @property
    def keyed_recipe(self) -> dict[str, object] | None:
        """The reference path is keyed apart, so that asking for it does run the cross-check."""
        if self.recipe is None:
            return None
        reference = {"kernels": "reference"} if self.recipe.kernels == "reference" else {}
        return {**self.recipe.departures, **reference}

    def foreign_kernels(self) -> dict[str, Any]:
        """Third parties' kernels that it may train on. A faulty one moves scores."""
        if self.recipe is None or self.recipe.kernels == "reference":
            return {}
        found = {}
        for entry in entries(["kernels"]):
            with contextlib.suppress(BenchError):  # one that cannot be imported does not run
                kernel = None if entry.built_in else resolve_part(entry.name, "kernels").create()
                if kernel is None:
                    continue
                from ...registry.nn.dispatch import trains_under  # which imports torch

                if trains_under(self.recipe.kernels, kernel):
                    found[entry.name] = type(kernel)
        return found

    @property
    def is_network(self) -> bool:
        return isinstance(self.spec.base.factory, type) and issubclass(
            self.spec.base.factory, Network
        )

    @property
    def needs(self) -> tuple[Input, ...]:
        return tuple(self.spec.base.create().needs)

    @property
    def accepts(self) -> tuple[Input, ...]:
        return tuple(traits(self.spec.base.create()).accepts)

    @property
    def reads(self) -> Reads:
        return self.spec.base.traits.reads

    def has(self, key: str) -> bool:
        """Whether this key of a recipe has a meaning for it."""
        return self.recipe is not None and key not in MEANINGLESS_KEYS.get(self.reads, ())

    def check(self, device: str) -> None:
        """Refuse, before any data is read, what could not be built or could not run on `device`."""
        if self.recipe is None and device in ("auto", "cpu"):
            return  # so that a control never waits for torch
        from ...registry.nn import Kernels
        from ..training.devices import choose_device

        kind = choose_device(device).type
        if self.recipe is None:
            return
        if self.is_network:
            self.module(trains_on=kind)
        if self.recipe.graphs is True and kind != "cuda":
            raise BenchError(f"graphs=true needs CUDA, and the device is {kind}.")
        if self.recipe.kernels != "auto":
            needed = Kernels(self.recipe.kernels).opted_devices
            if needed and kind not in needed:
                raise BenchError(
                    f"kernels={self.recipe.kernels} needs {' or '.join(sorted(needed))}, "
                    f"and the device is {kind}."
                )

    def module(
        self,
        rois: int = USUAL_ROIS,
        phenotypes: int = USUAL_PHENOTYPES,
        trains_on: str | None = None,
    ) -> "nn.Module":
        """The untrained network. Building it is what shows that the parts fit together."""
        from ..training.batches import InputPlan
        from ..training.building import build

        assert self.recipe is not None
        network = self.spec.base.create()
        parts = assemble(network, self.spec.parts)
        if "phenotypes" not in (*network.needs, *network.accepts):
            phenotypes = 0
        shape = InputPlan.of(network, parts, self.recipe).shape(rois, phenotypes)
        return build(network, parts, shape, 0, self.spec.base.name, trains_on)

    def estimator(self, context: JobContext) -> Estimator:
        base = self.spec.base.create()
        if corrections := {p.word: p.create() for p in self.spec.parts if p.kind == "corrections"}:
            base.corrections = corrections
        if self.recipe is None or not self.is_network:
            return base
        from ..training.trainer import Trainer

        return Trainer(self.spec.name, base, assemble(base, self.spec.parts), self.recipe, context)

    def inputs(self, cohort: Cohort, phenotypes: bool) -> tuple[Input, ...]:
        """What the model will be given: all that it needs, and what it accepts that can be had."""
        lacking: dict[str, str] = {}
        if not cohort.phenotypes:
            lacking["phenotypes"] = f"the cohort {cohort.name} has none"
        if not phenotypes:
            lacking["phenotypes"] = "they are switched off"
        if all(subject.motion is None for subject in cohort.subjects):
            lacking["motion"] = f"the cohort {cohort.name} has no measure of it"
        if not any(subject.images for subject in cohort.subjects):
            lacking["images"] = (
                f"the cohort {cohort.name} has none. A cohort file gives them with `images`"
            )
        if cohort.only_images:
            lacking["series"] = f"{cohort.name} has only images. `bench data extract` makes series"
        for name in self.needs:
            if name in lacking:
                raise MissingInput(f"{self.spec.name} needs {name}, and {lacking[name]}.")
        return tuple(sorted({*self.needs, *self.accepts} - set(lacking)))

    def covariates(self, cohort: Cohort) -> dict[str, list[str]]:
        """The cohort's columns for each word that a part declares, if it has any."""
        found: dict[str, list[str]] = {}
        for part in (self.spec.base, *self.spec.parts):
            words = [] if part.kind not in READ_COVARIATES else traits(part.create()).covariates
            lacking = [word for word in words if not cohort.columns(word)]
            if lacking and (len(lacking) == len(words) or {*lacking} - USUAL_COVARIATES):
                raise MissingInput(
                    f"{part.name} reads {' or '.join(lacking)}, which {cohort.name} lacks."
                )
            found |= {word: cohort.columns(word) for word in words if word not in lacking}
        return found
