"""Series in files that are not text: NumPy, MATLAB, CIFTI and NIfTI. A problem is a ValueError."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..cohort import check_tr
from .matrix import Matrix, check_shape

Limits = tuple[int, int]
CONN = {"data", "names"}  # the cell arrays of CONN's ROI files


def read_npy(path: str | Path, limits: Limits) -> Matrix:
    return _matrix(np.lib.format.open_memmap(path, mode="r"), limits)  # which refuses pickles


def read_mat(path: str | Path, variable: str | None, limits: Limits) -> tuple[Matrix, bool]:
    """The matrix, and whether the format settles that its rows are frames."""
    import pymatreader
    from scipy.io.matlab import MatReadError

    try:
        listed = pymatreader.whosmat(path)
    except (MatReadError, IndexError, TypeError) as error:
        raise ValueError(f"it is not a MATLAB file ({error})") from None
    cells = {name: shape for name, shape, kind in listed if kind == "cell"}
    if variable in (None, "data") and cells.keys() >= CONN:
        check_shape((1, max(cells["data"])), (max(limits), min(limits)))
        return _conn(
            **{k: v for k, v in pymatreader.read_mat(path, CONN).items() if k in CONN}
        ), True
    shapes = {
        name: shape
        for name, shape, kind in listed
        if len(shape) == 2 and min(shape) > 1 and ("int" in kind or kind in ("double", "single"))
    }
    if variable is None:  # NIAK's name, or else the only one
        variable = "tseries" if "tseries" in shapes or len(shapes) != 1 else next(iter(shapes))
    if variable not in shapes:
        has = ", ".join(shapes) or "none"
        raise ValueError(
            f"its matrices are: {has}. Name one with variable = ... in the cohort file"
        )
    check_shape(shapes[variable], limits)
    return _matrix(pymatreader.read_mat(path, [variable])[variable], limits), False


def _conn(data: list[Any], names: list[Any]) -> Matrix:
    """A cell holds an ROI's mean, then any further components. Covariates have cells too."""
    columns = [np.asarray(cell, float) for cell in data]
    if len(columns) != len(names):
        raise ValueError(f"it has {len(columns)} cells of data, and {len(names)} names")
    kept = {
        str(n): c.reshape(len(c), -1)[:, 0]
        for n, c in zip(names, columns, strict=True)
        if c.ndim and c.size
    }
    if len({len(column) for column in kept.values()}) != 1:
        raise ValueError("the cells of its data are not series of one length")
    return Matrix(np.column_stack([*kept.values()]), columns=[*kept])


def read_nifti(path: str | Path, limits: Limits) -> tuple[Matrix, float | None]:
    """The matrix, and for CIFTI its TR. The rows of a CIFTI matrix are always frames."""
    import nibabel
    from nibabel.cifti2 import ParcelsAxis, SeriesAxis

    try:
        image: Any = nibabel.load(path)
    except Exception as error:  # nibabel raises its own kinds, and those of its XML parser
        raise ValueError(f"it is not a valid NIfTI or CIFTI file ({error})") from None
    if not isinstance(image, nibabel.Cifti2Image):
        if len(image.shape) < 2 or np.prod(image.shape[2:]) > 1:
            raise ValueError("it is an image. `bench data extract` makes series of images")
        check_shape(image.shape, limits)
        return _matrix(np.asarray(image.dataobj).reshape(image.shape[:2]), limits), None

    axes = [image.header.get_axis(index) for index in range(image.ndim)]
    kinds = [*map(type, axes)]
    if kinds == [ParcelsAxis, ParcelsAxis]:
        raise ValueError("it is a connectivity matrix, and not a series")
    if len(axes) != 2 or {*kinds} != {SeriesAxis, ParcelsAxis}:
        raise ValueError("it is CIFTI, but not a parcellated series (.ptseries.nii)")
    time, parcels = (axes[kinds.index(kind)] for kind in (SeriesAxis, ParcelsAxis))
    check_shape((len(time), len(parcels)), (max(limits), min(limits)))
    check_tr(time.step, f"The TR in {path}")
    values = np.asarray(image.dataobj)
    return Matrix(values if axes[0] is time else values.T, columns=parcels.name.tolist()), time.step


def _matrix(values: NDArray[Any], limits: Limits) -> Matrix:
    if values.ndim != 2 or values.dtype.kind not in "fiu":
        raise ValueError(f"it holds {values.dtype} of shape {values.shape}, not a matrix")
    check_shape(values.shape, limits)
    return Matrix(values)
