"""Our own embedding of a frame, which shows the encoder how ROIs vary together."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from torch import Tensor, nn

from ...registry import Between, Rate
from ...registry.nn import Dropout, PreNorm, ReluDropout
from .._development import DEVELOPMENT

USUAL_SIZE = 0.8  # of a standard normal value. Left in, it would swamp what differs between people.


class PatternSizes(nn.Module):
    """The mean size of a weighted sum of ROIs follows their covariances. Its mean is zero."""

    def __init__(self, rois: int, width: int, units: int, dropout: float) -> None:
        super().__init__()
        self.patterns = nn.Sequential(Dropout(dropout), nn.Linear(rois, units), PreNorm(units))
        sizes = ReluDropout(dropout, slope=-1, shift=-USUAL_SIZE)  # of absolute values
        self.mix = nn.Sequential(sizes, nn.Linear(units, width))

    def forward(self, frames: Tensor) -> Tensor:
        return self.mix(self.patterns(frames))


@dataclass(frozen=True, kw_only=True)
class Frame:
    """How strongly a frame shows each of many learned patterns of ROIs, whatever their sign."""

    units: Annotated[int, Between(2, 4096)] = 256
    dropout: Rate = 0.7  # of the ROIs, and of the patterns

    version = 1
    axes = ("time",)
    developed_on: ClassVar = DEVELOPMENT

    def build(self, features: int, width: int) -> nn.Module:
        return PatternSizes(features, width, self.units, self.dropout)
