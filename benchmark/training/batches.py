"""Subjects' runs, and the batches that are cut from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...registry import Network, Parts, Recipe, Run, Shape
from ...registry.connectivity import connectivity
from ...registry.nn import Batch
from ...registry.protocols import Reads
from ...registry.traits import traits
from .frames import OnDisk, Resident

LEAST_FRAMES = 32  # a shorter whole series is padded by reflection, as one shorter than a crop is

Numbers = NDArray[np.int64]


@dataclass(frozen=True)
class InputPlan:
    """What a network reads, and in which lengths."""

    reads: Reads
    connectivity: bool  # for the network or for one of its embeddings
    recipe: Recipe

    @classmethod
    def of(cls, network: Network, parts: Parts, recipe: Recipe) -> "InputPlan":
        readers = [network, *parts.embeddings.values()]
        return cls(
            network.reads, any(traits(one).reads == "connectivity" for one in readers), recipe
        )

    @property
    def flips(self) -> bool:
        return self.recipe.random_sign and self.reads != "connectivity"

    def shape(self, rois: int, phenotypes: int) -> Shape:
        frames = 0 if self.reads == "connectivity" else self.recipe.crop or LEAST_FRAMES
        return Shape(frames, rois, phenotypes, whole=self.reads == "series")


@dataclass(frozen=True)
class BatchIndices:
    """Stretches of series: whose each is, and where in the packed frames it starts."""

    subjects: Tensor
    starts: Tensor
    lengths: tuple[int, ...]  # empty for crops
    signs: Tensor | None = None  # +1 or −1 for each


class Loader:
    def __init__(
        self,
        runs: list[tuple[Run, ...]],
        phenotypes: NDArray[np.float64],
        plan: InputPlan,
        device: torch.device,
    ) -> None:
        self.plan, self.device = plan, device
        if plan.recipe.tr is not None:
            runs = [tuple(run.resampled(plan.recipe.tr) for run in own) for own in runs]
        matrices = connectivity(runs) if plan.connectivity else np.empty((len(runs), 0, 0), "f4")
        self._connectivity = torch.from_numpy(matrices).to(device)
        self._phenotypes = torch.tensor(phenotypes, dtype=torch.float32, device=device)

        rois = runs[0][0].series.shape[1]
        self._crop = plan.shape(rois, 0).frames
        if plan.reads == "connectivity":  # which has pooled a subject's runs, and needs no frames
            self._counts, series = np.ones(len(runs), int), [np.empty((0, rois), "f4")] * len(runs)
        else:
            self._counts = np.array([len(own) for own in runs])
            series = [run.series for own in runs for run in own]
        self._frames = (Resident if isinstance(series[0], np.ndarray) else OnDisk)(
            series, self._crop, device
        )
        self._lengths = np.array([max(len(one), self._crop) for one in series])
        self._firsts = self._lengths.cumsum() - self._lengths

    def epoch(self, rng: np.random.Generator, labels: Numbers, no_lone: bool) -> list[BatchIndices]:
        """Shuffled batches. For each subject drawn: one of their runs, and then a crop of it."""
        recipe = self.plan.recipe
        if recipe.balanced:
            subjects = _balanced(rng, labels, recipe.repeats * len(labels), recipe.batch_size)
        else:
            subjects = _shuffles(rng, np.arange(len(labels)), recipe.repeats * len(labels))
        runs = (self._counts.cumsum() - self._counts)[subjects]
        runs += rng.integers(self._counts[subjects])
        if recipe.crop is None and self.plan.reads == "series":
            return self._batches(subjects, self._firsts[runs], self._lengths[runs], no_lone)
        starts = self._firsts[runs] + rng.integers(self._lengths[runs] - self._crop + 1)
        return self._batches(subjects, starts, None, no_lone)

    def signed(self, batches: list[BatchIndices], rng: np.random.Generator) -> list[BatchIndices]:
        """With a random sign for each series, if the recipe asks for one."""
        if not self.plan.flips:
            return batches
        sizes = [len(indices.subjects) for indices in batches]
        signs = torch.from_numpy(rng.choice([-1, 1], sum(sizes))).to(self.device).split(sizes)
        return [replace(indices, signs=own) for indices, own in zip(batches, signs, strict=True)]

    def everything(self) -> list[BatchIndices]:
        """Batches of every run, with both signs if training drew them at random."""
        batches = self._every_run()
        if self.plan.flips:
            batches += [replace(one, signs=-torch.ones_like(one.subjects)) for one in batches]
        return batches

    def _every_run(self) -> list[BatchIndices]:
        """Whole, or as evenly spaced crops. A lone crop is the middle one."""
        subjects = np.repeat(np.arange(len(self._counts)), self._counts)
        if self.plan.reads == "series":
            order = self._lengths.argsort(kind="stable")
            return self._batches(subjects[order], self._firsts[order], self._lengths[order])
        count = self.plan.recipe.test_crops if self.plan.reads == "crops" else 1
        places = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
        starts = self._firsts[:, None] + np.outer(self._lengths - self._crop, places).astype(int)
        return self._batches(subjects.repeat(count), starts.ravel(), None)

    def batch(self, indices: BatchIndices) -> Batch:
        series = self._frames.cut(indices.starts, indices.lengths)
        if indices.signs is not None:
            series *= indices.signs[:, None, None]
        phenotypes = self._phenotypes.index_select(0, indices.subjects)
        matrices = self._connectivity.index_select(0, indices.subjects)
        return Batch(series, phenotypes, matrices, indices.lengths)

    def means(self, work: Callable[[Batch], Tensor]) -> NDArray[np.float64]:
        """What `work` gives for each subject, averaged over their runs, crops and signs."""
        batches = self.everything()
        found = torch.cat([work(self.batch(indices)) for indices in batches]).cpu().double()
        subjects = torch.cat([indices.subjects for indices in batches]).cpu()
        counts = subjects.bincount()
        sums = found.new_zeros(len(counts), *found.shape[1:]).index_add_(0, subjects, found)
        return (sums.numpy().T / counts.numpy()).T

    def _batches(
        self, subjects: Numbers, starts: Numbers, lengths: Numbers | None, no_lone: bool = False
    ) -> list[BatchIndices]:
        count, size = len(subjects), self.plan.recipe.batch_size
        cuts = list(range(size, count, size))
        if no_lone and cuts and count - cuts[-1] == 1:
            cuts.pop()  # batch norm cannot train on a lone subject, who joins the batch before
        batches = np.split(np.arange(count), cuts)
        if lengths is not None:  # like lengths side by side, so that chunks hold little padding
            batches = [rows[lengths[rows].argsort(kind="stable")] for rows in batches]
        placed = torch.from_numpy(np.stack([subjects, starts])[:, np.concatenate(batches)])
        return [
            BatchIndices(own[0], own[1], () if lengths is None else tuple(lengths[rows].tolist()))
            for rows, own in zip(batches, placed.to(self.device).tensor_split(cuts, 1), strict=True)
        ]


def _shuffles(rng: np.random.Generator, pool: Numbers, count: int) -> Numbers:
    """Draws that use everyone before they use anyone again."""
    return np.concatenate([rng.permutation(pool) for _ in range(-(-count // len(pool)))])[:count]


def _balanced(rng: np.random.Generator, labels: Numbers, count: int, size: int) -> Numbers:
    """Controls and cases in turn, for a whole number of batches."""
    count += -count % size
    drawn = [_shuffles(rng, np.flatnonzero(labels == label), -(-count // 2)) for label in (0, 1)]
    return np.column_stack(drawn).ravel()[:count]
