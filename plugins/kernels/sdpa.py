"""Attention through PyTorch's own fused kernels: the path on MPS, and on CUDA without Triton."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from ...registry.nn import Attend, Kernel


class TorchAttention(Kernel):
    """The masks choose the keys, and `scaled_dot_product_attention` does the rest."""

    operations = ("dense", "local", "rank", "masked")
    devices = ("cuda", "mps")
    priority = 10

    def run(self, call: Attend) -> Tensor:
        if call.query.is_cuda and call.query.dtype == torch.float32:
            with sdpa_kernel(SDPBackend.MATH):  # the fused one has three times the error
                return self._attend(call)
        return self._attend(call)

    def _attend(self, call: Attend) -> Tensor:
        keep = call.pairs.kept_by(call.masks)
        if keep is None:
            return F.scaled_dot_product_attention(call.query, call.key, call.value)
        # The back ends disagree on a query with no key, so none of them is shown one.
        empty = ~keep.any(-1, keepdim=True)
        shown = (keep | empty).expand(-1, -1, *call.pairs.shape[2:]).contiguous()
        mixed = F.scaled_dot_product_attention(call.query, call.key, call.value, shown)
        return mixed.masked_fill(empty, 0)
