"""Counter-based dropout: a draw is a hash of its subject's key and its own position.

So the draws do not depend on how a batch is cut into chunks, on threads, or on the device.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass

import torch
from torch import Tensor

# MurmurHash3's finaliser, as signed 32-bit integers: shift, multiply, shift, multiply. Its last
# shift is left out, since that changes only low bits and a draw is decided by the high ones.
ROUNDS = ((16, 0x85EBCA6B - 2**32), (13, 0xC2B2AE35 - 2**32))
GOLDEN = 0x9E3779B9  # its multiples spread successive layers evenly over the counter's range

_stream: ContextVar[tuple[Tensor, Iterator[int]] | None] = ContextVar("stream", default=None)


@contextlib.contextmanager
def drawing_from(keys: Tensor) -> Iterator[None]:
    """Within this, dropout is decided by `keys`: one int32 for each subject in the batch."""
    token = _stream.set((keys, itertools.count()))
    try:
        yield
    finally:
        _stream.reset(token)


@dataclass(frozen=True)
class Draws:
    """The randomness of one layer in one forward pass."""

    keys: Tensor  # int32, one for each row of the layer's input

    @classmethod
    def take(cls, like: Tensor) -> "Draws":
        """The next layer's draws, from the trainer's keys or else from torch's generator."""
        stream = _stream.get()
        if stream is None or len(stream[0]) != len(like):
            size = (len(like),)
            return cls(torch.randint(-(2**31), 2**31, size, dtype=torch.int32, device=like.device))
        keys, layers = stream
        return cls(keys + ((next(layers) * GOLDEN + 2**31) % 2**32 - 2**31))

    def dropped(self, shape: tuple[int, ...], rate: float) -> Tensor:
        """Which elements of a tensor of this shape are dropped."""
        position = torch.arange(math.prod(shape[1:]), dtype=torch.int32, device=self.keys.device)
        bits = self.keys[:, None] + position
        for shift, factor in ROUNDS:
            bits = (bits ^ (bits >> shift) & (2 ** (32 - shift) - 1)) * factor
        return (bits < threshold(rate)).view(shape)


def threshold(rate: float) -> int:
    """The int32 that a share `rate` of hashes fall below."""
    return int(rate * 2**32) - 2**31
