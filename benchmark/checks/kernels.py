"""The check of a kernel: each of its operations, against the reference in float64."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from ...registry.naming.parts import Part
from ...registry.nn import (
    AddDropout,
    BatchNormPrelu,
    ConvolveGelu,
    ConvolveGraph,
    ConvolveLeaky,
    Draws,
    FilterEdges,
    Kernel,
    LinearGelu,
    Normalize,
    RectifyDropout,
    Recur,
)
from ..speed.accuracy import TOLERANCE, worst_error
from ..speed.cases import Case, both_passes, changed
from ..training.devices import choose_device
from .verdicts import Inapplicable, require

MASKS = {"dense": "local", "local": "local5", "rank": "rank9", "masked": "dilated3"}
SHAPES = ((3, 2, 37, 32), (2, 1, 64, 64))  # subjects, heads, tokens, head size


class KernelTrial:
    def __init__(self, part: Part, device: str) -> None:
        self.name, self.device = part.name, choose_device(device)
        self.kernel: Kernel = part.create()
        if device == "auto" and self.device.type not in self.kernel.devices:
            self.device = torch.device("cpu")

    def check_kernels(self) -> None:
        """Its outputs and gradients are those of the reference."""
        if self.device.type not in self.kernel.devices:
            raise Inapplicable(f"It needs {' or '.join(self.kernel.devices)}.")
        errors = [(o, e) for o in self.kernel.operations for e in self._errors(o)]
        if not errors:
            raise Inapplicable("It supports none of the shapes that are tried.")
        for operation, error in errors:
            fault = f"On {operation}, it differs from the reference by {error:.2g} of it."
            require(error <= TOLERANCE[torch.float32], fault)

    def _errors(self, operation: str) -> Iterator[float]:
        if operation in MASKS or operation == "additive":
            yield from self._attention_errors(operation)
        elif (call := _layer_call(operation, self.device)) and self.kernel.supports(call):
            exact = changed(call, lambda t: t.detach().double().requires_grad_(t.requires_grad))
            gradient = torch.randn_like(call.reference())
            expected = both_passes(lambda call: call.reference(), exact, gradient.double())
            for ours, theirs in zip(
                both_passes(self.kernel.run, call, gradient), expected, strict=True
            ):
                yield ((ours - theirs).norm() / theirs.norm()).item()

    def _attention_errors(self, operation: str) -> Iterator[float]:
        for shape in SHAPES:
            mask = MASKS.get(operation)
            sizes = shape if mask else (shape[0], *shape[2:])
            call, gradient = Case(mask, sizes, "float32", self.device).inputs()
            call = dataclasses.replace(call, masks=()) if operation == "dense" else call
            # The first subject's padding leaves some queries with no key at all.
            present = torch.ones(shape[0], shape[2], dtype=torch.bool, device=self.device)
            present[0, 20:] = False
            for case in (call, dataclasses.replace(call, present=present)):
                case = case if self.kernel.supports(case) else changed(case, Tensor.detach)
                if self.kernel.supports(case) and (
                    case.present is None or self.kernel.role == "ours"
                ):
                    yield worst_error(self.kernel, case, gradient)


def _layer_call(operation: str, device: torch.device) -> Any:
    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, device=device, requires_grad=True)

    tokens, draws = normal(3, 13, 64), Draws(torch.arange(3, dtype=torch.int32, device=device))
    mean, variance = torch.ones(2, 64, device=device).unbind()
    calls = [
        AddDropout(tokens, normal(3, 13, 64), 0.3, draws),
        ConvolveGelu(tokens, normal(32, 64, 3), normal(32), 2),
        ConvolveGraph(tokens, normal(3, 13, 13).detach(), torch.ones(3, device=device)),
        ConvolveLeaky(tokens, normal(32, 64, 3), normal(32), 2, 0.1, False),
        BatchNormPrelu(normal(39, 64), normal(64), normal(64), normal(1), mean, variance, True),
        FilterEdges(tokens, normal(3, 13, 64), normal(5, 13 * 64), normal(5), 0.33),
        LinearGelu(tokens, normal(32, 64), normal(32)),
        Normalize(tokens, normal(64), normal(64), 1e-5),
        RectifyDropout(tokens, -1.0, 0.5, 0.3, draws),
        Recur(tokens, normal(160, 64) / 8, normal(160, 40) / 8, normal(160), normal(160)),
    ]
    return next((call for call in calls if getattr(call, "name", None) == operation), None)
