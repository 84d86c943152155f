"""Making a network's module: from a seed, and only if it can fit in memory."""

import contextlib
import threading
from collections.abc import Iterator

import torch
from torch import nn

from ...registry import Network, Parts, Shape
from ...registry.memory import memory_error, memory_left
from ...registry.nn import place_masks

# Of the weights, while training on the CPU: themselves, the best epoch's, Adam's two moments,
# a chunk's gradients and their sum.
COPIES = 6


def build(
    network: Network, parts: Parts, shape: Shape, seed: int, name: str, trains_on: str | None = None
) -> nn.Module:
    """A new module with its masks in place. It is made on the CPU, so every device starts alike."""
    copies, left = COPIES if trains_on == "cpu" else 1, memory_left()
    with seeded(seed, torch.device("cpu")):
        try:
            with _weights_within(left / copies):
                module = network.build(shape, parts)
        except _TooLarge as stop:
            weights = stop.args[0]
        else:
            place_masks(module, parts.masks, name, seed)
            return module
        # The meta device counts them all in no memory, though not every module can be built on it.
        with contextlib.suppress(Exception), torch.device("meta"):
            weights = sum(p.numel() for p in network.build(shape, parts).parameters())
    raise memory_error(
        4 * weights * copies,
        left,
        f"{name}, with {weights:,} weights,",
        "Make it narrower or shallower, or use a machine with more memory.",
    )


class _TooLarge(BaseException):
    """Not an Exception, so that no plugin's own handler swallows it."""


@contextlib.contextmanager
def _weights_within(size: float) -> Iterator[None]:
    """Stops this thread's building as soon as its float32 weights pass `size` bytes."""
    weights, thread = 0, threading.get_ident()

    def count(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        nonlocal weights
        if threading.get_ident() == thread and not nn.parameter.is_lazy(parameter):
            weights += parameter.numel()
            if 4 * weights > size:
                raise _TooLarge(weights)

    with nn.modules.module.register_module_parameter_registration_hook(count):
        yield


@contextlib.contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's generators for this block, and leave the caller's as they were."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        elif device.type == "mps":
            torch.mps.manual_seed(seed)
        yield
