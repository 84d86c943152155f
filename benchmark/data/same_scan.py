"""Recognising a scan that was rounded, rescaled, or cut at either end, from a short excerpt."""

import base64
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ...registry import Run

FRAMES, ROIS = 64, 8  # of an excerpt. Up to half of the frames may be cut from the start.
LAG = 2  # frames
WORD_FRAMES, NEIGHBOURS = 6, 3
ALIKE, LEAST_FRAMES, LEAST_VALUES = 0.98, 12, 48  # in less, chance could make a match
BLOCK = 4096

Excerpt = NDArray[np.int8]  # frame × ROI


def excerpt(run: Run) -> Excerpt:
    """How some ROIs curve in the first frames, which no offset, scale or steady drift changes."""
    rois = run.series.shape[1]
    series = run.series[: FRAMES + 2 * LAG, :: max(rois // ROIS, 1)][:, :ROIS]
    curvature = series[: -2 * LAG] - 2 * series[LAG:-LAG] + series[2 * LAG :]
    found = np.zeros((len(curvature), ROIS), np.int8)
    if len(curvature):
        # By the median, so that a scanner's settling, which all raw scans share, counts for little.
        usual = np.sort(np.abs(curvature), 0)[len(curvature) // 2]
        scaled = 24 * curvature / np.where(usual > 1e-6, usual, np.inf)
        found[:, : series.shape[1]] = scaled.round().clip(-127, 127)
    return found


def as_text(excerpt: Excerpt) -> str:
    return base64.b64encode(excerpt.tobytes()).decode()


def from_text(text: str) -> Excerpt:
    return np.frombuffer(base64.b64decode(text), np.int8).reshape(-1, ROIS)


def scan_numbers(excerpts: Sequence[Excerpt]) -> list[int]:
    """A number for each excerpt, which those of one scan share."""
    lengths = np.array([len(one) for one in excerpts])
    padded = np.zeros((len(excerpts), 2 * FRAMES, ROIS), np.int8)
    for row, one in enumerate(excerpts):
        padded[row, : len(one)] = one
    matches = [
        block[_alike(padded, lengths, block), :2]
        for block in _candidates(padded[:, :FRAMES], lengths)
    ]
    return linked(len(excerpts), np.concatenate([np.empty((0, 2), int), *matches]).tolist())


def linked(count: int, pairs: Sequence[Sequence[int]]) -> list[int]:
    """For each of `count` items, the first that a chain of `pairs` joins it to."""
    parents = list(range(count))

    def root(item: int) -> int:
        while parents[item] != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    for pair in pairs:
        first, second = sorted(map(root, pair))
        parents[second] = first
    return [*map(root, range(count))]


def _candidates(padded: Excerpt, lengths: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
    """Rows of (excerpt, other, shift) where the signs of a few frames are exactly the same.

    Rounding turns some signs, but leaves one such word or more whole.
    """
    signs = np.packbits(padded > 0, axis=2)[..., 0].astype(np.int64)
    starts = FRAMES - WORD_FRAMES + 1
    words = np.sum([signs[:, i : i + starts] << 8 * i for i in range(WORD_FRAMES)], 0)
    rows, frames = np.nonzero((np.arange(starts) <= lengths[:, None] - WORD_FRAMES) & (words > 0))
    order = words[rows, frames].argsort(kind="stable")
    rows, frames = rows[order], frames[order]
    words, found = words[rows, frames], []
    for step in range(1, NEIGHBOURS + 1):
        same = np.flatnonzero((words[:-step] == words[step:]) & (rows[:-step] != rows[step:]))
        one, other, shift = rows[same], rows[same + step], frames[same] - frames[same + step]
        # The first of a pair is the one with more frames before the word.
        first, second = np.where(shift >= 0, [one, other], [other, one])
        found.append(np.column_stack([first, second, np.abs(shift)]))
    unique = np.unique(np.concatenate(found), axis=0)
    return (unique[start : start + BLOCK] for start in range(0, len(unique), BLOCK))


def _alike(
    padded: Excerpt, lengths: NDArray[np.intp], pairs: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """Whether each pair's ROIs correlate almost perfectly, where the two overlap."""
    first, second, shift = pairs.T
    overlap = np.minimum(lengths[first] - shift, lengths[second])
    inside = (np.arange(FRAMES) < overlap[:, None])[..., None]
    one = padded[first[:, None], shift[:, None] + np.arange(FRAMES)] * inside.astype(np.float32)
    other = padded[second, :FRAMES] * inside.astype(np.float32)
    sizes = np.einsum("pfr,pfr->pr", one, one), np.einsum("pfr,pfr->pr", other, other)
    cosines = np.einsum("pfr,pfr->pr", one, other) / np.sqrt(np.maximum(sizes[0] * sizes[1], 1))
    varying = (sizes[0] + sizes[1] > 0).sum(1)
    needed = np.maximum(np.minimum(lengths[first], lengths[second]) // 2, LEAST_FRAMES)
    enough = (overlap >= needed) & (overlap * varying >= LEAST_VALUES)
    return enough & (cosines.sum(1) > ALIKE * varying)
