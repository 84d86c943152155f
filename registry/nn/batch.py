"""What a network's module is called with."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    """An input that the network did not ask for is empty."""

    series: Tensor  # (subject, frame, ROI), z-scored over the whole run
    phenotypes: Tensor  # (subject, phenotype), imputed and scaled
    connectivity: Tensor = field(default_factory=lambda: torch.empty(0))  # (subject, ROI, ROI)
    lengths: tuple[int, ...] = ()  # of whole series, which are padded at the end to the longest

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, rows: slice) -> "Batch":
        lengths = self.lengths[rows]
        series = self.series[rows, : max(lengths, default=None)]
        return Batch(series, self.phenotypes[rows], self.connectivity[rows], lengths)

    @property
    def tensors(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.series, self.phenotypes, self.connectivity

    @property
    def present(self) -> Tensor:
        """(subject, frame), False where a frame is padding."""
        subjects, frames, _ = self.series.shape
        if not self.lengths:  # made on the device, since a CUDA graph can hold no copy to it
            return self.series.new_ones((subjects, frames), dtype=torch.bool)
        lengths = torch.tensor(self.lengths)
        return (torch.arange(frames) < lengths[:, None]).to(self.series.device)

    def mean_over_time(self, values: Tensor) -> Tensor:
        """The mean of (subject, frame, feature) over each subject's own frames."""
        if all(length == self.series.shape[1] for length in self.lengths):
            return values.mean(1, dtype=self.series.dtype)
        present = self.present[..., None]
        return values.where(present, 0).sum(1, dtype=self.series.dtype) / present.sum(1)

    def unpadded(self) -> Iterator["Batch"]:
        """The batch in order, cut into pieces whose series have one length and no padding."""
        counts = [len(list(same)) for _, same in itertools.groupby(self.lengths)] or [len(self)]
        for start, stop in itertools.pairwise(itertools.accumulate(counts, initial=0)):
            yield dataclasses.replace(self[start:stop], lengths=())

    def by_length(self, function: Callable[["Batch"], Tensor]) -> Tensor:
        """What `function` gives for every subject, without ever showing it padding."""
        first, *others = map(function, self.unpadded())
        return torch.cat([first, *others]) if others else first
