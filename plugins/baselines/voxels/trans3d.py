"""A vision transformer on patches of a run's frames."""

import math

import torch
import torch.nn.functional as F
from einops import rearrange
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from ....registry import Network, Recipe, Shape
from ....registry.nn import Batch
from .._dense import Classifier
from ._base import OnImages
from ._layers import Built

WIDTH, DEPTH, HEADS, CLIP = 64, 2, 2, 4


class PatchTransformer(nn.Module):
    def __init__(self, grid: tuple[int, ...], shape: Shape) -> None:
        super().__init__()
        self.grid, self.clip = grid, min(CLIP, shape.frames)
        self.local = nn.Conv3d(self.clip, 16, 3, 2, 1)
        self.patches = nn.Conv3d(16, WIDTH, 3, 2, 1)
        tokens = math.prod(-(-size // 4) for size in grid)
        self.positions = nn.Parameter(0.02 * torch.randn(tokens, WIDTH))
        self.blocks = nn.Sequential(
            *(Block(WIDTH, HEADS, 2) for _ in range(DEPTH)), nn.LayerNorm(WIDTH)
        )
        self.classifier = Classifier([WIDTH + shape.phenotypes, WIDTH], nn.GELU)

    def forward(self, batch: Batch) -> Tensor:
        clips = batch.series.unfold(1, self.clip, self.clip)
        volumes = rearrange(clips, "s clip v f -> (s clip) f v").unflatten(2, self.grid)
        local = F.gelu(self.local(volumes)).unflatten(0, (len(batch), -1)).mean(1)
        tokens = self.patches(local).flatten(2).mT + self.positions
        pooled = self.blocks(tokens).mean(1, dtype=batch.phenotypes.dtype)
        return self.classifier(torch.cat([pooled, batch.phenotypes], 1))


class Trans3dLike(OnImages):
    """3-D convolutions embed small patches for a vision transformer, joined with the phenotypes."""

    version = 1
    recipe = Recipe(batch_size=8, crop=8 * CLIP, test_crops=4, random_sign=True, clip=1.0)
    accepts = ("phenotypes",)
    citation = "After Qin et al. 2022"
    decided = (
        *OnImages.decided,
        f"A first convolution reads clips of {CLIP} frames, and is averaged over a crop. A second "
        "makes a token of every fourth voxel along each axis.",
        f"There are {DEPTH} of timm's blocks, {WIDTH} wide, and the mean token is classified.",
        "Crops get a random sign, and gradients are clipped, as in this project's own recipe.",
    )

    def network(self) -> Network:
        return Built(lambda shape: PatchTransformer(self.grid.shape, shape))
