"""What is timed. `bench kernels` and tests/perf share these definitions."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...registry import BenchError, Run, Subjects
from ...registry.naming.discovery import entries
from ...registry.naming.parts import resolve_part
from ...registry.nn import Attend, AttendAdditively, Batch, Draws, Kernel, Mask, installed_kernels
from ..runs.context import JobContext
from ..runs.model import USUAL_PHENOTYPES, Model
from ..training.engine import Engine
from ..training.trainer import Trainer

ROIS, FRAMES = (97, 116, 190, 400), (60, 240, 1200)
USUAL_FRAMES = 176  # of the runs that a training step is timed on
MAX_ELEMENTS = 2**30  # of the largest tensor that a peer would make

Call = Attend | AttendAdditively


@dataclass(frozen=True)
class Case:
    """Additive attention has no heads: its shape is (subjects, tokens, units)."""

    mask: str | None  # a canonical name, or None for additive attention
    shape: tuple[int, ...]  # subjects, heads, tokens, head size
    dtype: str
    device: torch.device

    def __post_init__(self) -> None:
        if min(self.shape) < 1:
            raise BenchError(f"Every size in a shape is at least 1. Got {self.shape}.")
        pairs = math.prod(self.shape[: -1 if self.mask else None]) * self.shape[-2]
        if max(pairs, math.prod(self.shape)) > MAX_ELEMENTS:
            raise BenchError(
                f"The shape {self.shape} needs tensors of over {MAX_ELEMENTS:,} elements. "
                "Use fewer subjects."
            )

    @property
    def operation(self) -> str:
        return resolve_part(self.mask, "masks").word if self.mask else "additive"

    @property
    def tokens(self) -> int:
        return self.shape[0] * self.shape[-2]

    def inputs(self) -> tuple[Call, Tensor]:
        """A call as in training, and a gradient for its output. They are the same every time."""
        generator = torch.Generator().manual_seed(0)

        def normal(*shape: int, scale: float = 1) -> Tensor:
            drawn = torch.randn(shape, generator=generator) * scale
            return drawn.to(self.device, getattr(torch, self.dtype)).requires_grad_()

        query, key, value, gradient = (normal(*self.shape) for _ in range(4))
        if self.mask is None:
            weight = normal(self.shape[-1], scale=self.shape[-1] ** -0.5)
            return AttendAdditively(query, key, value, weight, normal()), gradient.detach()
        keys = torch.randint(2**31, self.shape[:1], dtype=torch.int32, generator=generator)
        masks = (resolve_part(self.mask, "masks").create(),)
        return Attend(
            query, key, value, masks, None, Draws(keys.to(self.device))
        ), gradient.detach()

    def kernels(self) -> dict[str, Kernel]:
        mask = resolve_part(self.mask, "masks").create() if self.mask else None
        operation = (mask.operation or "masked") if mask else "additive"
        return {
            name: kernel
            for name, kernel in installed_kernels().items()
            if operation in kernel.operations and self.device.type in kernel.devices
        }

    def work(self, call: Call) -> tuple[float, float]:
        """The operations and the bytes of a forward and backward pass.

        Forward is 4·B·H·N·keys·D and backward 2.5 times that. A mask that looks at scores counts
        every key, since all are scored. Additive attention's tanh is not counted.
        """
        keys = float(self.shape[-2])
        if isinstance(call, Attend):
            pairs = call.pairs
            keep = pairs.kept_by(call.masks)
            if keep is not None and "scores" not in vars(pairs):
                keys *= keep.float().mean().item()
        elements = math.prod(self.shape)
        return 3.5 * 4 * elements * keys, 8 * elements * call.query.itemsize


def leaves(call: Call) -> dict[str, Tensor]:
    """The inputs that have gradients."""
    return {k: v for k, v in vars(call).items() if isinstance(v, Tensor) and v.is_floating_point()}


def changed(call: Call, change: Callable[[Tensor], Tensor]) -> Call:
    inputs: dict[str, Any] = {name: change(tensor) for name, tensor in leaves(call).items()}
    return dataclasses.replace(call, **inputs)


def both_passes(run: Callable[[Any], Tensor], call: Call, gradient: Tensor) -> list[Tensor]:
    """The output, then each input's gradient."""
    out = run(call)
    wanted = [tensor for tensor in leaves(call).values() if tensor.requires_grad]
    return [out.detach(), *torch.autograd.grad(out, wanted, gradient)]


