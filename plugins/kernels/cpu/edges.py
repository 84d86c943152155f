"""BrainNetCNN's filters, as running sums over sorted ROIs. No ROI × ROI edge is ever made."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from einops import rearrange
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....registry.nn import FilterEdges, product_dtype
from . import edges_loops as loops
from .tensors import LANES, CpuKernel, array, readable


class FusedEdges(CpuKernel):
    """A filter over edges, from their sorted rows and columns, in numba."""

    operations = ("edges",)

    def supports(self, call: FilterEdges) -> bool:
        alike = call.rows.shape[::2] == call.columns.shape[::2]
        return alike and readable(call.rows, call.columns, call.weight)

    def run(self, call: FilterEdges) -> Tensor:
        ends = (t.float().mT.contiguous() for t in (call.rows, call.columns))
        outputs, rois = len(call.weight), call.columns.shape[1]
        weight = rearrange(call.weight.float(), "out (roi channel) -> channel roi out", roi=rois)
        weight = F.pad(weight, (0, -outputs % LANES)).contiguous()
        filtered = _Filter.apply(*ends, weight, float(call.slope))[..., :outputs]
        return (filtered + call.bias).to(product_dtype(call.rows))


class _Filter(torch.autograd.Function):
    """Rows and columns are (subject, channel, ROI)."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, columns: Tensor, weight: Tensor, slope: float) -> Tensor:
        ctx.save_for_backward(rows, columns, weight)
        ctx.orders, ctx.slope = (array(rows).argsort(), array(columns).argsort()), slope
        out = weight.new_zeros(len(rows), rows.shape[2], weight.shape[2])
        given = map(array, (rows, columns, weight))
        loops.forward(*given, *ctx.orders, slope, array(out), _scratch(rows, columns))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        results = [torch.zeros_like(t) for t in saved]
        gradients = map(array, (gradient.contiguous(), *results))
        loops.backward(*map(array, saved), *ctx.orders, ctx.slope, *gradients, _scratch(*saved[:2]))
        return *results, None


def _scratch(rows: Tensor, columns: Tensor) -> loops.Scratch:
    most = max(rows.shape[2], columns.shape[2])
    return loops.Scratch(np.empty(most, np.intp), array(rows.new_empty(most + 1, 2, LANES)))
