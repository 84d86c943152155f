"""Embeddings that read each ROI's series with one shared CNN (the transformer paper's Figure 4)."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from einops import rearrange
from torch import Tensor, nn

from ...registry import BenchError, Between
from ...registry.nn import GeluConv

Taps = Annotated[int, Between(1, 31)]
Pool = Annotated[int, Between(1, 8)]


class SharedCnn(nn.Module):
    """Layers of convolution, GELU and pooling. The last takes the mean over time."""

    def __init__(self, frames: int, channels: list[int], pools: list[int], taps: int) -> None:
        super().__init__()
        left = frames
        for pool in pools:
            left //= pool
        if not left:
            raise BenchError(f"A crop of {frames} frames is too short to pool by {pools}.")
        sizes = zip([1, *channels], channels, [*pools, None], strict=False)
        self.layers = nn.Sequential(*(GeluConv(i, o, taps, pool) for i, o, pool in sizes))

    def forward(self, series: Tensor) -> Tensor:
        features = self.layers(rearrange(series, "subject roi frame -> (subject roi) frame 1"))
        return rearrange(features, "(subject roi) 1 c -> subject roi c", subject=len(series))


@dataclass(frozen=True, kw_only=True)
class Cnn:
    """The enhanced CNN block: two pooled convolutions, then two wide ones, then the mean."""

    kernel: Taps = 3
    pool: Pool = 2

    version = 1
    axes = ("roi",)
    reads = "series"
    decided = ("Kernels have 3 taps and keep the length, and pooling is by 2.",)

    def build(self, features: int, width: int) -> nn.Module:
        return SharedCnn(features, [32, 64, width, width], [self.pool, self.pool, 1], self.kernel)


@dataclass(frozen=True)
class Conv:
    """Plain blocks of convolution, GELU and pooling: `conv2` to `conv5`."""

    blocks: Annotated[int, Between(2, 5)] = 3
    _: KW_ONLY
    kernel: Taps = 3
    pool: Pool = 2

    version = 1
    axes = ("roi",)
    reads = "series"
    decided = ("Channels double from 32, and the last block has the model's width.", *Cnn.decided)

    def build(self, features: int, width: int) -> nn.Module:
        channels = [32 * 2**block for block in range(self.blocks - 1)]
        return SharedCnn(features, [*channels, width], [self.pool] * len(channels), self.kernel)
