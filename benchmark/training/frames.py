"""Where a loader's runs lie, end to end. One shorter than the crop is padded by reflection."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Resident:
    """On the device."""

    def __init__(self, runs: Sequence[Any], crop: int, device: torch.device) -> None:
        padding = np.zeros((1, runs[0].shape[1]), "f4")
        frames = np.concatenate([*(_at_least(run, crop) for run in runs), padding])
        self.frames, self.crop = torch.from_numpy(frames).to(device), crop

    def cut(self, starts: Tensor, lengths: tuple[int, ...]) -> Tensor:
        """Crops, or with `lengths` whole runs, which are padded at the end with zeros."""
        window = torch.arange(max(lengths, default=self.crop), device=starts.device)
        frames = starts[:, None] + window
        if lengths:
            padding = window >= torch.tensor(lengths, device=starts.device)[:, None]
            frames.masked_fill_(padding, len(self.frames) - 1)
        return self.frames.index_select(0, frames.flatten()).unflatten(0, frames.shape)


class OnDisk:
    """Voxels, of which each crop is read when it is asked for."""

    def __init__(self, runs: Sequence[Any], crop: int, device: torch.device) -> None:
        lengths = np.array([max(len(run), crop) for run in runs])
        self.runs, self.crop, self.firsts = runs, crop, lengths.cumsum() - lengths

    def cut(self, starts: Tensor, lengths: tuple[int, ...]) -> Tensor:
        crops = []
        for start in starts.tolist():
            number = int(self.firsts.searchsorted(start, "right")) - 1
            first = start - self.firsts[number]
            crops.append(_at_least(self.runs[number][first : first + self.crop], self.crop))
        return torch.from_numpy(np.stack(crops)).to(starts.device)


def _at_least(series: NDArray[np.float32], length: int) -> NDArray[np.float32]:
    if (short := length - len(series)) <= 0:
        return series
    return np.pad(series, ((short // 2, short - short // 2), (0, 0)), mode="reflect")
