"""Runs on a grid. Each is resampled once into the cache, and read from there as it is needed."""

import hashlib
import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cohort import Run
from ..errors import BenchError
from ..image import Image
from ..io.files import cache_folder, stamp
from ..io.volumes import header_tr, stretches
from ..io.writing import draft_of, writing
from .grid import Grid, extent, same_space

VERSION = 1  # of what is cached
BACKGROUND = 0.1  # of a raw image's brightest voxels
COMMON = 0.8  # the share of training runs in which a voxel of the mask has a signal

# From frame × x × y × z and the TR, to map × x × y × z.
Derive = Callable[[NDArray[np.float32], float | None], NDArray[Any]]

_verified: set[tuple[Path, object]] = set()


@dataclass(frozen=True, eq=False)
class StoredFrames:
    """Stands for an array of frames × voxels. No file stays open, so memory holds only a batch."""

    file: Path
    shape: tuple[int, int]
    mask: NDArray[np.bool_] | None = None  # outside which it gives zeros

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, frames: Any) -> NDArray[np.float32]:
        values = np.load(self.file, mmap_mode="r")[frames].astype(np.float32)
        return values if self.mask is None else values * self.mask


class StoredRun(Run):
    """A run whose ROIs are the voxels of a grid, each z-scored. The trainer crops it like any."""

    def __init__(self, frames: StoredFrames, tr: float | None) -> None:
        self.__dict__.update(series=frames, tr=tr, missing=0, flat_rois=0)

    def resampled(self, tr: float) -> Run:
        raise BenchError("Images cannot be resampled in time, so a voxel model takes no tr.")


def stored_run(
    image: Image, grid: Grid, mask: NDArray[np.bool_] | None = None, derive: Derive | None = None
) -> StoredRun:
    """With `derive`, its frames are the maps that this makes of the run."""
    opened = image.open()
    if not same_space(grid.extent, extent(opened)):
        raise BenchError(f"{image.path} is not in the space of the images that were trained on.")
    tr = image.tr or header_tr(opened)
    file = _cached([image.digest, grid], lambda: _resampled(opened, image.path, grid))
    if derive is not None:
        volumes = file

        def maps() -> NDArray[Any]:
            return derive(np.load(volumes).astype(np.float32).reshape(-1, *grid.shape), tr)

        file = _cached(
            [
                image.digest,
                grid,
                tr,
                derive.__module__,
                derive.__qualname__,
                derive.__code__.co_code,
            ],
            maps,
        )
    return StoredRun(StoredFrames(file, np.load(file, mmap_mode="r").shape, mask), tr)


def brain_mask(images: Sequence[Image], grid: Grid) -> NDArray[np.bool_]:
    """Of these runs alone, which should be the training subjects'."""
    present = sum(stored_run(image, grid).series[:8].any(0).astype(int) for image in images)
    mask = np.asarray(present >= COMMON * len(images))
    if not mask.any():
        raise BenchError(f"The images have no voxel with a signal in common: see {images[0].path}.")
    return mask


def _resampled(image: Any, path: str, grid: Grid) -> NDArray[np.float32]:
    import nibabel
    from nilearn.image import resample_img, smooth_img

    pieces, shrinks = [], grid.voxel > 1.2 * min(image.header.get_zooms()[:3])
    for values in stretches(image, path):
        piece = nibabel.Nifti1Image(values, image.affine)
        with warnings.catch_warnings(action="ignore"):
            # Smoothing first makes a large voxel the mean of the small ones, and no sample of them.
            piece = smooth_img(piece, 0.8 * grid.voxel) if shrinks else piece
            piece = resample_img(piece, grid.affine, grid.shape, "linear", clip=False)
        pieces.append(np.moveaxis(np.asarray(piece.dataobj), 3, 0).reshape(values.shape[3], -1))
    series = np.concatenate(pieces)
    mean, spread = series.mean(0), series.std(0)
    bright = np.quantile(mean, 0.98)
    if bright > 5 * np.quantile(spread, 0.98):  # raw intensities, so the background is dark
        series[:, mean < BACKGROUND * bright] = 0
    series[:, spread < 1e-6 * np.abs(mean)] = 0
    return Run(series).series


def _cached(identity: list[object], make: Callable[[], NDArray[Any]]) -> Path:
    """A file of float16, which ends in its checksum. One that is damaged is made again."""
    name = hashlib.sha256(repr([VERSION, *identity]).encode()).hexdigest()[:24]
    file = cache_folder() / "images" / f"{name}.npy"
    if file.exists():
        if (mark := (file, stamp(file))) in _verified:
            return file
        content = memoryview(file.read_bytes())
        if zlib.crc32(content[:-4]).to_bytes(4) == content[-4:]:
            _verified.add(mark)
            return file
    values = make()
    with writing(file.parent):
        file.parent.mkdir(0o700, parents=True, exist_ok=True)  # these are people's scans
        with draft_of(file) as draft, draft.open("w+b") as stream:
            np.save(stream, values.reshape(len(values), -1).astype(np.float16))
            stream.seek(0)
            stream.write(zlib.crc32(stream.read()).to_bytes(4))
            stream.flush()
            draft.replace(file)
    return file
