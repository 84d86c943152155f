"""What a mask is: a rule for which keys each query keeps."""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import ClassVar, Literal

import torch
from torch import Tensor

from ..errors import BenchError
from ..naming.parameters import Count
from ..protocols import Axis
from .draws import Draws


@dataclass(frozen=True)
class Pairs:
    """Every (query, key) pair of one attention layer, as a mask sees them."""

    shape: tuple[int, int, int, int]  # subject, head, query, key
    device: torch.device
    score: Callable[[], Tensor]
    present: Tensor | None = None  # (subject, key), False where a key is padding
    draws: Draws | None = None  # None in evaluation

    @property
    def query(self) -> Tensor:
        """The queries' positions, as a column."""
        return torch.arange(self.shape[2], device=self.device)[:, None]

    @property
    def key(self) -> Tensor:
        """The keys' positions, as a row."""
        return torch.arange(self.shape[3], device=self.device)[None, :]

    @functools.cached_property
    def scores(self) -> Tensor:
        """The scores, in float32 at least, with no gradient, and −∞ for padding."""
        with torch.no_grad():
            return self._without_padding(self.score())

    def scores_after_dropout(self, rate: float) -> Tensor:
        """In training, a copy of the scores with a share `rate` of them set to zero."""
        if self.draws is None or rate == 0:
            return self.scores
        dropped = self.draws.dropped(self.shape, rate)
        return self._without_padding(self.scores.masked_fill(dropped, 0))

    def kept_by(self, masks: Iterable["Mask"]) -> Tensor | None:
        """The pairs that every mask keeps, in four dimensions that broadcast. None keeps all."""
        keeps = [self._ask(mask) for mask in masks]
        if self.present is not None:
            keeps.append(self.present[:, None, None, :])
        return functools.reduce(torch.logical_and, keeps) if keeps else None

    def _ask(self, mask: "Mask") -> Tensor:
        keep, name = mask.keep(self), type(mask).__name__
        if not isinstance(keep, Tensor) or keep.dtype != torch.bool:
            got = keep.dtype if isinstance(keep, Tensor) else type(keep).__name__
            raise BenchError(f"The mask {name} must return booleans, where True keeps. Got {got}.")
        sizes = zip(reversed(keep.shape), reversed(self.shape), strict=False)
        if keep.ndim > 4 or any(size not in (1, full) for size, full in sizes):
            raise BenchError(
                f"The mask {name} returned the shape {tuple(keep.shape)}, which does not "
                f"broadcast to (subject, head, query, key) = {self.shape}."
            )
        return keep[(None,) * (4 - keep.ndim)]

    def _without_padding(self, scores: Tensor) -> Tensor:
        if self.present is None:
            return scores
        return scores.masked_fill(~self.present[:, None, None, :], -math.inf)


@dataclass(frozen=True, kw_only=True)
class Mask:
    """Subclass this and write `keep`. Masks on one layer combine: a key must be kept by all."""

    axis: Axis = "time"
    layer: Count | Literal["all"] = 1  # among the self-attention layers on that axis, from 1
    seed: int = field(default=0, init=False, repr=False)  # set for each layer, from the job's seed

    # The operation whose kernels compute this mask's rule themselves, if there is one.
    operation: ClassVar[str | None] = None

    surveyed: ClassVar[bool] = True  # whether `bench kernels` times it without being asked to

    def __init_subclass__(cls) -> None:
        if "keep" in vars(cls) and "operation" not in vars(cls):
            cls.operation = None  # a new rule must not run on the kernels of the one it replaced

    def keep(self, pairs: Pairs) -> Tensor:
        """Booleans that broadcast to (subject, head, query, key). True keeps."""
        raise NotImplementedError
