"""After STCAL: self-attention on each view of a crop, joined by guided co-attention."""

from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn

from ...registry import Between, Network, Parts, Rate, Shape
from ...registry.nn import Batch, Block, PreNorm
from ..backbones.transformer import Tokens

HEADS = 4


class GuidedViews(nn.Module):
    def __init__(self, shape: Shape, parts: Parts, width: int, dropout: float) -> None:
        super().__init__()
        sizes = width, HEADS, 2 * width, dropout
        self.frames, self.rois = (
            nn.Sequential(Tokens(axis, shape, parts, width), Block(*sizes, axis), PreNorm(width))
            for axis in StcalLike.axes
        )
        self.guide_frames, self.guide_rois = Block(*sizes), Block(*sizes)
        self.norm, self.head = PreNorm(2 * width), parts.head.build(2 * width, 0)

    def forward(self, batch: Batch) -> Tensor:
        frames, rois = self.frames(batch).float(), self.rois(batch).float()
        views = self.guide_frames(frames, rois), self.guide_rois(rois, frames)
        joined = torch.cat([view.mean(1, keepdim=True) for view in views], 2)
        return self.head(self.norm(joined), batch.phenotypes)


@dataclass(frozen=True, kw_only=True)
class StcalLike(Network):
    """Frames and ROIs each attend to themselves, and then to the other view."""

    width: Annotated[int, Between(4, 1024)] = 128
    dropout: Rate = 0.1

    version = 1
    takes = ("embeddings", "masks", "heads")
    defaults = "linear+logit"
    axes = ("time", "roi")
    citation = "Liu et al. 2023"
    approximate = "we found no layer sizes."
    decided = (
        "Each view has one self-attention and one guided block, of 4 heads and width 128.",
        "The recipe is this project's default.",
    )

    def build(self, shape: Shape, parts: Parts) -> nn.Module:
        return GuidedViews(shape, parts, self.width, self.dropout)
