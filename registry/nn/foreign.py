"""A user's own module, which knows nothing of a Batch."""

from typing import Any

import torch
from torch import Tensor, nn

from ..errors import BenchError
from ..protocols import Reads, Shape
from .batch import Batch

RESHAPING = ("Squeeze", "View", "Reshape", "Select", "UnsafeView", "Unsqueeze")


class Foreign(nn.Module):
    def __init__(self, module: Any, reads: Reads, shape: Shape) -> None:
        super().__init__()
        if not isinstance(module, nn.Module):
            raise BenchError(
                f"from_torch needs a torch module, and was given {type(module).__name__}."
            )
        self.module, self.reads = module, reads
        if any(map(nn.parameter.is_lazy, module.parameters())):  # the optimiser needs their sizes
            rows = shape.rois if reads == "connectivity" else shape.frames
            with torch.no_grad():
                self.eval()._logits(torch.zeros(2, rows, shape.rois))

    def forward(self, batch: Batch) -> Tensor:
        if self.reads == "connectivity":
            return self._logits(batch.connectivity)
        return batch.by_length(lambda piece: self._logits(piece.series))

    def _logits(self, given: Tensor) -> Tensor:
        name, count = type(self.module).__name__, len(given)
        try:
            output = self.module(given)
        except (RuntimeError, ValueError, IndexError, AssertionError, TypeError) as error:
            if "memory" in str(error):
                raise
            axes = (
                "(subject, ROI, ROI)" if self.reads == "connectivity" else "(subject, frame, ROI)"
            )
            raise BenchError(
                f"{name} failed on its input of {axes} = {tuple(given.shape)}: {error}"
            ) from error
        found = tuple(output.shape) if isinstance(output, Tensor) else f"a {type(output).__name__}"
        squeezed = [(), (2,)] if count == 1 else []
        if found not in [(count,), (count, 1), (count, 2), *squeezed]:
            raise BenchError(
                f"{name} must give one logit a subject, or two: ({count},), ({count}, 1) or "
                f"({count}, 2) for an input of {tuple(given.shape)}. It gave {found}."
            )
        if last := _last_step(output, ("Sigmoid", "Softmax")):
            raise BenchError(f"{name} ends in a {last}, and must give logits. Remove that layer.")
        output = output.reshape(count, -1)
        return output[:, 1] - output[:, 0] if output.shape[1] == 2 else output[:, 0]


def _last_step(output: Tensor, among: tuple[str, ...]) -> str | None:
    """Known only in training, when autograd records it."""
    step = output.grad_fn
    while step is not None and step.name().startswith(RESHAPING):
        step = step.next_functions[0][0]
    return next((one for one in among if step is not None and step.name().startswith(one)), None)
