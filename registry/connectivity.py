"""Connectivity matrices, and their tangent space. A run's matrices are computed once."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from .cohort import Run
from .memory import require_memory
from .threads import in_threads

Matrices = NDArray[np.floating[Any]]  # ROI × ROI in the last two axes
Kind = Literal["pearson", "covariance", "correlation", "partial"]

BLOCK = 16  # matrices to a task
TOLERANCE, MAX_STEPS = 1e-4, 30  # of the geometric mean: the root mean square of its mean tangent

_known: WeakKeyDictionary[Run, dict[Kind, Matrices]] = WeakKeyDictionary()


def connectivity(subjects: Sequence[Sequence[Run]], kind: Kind = "pearson") -> NDArray[np.float32]:
    """Each subject's matrix, averaged over their runs.

    `covariance` is Ledoit and Wolf's. As in nilearn, `correlation` and `partial` derive from it,
    so they are shrunk. `pearson` is not. A flat ROI is correlated with no other.
    """
    new = [run for runs in subjects for run in runs if kind not in _known.setdefault(run, {})]
    if new:
        rois = new[0].series.shape[1]
        require_memory(
            # A float32 matrix for each new run, and two for each subject: the result, and a copy.
            4 * rois**2 * (len(new) + 2 * len(subjects)),
            f"The connectivity of {len(subjects):,} subjects with {rois:,} ROIs",
            "Use an atlas with fewer ROIs, or a machine with more memory.",
        )
    for run, matrix in zip(new, in_threads(functools.partial(_matrix, kind), new), strict=True):
        _known[run][kind] = matrix
    means = [sum(_known[run][kind] for run in runs) / len(runs) for runs in subjects]
    return np.array(means, dtype=np.float32)


def edges(matrices: Matrices) -> Matrices:
    """Each matrix's entries below its diagonal, row by row."""
    rows, columns = np.tril_indices(matrices.shape[-1], -1)
    flat = matrices.reshape(*matrices.shape[:-2], -1)
    return flat.take(rows * matrices.shape[-1] + columns, axis=-1)


def spread_over_rois(values: Matrices, rois: int) -> NDArray[np.float32]:
    """From a value for each of `edges` to a symmetric matrix, with half at either end."""
    matrices = np.zeros((len(values), rois, rois), np.float32)
    matrices[:, *np.tril_indices(rois, -1)] = values / 2
    return matrices + matrices.swapaxes(1, 2)


def tangents(covariances: Matrices, whitening: Matrices) -> NDArray[np.float32]:
    """logm(W C W) of each covariance C, where W is the reference's inverse square root."""
    return _logarithms(covariances, whitening)[0]


def fit_tangents(covariances: Matrices) -> tuple[NDArray[np.float32], Matrices]:
    """The tangents at the geometric mean G of these covariances, and G^-½.

    G is where the tangents average to zero. The first step toward it is divided by the mean
    curvature, and later ones are Barzilai and Borwein's. The last pass's logarithms are the result.
    """
    mean, before = covariances.mean(0, dtype=np.float64), None
    for _ in range(MAX_STEPS):
        whitening = _of_eigenvalues(mean, lambda values: values**-0.5)
        found, spectra = _logarithms(covariances, whitening)
        gradient = found.mean(0, dtype=np.float64)
        if np.sqrt(np.mean(gradient**2)) < TOLERANCE:
            break
        scale = np.trace(gradient) / len(mean) * np.eye(len(mean))  # along which space is flat
        gradient -= scale
        if before is None:
            gaps = np.abs(spectra[::BLOCK, :, None] - spectra[::BLOCK, None]) / 2 + 1e-9
            length = 1 / np.mean(gaps / np.tanh(gaps), dtype=float)
        else:
            shrank = np.vdot(before, before - gradient) / max(float(np.vdot(before, before)), 1e-30)
            length = min(length / np.clip(shrank, 0.5, 2), 1)
        step, before = scale + length * gradient, gradient
        root = _of_eigenvalues(mean, np.sqrt)
        mean = root @ _of_eigenvalues(step, np.exp) @ root
    return found, whitening


def _logarithms(covariances: Matrices, whitening: Matrices) -> tuple[NDArray[np.float32], Matrices]:
    """The whitened matrices' logarithms, and their eigenvalues."""
    from .eigen import eigh

    found, spectra = np.empty(covariances.shape, np.float32), np.empty(covariances.shape[:2], "f4")
    whitening = whitening.astype(np.float32)

    def block(first: int) -> None:
        rows = slice(first, first + BLOCK)
        values, vectors = eigh(whitening @ covariances[rows].astype(np.float32) @ whitening)
        spectra[rows] = np.log(np.maximum(values, 1e-7 * values[:, -1:]))  # below that is rounding
        found[rows] = (vectors * spectra[rows, None]) @ vectors.swapaxes(1, 2)

    in_threads(block, range(0, len(covariances), BLOCK))
    return found, spectra


def _of_eigenvalues(matrix: Matrices, function: Callable[[Matrices], Matrices]) -> Matrices:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * function(values)) @ vectors.T


def _matrix(kind: Kind, run: Run) -> Matrices:
    series = run.series.astype(np.float64)
    matrix: Matrices = series.T @ series / len(series)
    if kind != "pearson":
        matrix = _shrunk(matrix, series)
    if kind == "partial":
        matrix = -np.linalg.inv(matrix)
    if kind != "covariance":
        deviations = np.sqrt(np.maximum(np.abs(matrix.diagonal()), 1e-30))
        matrix /= np.outer(deviations, deviations)
        np.fill_diagonal(matrix, 1)
    return matrix.astype(np.float32)


def _shrunk(sample: Matrices, series: Matrices) -> Matrices:
    """Ledoit and Wolf 2004: toward a multiple of the identity, by as much as is sampling noise."""
    frames, rois = series.shape
    level, size = np.trace(sample) / rois, np.vdot(sample, sample)
    noise = (np.mean(np.einsum("fr,fr->f", series, series) ** 2) - size) / frames
    distance = size - rois * level**2
    # A floor on both keeps the matrix invertible for two frames, or with every ROI flat.
    share = np.clip(noise / distance, 1e-4, 1) if distance > 0 else 1
    return (1 - share) * sample + share * (level or 1) * np.eye(rois)
