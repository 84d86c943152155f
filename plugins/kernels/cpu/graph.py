"""A graph of the strongest correlations: finding where they end, and convolving over them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ....registry.nn import ConvolveGraph, KthLargest
from . import graph_loops as loops
from .tensors import LANES, CpuKernel, array, readable


class SparseGraph(CpuKernel):
    """A graph convolution that visits only the links, in numba, and selection without sorting."""

    operations = ("graph", "largest")

    def supports(self, call: ConvolveGraph | KthLargest) -> bool:
        if isinstance(call, KthLargest):
            return call.values.dtype == torch.float32 and readable(call.values)
        subjects, nodes, width = call.nodes.shape
        whole = call.strengths.shape == (subjects, nodes, nodes) and width % LANES == 0
        single = call.strengths.dtype == call.least.dtype == torch.float32
        return whole and single and len(call.least) == subjects and readable(call.nodes)

    def run(self, call: ConvolveGraph | KthLargest) -> Tensor:
        if isinstance(call, KthLargest):
            rows = zip(array(call.values), call.k.tolist(), strict=True)
            return torch.from_numpy(np.array([np.partition(row, -k)[-k] for row, k in rows]))
        shape = call.strengths.shape
        graph = loops.Graph(
            np.empty(shape, np.int32), np.empty(shape[:2], np.intp), np.empty(shape[:2], np.float32)
        )
        loops.link(array(call.strengths.contiguous()), array(call.least), graph)
        return _Convolve.apply(call.nodes.contiguous(), graph)


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, nodes: Tensor, graph: loops.Graph) -> Tensor:
        out, ctx.graph = torch.empty_like(nodes), graph
        loops.forward(array(nodes), graph, array(out))
        ctx.save_for_backward(out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        (out,) = ctx.saved_tensors
        to_nodes = torch.zeros_like(out, dtype=torch.float32)
        loops.backward(array(gradient.contiguous()), array(out), ctx.graph, array(to_nodes))
        return to_nodes, None
