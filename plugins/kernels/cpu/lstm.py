"""An LSTM layer in which only the recurrence goes frame by frame.

The inputs' product and both weights' gradients are each one large matrix product.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....registry.nn import Recur, product_dtype
from . import lstm_loops as loops
from .products import ROWS
from .tensors import LANES, CpuKernel, array, in_parallel, readable


class FusedLstm(CpuKernel):
    """An LSTM's recurrence and gates in one loop over the frames, in numba."""

    operations = ("lstm",)

    def supports(self, call: Recur) -> bool:
        single = product_dtype(call.input) == call.hidden_weight.dtype == torch.float32
        return single and call.hidden_weight.shape[1] >= LANES and readable(call.input)

    def run(self, call: Recur) -> Tensor:
        driven = F.linear(call.input, call.input_weight, call.input_bias + call.hidden_bias)
        return _Recurrence.apply(driven.contiguous(), call.hidden_weight)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, driven: Tensor, weight: Tensor) -> Tensor:
        gates = torch.empty_like(driven)
        cells, out = (driven.new_empty(*driven.shape[:2], weight.shape[1]) for _ in range(2))
        _over_subjects(loops.forward, weight.T, driven, gates, cells, out)
        ctx.save_for_backward(weight, gates, cells, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        weight, gates, cells, out = ctx.saved_tensors
        driven, carried = torch.empty_like(gates), cells.new_zeros(len(cells), 2, cells.shape[2])
        _over_subjects(loops.backward, weight, gradient.contiguous(), gates, cells, carried, driven)
        before = F.pad(out[:, :-1], (0, 0, 1, 0))
        return driven, driven.flatten(0, 1).T @ before.flatten(0, 1)


def _over_subjects(loop: Any, weight: Tensor, *tensors: Tensor) -> None:
    panels = _panels(weight)

    def work(start: int, stop: int) -> None:
        count = stop - start + (start - stop) % ROWS
        state = np.zeros((count, len(weight)), np.float32)
        product = np.zeros((count, len(panels) * LANES), np.float32)
        whole = np.empty((0, 2), np.int32)
        loop(*(array(t)[start:stop] for t in tensors), loops.Step(state, panels, product, whole))

    in_parallel(work, len(tensors[0]))


def _panels(weight: Tensor) -> NDArray[np.float32]:
    """(panel, row, LANES): the columns that a product reads together, side by side in memory."""
    padded = F.pad(weight, (0, -weight.shape[1] % LANES))
    return array(padded.unflatten(1, (-1, LANES)).transpose(0, 1).contiguous())
