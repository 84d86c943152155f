"""Reading 4-D NIfTI runs, a few frames at a time."""

import contextlib
import hashlib
import os
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cohort import check_tr
from .cache import settled
from .files import cache_folder, reading, stamp
from .series import MAX_FRAMES, Series
from .writing import StorageError, save_file

MAX_VOXELS = 20_000_000  # in a frame
VALUES_AT_ONCE = 8_000_000
BLOCKS = 3  # along each axis


@dataclass(frozen=True)
class ImageFile:
    path: str
    tr: float | None = None

    @property
    def digest(self) -> str:
        return _digest(os.path.abspath(self.path))

    def open(self) -> Any:
        return open_run(self.path)


def open_run(path: str, keep_open: bool = True) -> Any:
    """Unless it is kept open, a .gz is unpacked from its start for each stretch that is read."""
    import nibabel
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError

    with reading(
        path,
        zlib.error,
        ImageFileError,
        HeaderDataError,
    ):
        image: Any = nibabel.load(path, keep_file_open=keep_open)
        shape = image.shape
        if len(shape) != 4 or not 2 <= shape[3] <= MAX_FRAMES:
            raise ValueError(
                f"its shape is {shape}, and a run is 4-D with 2 to {MAX_FRAMES:,} frames"
            )
        if np.prod(shape[:3], dtype=float) > MAX_VOXELS:
            raise ValueError(f"a frame is {shape[:3]}, and the limit is {MAX_VOXELS:,} voxels")
    return image


def header_tr(image: Any) -> float | None:
    scale = {"sec": 1.0, "msec": 1e-3}.get(image.header.get_xyzt_units()[1], 0.0)
    return round(float(image.header.get_zooms()[3]) * scale, 4) or None


def stretches(image: Any, path: str) -> Iterator[NDArray[np.float32]]:
    """Its frames in order, as x × y × z × frame. A value that is not finite becomes zero."""
    step = max(VALUES_AT_ONCE // int(np.prod(image.shape[:3])), 1)
    for start in range(0, image.shape[3], step):
        with reading(path, zlib.error):
            values = np.array(image.dataobj[..., start : start + step], np.float32)
        values[~np.isfinite(values)] = 0
        yield values


def block_series(path: str, check_header: bool) -> Series:
    """The mean of each of a few blocks: all that the audit needs of a run that has no series."""
    image, means = open_run(path), []
    starts = [np.unique(np.arange(BLOCKS) * size // BLOCKS) for size in image.shape[:3]]
    for values in stretches(image, path):
        for axis, own in enumerate(starts):
            values = np.add.reduceat(values, own, axis)
        means.append(values.reshape(-1, values.shape[3]).T)
    if check_header:
        check_tr(header_tr(image), f"The TR in {path}")
    return Series(np.concatenate(means), None, header_tr(image) if check_header else None)


def _digest(path: str) -> str:
    """It is kept until the file changes, since runs are large."""
    marks = stamp(path)
    note = cache_folder() / "images" / hashlib.sha256(repr((path, marks)).encode()).hexdigest()[:24]
    with contextlib.suppress(OSError):
        if len(known := note.read_text("ascii", "replace")) == 24:
            return known
    with reading(path), open(path, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:24]
    if settled(marks[3]):
        with contextlib.suppress(StorageError):
            save_file(note, digest.encode())
    return digest
