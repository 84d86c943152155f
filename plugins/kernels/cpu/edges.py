"""BrainNetCNN's filters, whose ROI × ROI × channel edges are made again and never kept."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....registry.nn import FilterEdges, product_dtype
from . import edges_loops as loops
from .tensors import LANES, CpuKernel, array, readable


class FusedEdges(CpuKernel):
    """Edges from their rows and columns, one subject at a time, in numba."""

    operations = ("edges",)

    def supports(self, call: FilterEdges) -> bool:
        whole = call.rows.shape[::2] == call.columns.shape[::2] and call.rows.shape[2] % LANES == 0
        narrow = product_dtype(call.rows) != torch.float16
        return whole and narrow and readable(call.rows, call.columns, call.weight)

    def run(self, call: FilterEdges) -> Tensor:
        dtype = product_dtype(call.rows)
        ends = (t.float().contiguous() for t in (call.rows, call.columns))
        weight = call.weight.to(torch.float32 if len(call.weight) == 1 else dtype).contiguous()
        with torch.autocast("cpu", enabled=False):
            return (_Filter.apply(*ends, weight, float(call.slope)) + call.bias).to(dtype)


class _Filter(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, columns: Tensor, weight: Tensor, slope: float) -> Tensor:
        ctx.save_for_backward(rows, columns, weight)
        ctx.slope, out = slope, weight.new_empty(*rows.shape[:2], len(weight))
        for own, row, column in zip(out, array(rows), array(columns), strict=True):
            if len(weight) == 1:
                loops.weigh(row, column, slope, array(weight).reshape(column.shape), array(own))
            else:
                torch.mm(_edges(row, column, slope, weight).flatten(1), weight.T, out=own)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, columns, weight = ctx.saved_tensors
        results = [torch.zeros_like(t, dtype=torch.float32) for t in (rows, columns, weight)]
        for subject, given in enumerate(gradient.contiguous()):
            ends = array(rows[subject]), array(columns[subject]), ctx.slope
            for_ends = array(results[0][subject]), array(results[1][subject])
            if len(weight) == 1:
                own, for_own = (array(t).reshape(ends[1].shape) for t in (weight, results[2]))
                loops.weigh_backward(array(given), *ends, own, *for_ends, for_own)
                continue
            edges = _edges(*ends, weight)
            results[2] += given.T @ edges.flatten(1)
            torch.mm(given, weight, out=edges.flatten(1))
            loops.spread_backward(array(edges), *ends, *for_ends)
        return *results, None


def _edges(rows: Any, columns: Any, slope: float, like: Tensor) -> Tensor:
    edges = like.new_empty(len(rows), *columns.shape)
    loops.spread(rows, columns, slope, array(edges))
    return edges