def cases(
    device: torch.device,
    operations: Sequence[str] = (),
    dtypes: Sequence[str] = (),
    rois: Sequence[int] = (),
    frames: Sequence[int] = (),
    shapes: Sequence[Sequence[int]] = (),
) -> list[Case]:
    """By default: every installed mask and additive attention, at the atlases' and scans' sizes."""
    types = ("float32", "bfloat16", *(["float16"] if device.type != "cpu" else []))
    for dtype in dtypes:
        if dtype not in types:
            raise BenchError(f"On {device.type} the types are {', '.join(types)}. Got {dtype!r}.")
    if any(len(shape) != 4 for shape in shapes):
        raise BenchError("A shape is four numbers: subjects, heads, tokens and head size.")
    if not (rois or frames or shapes):
        rois, frames = ROIS, FRAMES
    found = []
    for name in operations or [*_installed_masks(), "additive"]:
        part = None if name == "additive" else resolve_part(name, "masks")
        chosen: list[tuple[int, ...]]
        if part is None:
            chosen = [(32 if n <= 256 else 8, n, 32) for n in rois]
            chosen += [(subjects, n, size) for subjects, _, n, size in shapes]
        elif part.create().axis == "roi":
            chosen = [(128 if n <= 256 else 32, 4, n, 64) for n in rois] + [*map(tuple, shapes)]
        else:
            chosen = [(min(max(7680 // (n or 1), 8), 128), 8, n, 32) for n in frames]
            chosen += map(tuple, shapes)
        mask = part.name if part else None
        found += [Case(mask, shape, dtype, device) for dtype in dtypes or types for shape in chosen]
    if not found:
        raise BenchError("Nothing to time: --rois sizes the ROI axis, and --frames the time axis.")
    return found


def _installed_masks() -> Iterator[str]:
    for entry in entries(["masks"]):
        with contextlib.suppress(BenchError):  # broken, or with a parameter that has no default
            part = resolve_part(entry.name, "masks")
            if not issubclass(part.factory, Mask) or part.factory.surveyed:
                yield part.name


def noise_batch(
    model: Model, rois: int, frames: int, device: torch.device
) -> tuple[Trainer, Batch, Tensor, Tensor]:
    """An untrained network, a full batch of noise, its labels, and its keys for dropout."""
    if not model.is_network or model.recipe is None:
        raise BenchError(f"{model.spec.name} is not a network, so it has no training step.")
    rng, count = np.random.default_rng(0), model.recipe.batch_size
    runs = ((Run(rng.standard_normal((frames, rois))),) for _ in range(count))
    columns = {}
    if "phenotypes" in model.accepts:
        columns["phenotypes"] = rng.standard_normal((count, USUAL_PHENOTYPES))
    trainer = model.estimator(JobContext(0, 0, str(device)))
    assert isinstance(trainer, Trainer)
    trainer.prepare(subjects := Subjects(count, columns).with_runs(runs))
    loader = trainer.loader(subjects)
    batch = loader.batch(loader.epoch(rng, np.arange(count) % 2, no_lone=False)[0])
    keys = torch.from_numpy(rng.integers(2**31, size=count, dtype=np.int32)).to(device)
    return trainer, batch, (keys % 2).float(), keys


@contextlib.contextmanager
def training_step(
    model: Model, rois: int, device: torch.device
) -> Iterator[tuple[Callable[[], Tensor], Engine]]:
    """One step of the trainer on a full batch of noise."""
    trainer, batch, labels, keys = noise_batch(model, rois, USUAL_FRAMES, device)
    with trainer.engine() as engine:
        yield (lambda: engine.step(batch, labels, keys)), engine
