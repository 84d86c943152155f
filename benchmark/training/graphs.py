"""CUDA graphs: a step's hundreds of small launches, replayed as one."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor, nn

from ...registry import Network, Recipe
from ...registry.nn import Kernels, Maskable

WARM_UP = 2  # ordinary calls before a capture, which must find every kernel compiled and chosen
KNOWN = ("torch.nn.", "boldbench.registry.nn.", "boldbench.plugins.")


def should_replay(recipe: Recipe, network: Network, module: nn.Module, kernels: Kernels) -> bool:
    """A replay skips Python, so a counter or a draw from numpy would silently stand still.

    Unasked, it is therefore only for code that is known to have neither.
    """
    if recipe.graphs != "auto":
        return recipe.graphs
    masks = [mask for m in module.modules() if isinstance(m, Maskable) for mask in m.masks]
    code = [network, *module.modules(), *masks, *kernels.offered("cuda").values()]
    one_length = network.reads != "series" or recipe.crop is not None
    known = all(type(piece).__module__.startswith(KNOWN) for piece in code)
    return network.replayable and one_length and known


class Replayed:
    """Calls `work` once for each call, through a graph for each set of input shapes."""

    def __init__(self, work: Callable[..., Tensor]) -> None:
        self._work = work
        self._calls: Counter[object] = Counter()
        self._graphs: dict[object, tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]] = {}
        self._stream: torch.cuda.Stream | None = None
        self._memory = torch.cuda.graph_pool_handle()  # shared, since no two replays overlap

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
                with torch.cuda.graph(graph, self._memory, side):  # records, and runs nothing
                    self._graphs[shapes] = graph, fixed, self._work(*fixed)
            graph, fixed, output = self._graphs[shapes]
            for place, tensor in zip(fixed, inputs, strict=True):
                place.copy_(tensor)
            graph.replay()
            return output.clone()
