"""The grid of voxels that all runs are brought to."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import BenchError

MAX_VOXELS = 2_000_000


@dataclass(frozen=True)
class Grid:
    """Cubic voxels along the axes of the template."""

    voxel: float  # millimetres
    origin: tuple[float, ...]  # the centre of the first
    shape: tuple[int, ...]

    @classmethod
    def covering(cls, image: Any, voxel: float) -> "Grid":
        low, high = extent(image)
        shape = ((high - low) / voxel + 1e-3).astype(int) + 1
        if shape.prod(dtype=float) > MAX_VOXELS:
            raise BenchError(
                f"Voxels of {voxel:g} mm would be over {MAX_VOXELS:,}. Use larger ones."
            )
        return cls(voxel, (*low.round(3).tolist(),), (*shape.tolist(),))

    @property
    def affine(self) -> NDArray[np.float64]:
        affine = np.diag([self.voxel] * 3 + [1.0])
        affine[:3, 3] = self.origin
        return affine

    @property
    def extent(self) -> NDArray[np.float64]:
        return np.array([self.origin, self.origin + self.voxel * (np.array(self.shape) - 1)])


def extent(image: Any) -> NDArray[np.float64]:
    """The least and the greatest x, y and z of its voxels' centres, in millimetres."""
    corners = np.array([*itertools.product(*((0, size - 1) for size in image.shape[:3]), [1])])
    places = (corners @ image.affine.T)[:, :3]
    return np.array([places.min(0), places.max(0)])


def same_space(one: NDArray[np.float64], other: NDArray[np.float64]) -> bool:
    """Whether two extents are one template's. Pipelines crop it a little differently."""
    return bool((np.abs(one - other) <= 0.1 * np.maximum(one[1] - one[0], 10)).all())
