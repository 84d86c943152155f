"""Eigenvectors in float32, on many threads. NumPy widens to float64, and SciPy holds the GIL."""

import numpy as np
from numpy.typing import NDArray

from .compiling import compiled

Array = NDArray[np.float32]


def eigh(matrices: Array) -> tuple[Array, Array]:
    """As `numpy.linalg.eigh`, for a stack of matrices."""
    values, rows = np.empty(matrices.shape[:2], np.float32), np.empty_like(matrices)
    for index, matrix in enumerate(matrices):
        values[index], vectors = _eigh(matrix.T)
        rows[index] = vectors.T
    return values, rows.swapaxes(1, 2)


@compiled
def _eigh(matrix: Array) -> tuple[Array, Array]:
    return np.linalg.eigh(matrix)
