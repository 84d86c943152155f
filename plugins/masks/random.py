"""The control that a sparse mask of the same density must beat."""

import functools
from dataclasses import KW_ONLY, dataclass

import numpy as np
import torch
from torch import Tensor

from ...registry import Axis, Count
from ...registry.nn import Mask, Pairs


@dataclass(frozen=True)
class Random(Mask):
    """Each query keeps `keys` keys, drawn once from the seed and shared by all heads."""

    keys: Count = 60
    _: KW_ONLY
    axis: Axis = "roi"

    version = 1
    surveyed = False

    def keep(self, pairs: Pairs) -> Tensor:
        return _drawn(self.seed, self.keys, pairs.shape[2:], pairs.device)


@functools.lru_cache(maxsize=64)
def _drawn(seed: int, keys: int, shape: tuple[int, int], device: torch.device) -> Tensor:
    # RandomState's stream is frozen, so a saved model gets its mask back under any NumPy.
    places = np.random.RandomState(seed).random_sample(shape).argsort(1)
    return torch.from_numpy(places < keys).to(device)
