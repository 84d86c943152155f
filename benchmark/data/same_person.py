"""Recognising one brain in two scans: its connectivity is far more like its own than anyone's."""

import numpy as np
from numpy.typing import NDArray

from ...registry import Cohort, Subject
from ...registry.threads import one_blas_thread

MOST_ROIS, FEWEST_ROIS, FEWEST_SUBJECTS = 100, 8, 12
SHRINKAGE = 0.3  # added to the diagonal of the correlations, before they are inverted
SITE_SIZE = 10  # a smaller site is centred on the whole cohort
STANDS_OUT = 7.0  # deviations above how alike each of the two is to everyone
BLOCK = 512

Prints = NDArray[np.float32]  # subject × edge


def same_person(cohort: Cohort, least: float = STANDS_OUT) -> dict[tuple[int, int], float]:
    """Pairs of the cohort's rows, and by how many deviations each pair's likeness stands out."""
    if len(cohort) < FEWEST_SUBJECTS or len(cohort.rois) < FEWEST_ROIS:
        return {}
    rois = np.linspace(0, len(cohort.rois) - 1, min(len(cohort.rois), MOST_ROIS)).astype(int)
    with one_blas_thread():
        prints = np.array([_fingerprint(subject, rois) for subject in cohort.subjects])
    prints = _without_common_patterns(_standardized(prints, cohort))
    prints /= np.maximum(np.linalg.norm(prints, axis=1, keepdims=True), 1e-9)

    found = {}
    for start in range(0, len(prints), BLOCK):
        alike = np.arctanh(0.999 * prints[start : start + BLOCK] @ prints.T)
        alike -= np.median(alike, 1, keepdims=True)
        # No less than that of independent edges, which few subjects could fall below by chance.
        spread = np.maximum(1.4826 * np.median(np.abs(alike), 1), prints.shape[1] ** -0.5)
        scores = alike / spread[:, None]
        for row, other in np.argwhere(scores > least).tolist():
            found[start + row, other] = float(scores[row, other])
    return {(a, b): min(s, found[b, a]) for (a, b), s in found.items() if a < b and (b, a) in found}


def _fingerprint(subject: Subject, rois: NDArray[np.intp]) -> NDArray[np.float32]:
    """Partial correlations, in which what the whole brain shares counts for little.

    A flat ROI's are NaN, or else two scans that miss the same ROIs would look alike.
    """
    series = np.concatenate([run.series[:, rois] for run in subject.runs])
    products = series.T @ series / len(series)
    inverse = np.linalg.inv(products + SHRINKAGE * np.eye(len(rois), dtype=np.float32))
    scale = np.where(products.diagonal() > 0, inverse.diagonal() ** -0.5, np.nan)
    return (inverse * scale * scale[:, None])[np.tri(len(rois), k=-1, dtype=bool)]


def _standardized(prints: Prints, cohort: Cohort) -> Prints:
    """Each edge against its site's, and clipped so that no few edges make a match."""
    sites = np.array([subject.site for subject in cohort.subjects])
    known, prints = ~np.isnan(prints), np.nan_to_num(prints)
    for own in [np.ones(len(sites), bool), *(sites == site for site in cohort.sites)]:
        if own.sum() >= SITE_SIZE:
            prints[own] -= known[own] * (prints[own].sum(0) / np.maximum(known[own].sum(0), 1))
    return np.clip(prints / np.maximum(prints.std(0), 1e-9), -1.5, 1.5)


def _without_common_patterns(prints: Prints) -> Prints:
    """Such as a second scanner's: leading components that many subjects have a part in."""
    count = min(len(prints) // 40, 10)
    vectors = np.random.default_rng(0).standard_normal((len(prints), 2 * count), np.float32)
    for _ in range(4):
        vectors = np.linalg.qr(prints @ (prints.T @ vectors)).Q
    vectors = (vectors @ np.linalg.svd(vectors.T @ prints, full_matrices=False).U)[:, :count]
    vectors = vectors[:, np.square(vectors).max(0) < 0.1]
    return prints - vectors @ (vectors.T @ prints)
