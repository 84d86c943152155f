"""The fastest other way to take a network's training step: ml4fmri's, or stock PyTorch's."""

import contextlib
import sys
from unittest import mock

import torch
import torch.nn.functional as F

from boldbench.benchmark.training.devices import choose_dtype
from boldbench.registry.nn import Dropout, Residual, compute
from boldbench.registry.nn.operations import rectified

ML4FMRI = {
    "mean_mlp": "meanMLP", "mean_lstm": "meanLSTM", "bnt": "BNT", "bolt": "BolT",
    "brainnetcnn": "BrainNetCNN",
}  # fmt: skip


def modes(name, device):
    """Emulated bfloat16 is slower than float32, so it is tried only where it is native."""
    types = ["float32"] + ["bfloat16"] * (choose_dtype("auto", device) == torch.bfloat16)
    return types if name in ML4FMRI else [*types, *(f"{one}+compile" for one in types)]


def step(name, mode, module, batch, labels):
    """`module` is a copy of ours, which stock PyTorch runs whole, without our kernels."""
    device = labels.device
    if name in ML4FMRI:
        import ml4fmri.models

        given = batch.series if batch.series.shape[1] else batch.connectivity
        module = getattr(ml4fmri.models, ML4FMRI[name])(given.shape[2], 2).to(device)

        def loss_of():
            return module.compute_loss(module(given)[1], labels.long())[0]
    else:
        forward = torch.compile(module) if "compile" in mode else module

        def loss_of():
            return F.binary_cross_entropy_with_logits(forward(batch).float(), labels)

    adam = torch.optim.Adam(module.train().parameters(), 1e-5, fused=True)

    def take():
        adam.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled="bfloat16" in mode):
            loss = loss_of()
        loss.backward()
        adam.step()
        return loss

    return take


@contextlib.contextmanager
def stock_layers():
    """Torch's own dropout, and no dispatch, which the compiler could not see through."""

    def add(self, stream, update):
        return stream + F.dropout(update, self.dropout, self.training)

    def drop(self, input):
        return F.dropout(rectified(input, self.slope, self.shift), self.dropout, self.training)

    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(Dropout, "forward", drop))
        stack.enter_context(mock.patch.object(Residual, "forward", add))
        ours = [module for name, module in sys.modules.items() if name.startswith("boldbench.")]
        for module in [module for module in ours if vars(module).get("compute") is compute]:
            stack.enter_context(mock.patch.object(module, "compute", _reference))
        yield


def _reference(operation):
    return operation.reference()
