"""Every way that this machine has to run an operation, each taking and returning CPU tensors."""

import dataclasses
import os

import pytest
import torch

from boldbench.registry.nn import Draws, installed_kernels

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


def backends(operation):
    """Names such as `numba_attention@cpu`. Triton runs on the CPU only under its interpreter."""
    present = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]
    names = [f"reference@{device}" for device in present]
    for name, kernel in installed_kernels().items():
        if kernel.role == "ours" and operation in kernel.operations:
            anywhere = name == "torch_attention" or (INTERPRETED and "triton" in name)
            names += [f"{name}@{d}" for d in present if anywhere or d in kernel.devices]
    return names


class Backend:
    def __init__(self, label):
        self.name, self.device = label.split("@")
        self.kernel = installed_kernels().get(self.name)

    def require(self, dtype):
        if "triton" in self.name and INTERPRETED and dtype == torch.bfloat16:
            pytest.skip("Triton's interpreter cannot compute in bfloat16")
        if "numba" in self.name and dtype == torch.float16:
            pytest.skip("float16 is for CUDA")

    def __call__(self, call):
        call = dataclasses.replace(call, **{k: self._moved(v) for k, v in vars(call).items()})
        if self.kernel is None:
            return call.reference().cpu()
        assert self.kernel.supports(call)
        return self.kernel.run(call).cpu()

    def _moved(self, value):
        if isinstance(value, Draws):
            return Draws(value.keys.to(self.device))
        return value.to(self.device) if isinstance(value, torch.Tensor) else value
