"""Two maps of a run. Each takes frame × x × y × z, where a voxel outside the brain is flat."""

import numpy as np

from ....registry.numerics import Array

BAND = (0.01, 0.08)  # hertz


def falff(volumes: Array, tr: float) -> Array:
    """The share of each voxel's amplitude spectrum that lies in the low band, after detrending."""
    from scipy import fft, signal

    amplitudes = np.abs(fft.rfft(signal.detrend(volumes, 0), axis=0))[1:]
    hertz = fft.rfftfreq(len(volumes), tr)[1:]
    low = amplitudes[(hertz >= BAND[0]) & (hertz <= BAND[1])].sum(0)
    return low / np.where(np.ptp(volumes, axis=0) > 0, amplitudes.sum(0), np.inf)


def reho(volumes: Array) -> Array:
    """Kendall's W of each voxel and those of its 26 neighbours that are in the brain."""
    from scipy import ndimage, stats

    def neighbourhood_sum(values: Array) -> Array:
        return 27 * ndimage.uniform_filter(values, 3, mode="constant", axes=(-3, -2, -1))

    frames, inside = len(volumes), np.ptp(volumes, axis=0) > 0
    ranks = np.zeros(volumes.shape)
    ranks[:, inside] = stats.rankdata(volumes[:, inside], axis=0) - (frames + 1) / 2
    judges = np.maximum(neighbourhood_sum(inside.astype(float)), 1)
    agreement = np.square(neighbourhood_sum(ranks)).sum(0)
    return inside * 12 * agreement / (judges**2 * (frames**3 - frames))


def standard_maps(volumes: Array, tr: float | None) -> Array:
    """Both, each z-scored over the brain."""
    inside = np.ptp(volumes, axis=0) > 0
    maps = (falff(volumes, tr or 2.0), reho(volumes))
    return np.array(
        [inside * (one - one[inside].mean()) / (one[inside].std() or 1) for one in maps]
    )
