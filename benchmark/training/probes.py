"""Looking inside a trained network: what each input contributes, and where attention goes."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ...registry.nn import Attend, AttendAdditively, Batch, Kernels, Maskable
from ...registry.protocols import Axis
from .batches import Loader

CHUNK = 8  # subjects whose whole score matrices are held at once


@dataclass(frozen=True)
class MapSource:
    """Where in a network a map comes from."""

    layer: str
    kind: Literal["co-attention", "kept", "gates"]
    axis: Axis | None


def contributions(module: nn.Module, batch: Batch) -> Tensor:
    """Input × gradient of the logit, as (subject, ROI).

    With connectivity it is (subject, ROI, ROI), and the series' share is on the diagonal.
    """
    series, matrices = (t.detach().requires_grad_() for t in (batch.series, batch.connectivity))
    with torch.enable_grad():
        logits = module(Batch(series, batch.phenotypes, matrices, batch.lengths))
        slopes = torch.autograd.grad(logits.sum(), [series, matrices], materialize_grads=True)
    by_roi = (slopes[0] * batch.series).sum(1)
    if not matrices.numel():
        return by_roi
    by_edge = slopes[1] * batch.connectivity
    return ((by_edge + by_edge.mT) / 2).diagonal_scatter(by_roi, dim1=1, dim2=2)


def attention(module: nn.Module, loader: Loader) -> dict[MapSource, NDArray[np.float32]]:
    """Each subject's maps, from the layers whose maps have one size for everyone."""
    if not any(isinstance(layer, Maskable) for layer in module.modules()):
        return {}
    recorder, shapes = Recorder(), dict[MapSource, torch.Size]()

    def flattened(batch: Batch) -> Tensor:
        rows = []
        for first in range(0, len(batch), CHUNK):
            chunk = batch[first : first + CHUNK]
            maps = recorder.watch(module, chunk)
            if loader.plan.reads == "series":
                maps = {source: own for source, own in maps.items() if source.axis == "roi"}
            shapes.update({source: own.shape[1:] for source, own in maps.items()})
            nothing = chunk.phenotypes[:, :0]
            rows.append(torch.cat([nothing, *(own.flatten(1) for own in maps.values())], 1))
        return torch.cat(rows)

    means = torch.from_numpy(loader.means(flattened)).float()
    split = means.split([shape.numel() for shape in shapes.values()], 1) if shapes else ()
    return {s: own.unflatten(1, shapes[s]).numpy() for s, own in zip(shapes, split, strict=True)}


class Recorder(Kernels):
    """While it is active, each attention layer leaves its map for each subject in `maps`."""

    def __init__(self) -> None:
        super().__init__()
        self.maps: dict[MapSource, Tensor] = {}
        self._layer: tuple[str, Axis | None] | None = None

    def watch(self, module: nn.Module, batch: Batch) -> dict[MapSource, Tensor]:
        self.maps = {}
        with contextlib.ExitStack() as hooks, self.active(), torch.no_grad():
            for name, layer in module.named_modules():
                if isinstance(layer, Maskable):
                    hooks.enter_context(layer.register_forward_pre_hook(self._entering(name)))
            module(batch)
        return self.maps

    def compute(self, operation: Any) -> Tensor:
        if self._layer and isinstance(operation, Attend | AttendAdditively):
            (name, axis), self._layer = self._layer, None
            if isinstance(operation, AttendAdditively):
                self.maps[MapSource(name, "gates", axis)] = operation.gates(operation.products())
            elif axis is None:
                self.maps[MapSource(name, "co-attention", axis)] = operation.weights().mean(1)
            elif axis == "roi" and (keep := operation.pairs.kept_by(operation.masks)) is not None:
                shares = keep.expand(operation.pairs.shape).float().mean((1, 2))
                self.maps[MapSource(name, "kept", axis)] = shares
        return super().compute(operation)

    def _entering(self, name: str) -> Callable[..., None]:
        def note(layer: Maskable, inputs: object) -> None:
            self._layer = name, layer.axis

        return note
