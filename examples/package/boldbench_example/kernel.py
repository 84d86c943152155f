"""A kernel. This one trains only under `--set kernels=example`."""

import torch
import torch.nn.functional as F
from torch import Tensor

from boldbench.registry.nn import Kernel, LinearGelu


class InPlaceGelu(Kernel):
    """A linear layer, then a GELU that overwrites its input."""

    operations = ("gelu",)
    priority = 100
    opt_in = "example"

    def run(self, call: LinearGelu) -> Tensor:
        return torch.ops.aten.gelu_(F.linear(call.input, call.weight, call.bias))
