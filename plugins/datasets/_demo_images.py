"""The demo cohort's images: a small brain, with an effect planted in each of three places."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ...registry.numerics import sigmoid

ImageEffect = Literal["all", "amplitude", "coherence", "coupling"]

SHAPE, VOXEL, MOST_FRAMES = (10, 12, 10), 6.0, 80
SLOW = np.s_[2:5, 2:6, 2:8]  # where cases have more of their amplitude at low frequencies
COHERENT = np.s_[5:8, 2:6, 2:8]  # where their neighbouring voxels are more alike
COUPLED = np.s_[2:5, 6:10, 2:8], np.s_[5:8, 6:10, 2:8]  # two regions that they couple


@dataclass(frozen=True)
class DemoImage:
    """It is made anew whenever it is opened."""

    seed: tuple[int, ...]
    frames: int
    tr: float
    severity: float
    effect: ImageEffect

    @property
    def path(self) -> str:
        return f"demo image {self.seed[-1]}"

    @property
    def digest(self) -> str:
        return f"1 {self!r}"  # raise the number when the simulation changes

    def open(self) -> Any:
        import nibabel

        rng, frames = np.random.default_rng(self.seed), min(self.frames, MOST_FRAMES)
        slow, coherent, coupled = (
            float(sigmoid(np.array(self.severity))) if self.effect in ("all", name) else 0.5
            for name in ("amplitude", "coherence", "coupling")
        )
        values = rng.standard_normal((*SHAPE, frames), np.float32)
        lagged = sum(np.roll(values[SLOW], lag, 3) for lag in range(4)) / 2
        values[SLOW] = (1 - slow) * values[SLOW] + slow * lagged
        local, shared, *own = rng.standard_normal((4, frames))
        values[COHERENT] += 1.5 * coherent * local
        for region, source in zip(COUPLED, own, strict=True):
            values[region] += np.sqrt(coupled) * shared + np.sqrt(1 - coupled) * source
        brain = np.zeros((*SHAPE, 1), np.float32)
        brain[1:-1, 1:-1, 1:-1] = 1
        return nibabel.Nifti1Image((100 + values) * brain, np.diag([VOXEL] * 3 + [1]))
