"""CUDA graphs: a step's hundreds of small launches, replayed as one."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

WARM_UP = 2  # ordinary calls before a capture, which must find every kernel compiled and chosen


class Replayed:
    """Calls `work` once for each call, through a graph for each set of input shapes."""

    def __init__(self, work: Callable[..., Tensor]) -> None:
        self._work = work
        self._calls: Counter[object] = Counter()
        self._graphs: dict[object, tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}
        self._stream: torch.cuda.Stream | None = None

    def __call__(self, *inputs: Tensor) -> Tensor:
        shapes = tuple(tensor.shape for tensor in inputs)
        self._calls[shapes] += 1
        with torch.cuda.device(inputs[0].device):
            side = self._stream = self._stream or torch.cuda.Stream()
            if self._calls[shapes] <= WARM_UP:
                side.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side):
                    output = self._work(*inputs)
                torch.cuda.current_stream().wait_stream(side)
                return output
            if shapes not in self._graphs:
                graph, fixed = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in inputs]
                with torch.cuda.graph(graph, stream=side):  # records the work, and does none of it
                    self._graphs[shapes] = graph, fixed, self._work(*fixed)
            graph, fixed, output = self._graphs[shapes]
            for place, tensor in zip(fixed, inputs, strict=True):
                place.copy_(tensor)
            graph.replay()
            return output.clone()
