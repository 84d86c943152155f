"""One image through nilearn: the mean of each atlas region, with the confounds regressed out."""

import hashlib
import io
import re
import shutil
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...registry import BenchError, suggest
from ...registry.io.files import reading
from ...registry.io.series import MAX_ROIS
from ...registry.io.volumes import header_tr, open_run
from ...registry.paths import user_path

NAMED: dict[str, tuple[str, dict[str, object]]] = {  # nilearn's fetcher, and its arguments
    "aal": ("aal", {"version": "SPM12"}),  # 116 regions, where nilearn's default has 166
    "destrieux": ("destrieux_2009", {}),
    "harvard_oxford": ("harvard_oxford", {"atlas_name": "cort-maxprob-thr25-2mm"}),
    **{f"basc{n}": ("basc_multiscale_2015", {"resolution": n}) for n in (64, 122, 197, 325, 444)},
    **{f"schaefer{n}": ("schaefer_2018", {"n_rois": n}) for n in range(100, 1001, 100)},
}


@dataclass(frozen=True)
class Image:
    subject: str
    path: str
    confounds: str | None
    mask: str | None
    tr: float | None


def fetch_atlas(name: str) -> Any:
    from nilearn import datasets

    fetcher, arguments = NAMED[name]
    try:
        return getattr(datasets, f"fetch_atlas_{fetcher}")(**arguments)
    except OSError as error:
        raise BenchError(f"Cannot download {name} ({error}). Give an image instead.") from error


def load_atlas(name: str) -> tuple[Any, str]:
    """A label image from a file or by name, and a checksum of its content."""
    from nibabel.filebasedimages import ImageFileError
    from nilearn import image

    source: Any = user_path(name)
    if not source.is_file():
        if re.search(r"[/.]", name):
            raise BenchError(f"The atlas image {source} does not exist.")
        if name not in NAMED:
            raise BenchError(f"There is no atlas called {name!r}. {suggest(name, NAMED)}")
        source = fetch_atlas(name).maps
    with reading(name, ImageFileError):
        atlas = image.load_img(source)
        labels = np.asarray(atlas.dataobj, dtype=np.float64)
        labels = labels[..., 0] if labels.shape[3:] == (1,) else labels
        if labels.ndim != 3 or not np.allclose(labels, labels.round(), rtol=0, atol=1e-3):
            raise ValueError("an atlas is a 3-D image of whole numbers, one for each region")
        labels = labels.round().astype(np.int32)
        if not 2 <= (count := np.count_nonzero(np.unique(labels))) <= MAX_ROIS:
            raise ValueError(f"it has {count} regions, and an atlas has 2 to {MAX_ROIS:,}")
    checksum = hashlib.sha256(labels.tobytes() + atlas.affine.tobytes()).hexdigest()[:16]
    return image.new_img_like(atlas, labels), checksum


def extract_run(image: Image, atlas: Any, strategy: str) -> tuple[bytes, float | None]:
    """A table with a column for every region of the atlas, and the TR in its header."""
    from nilearn.maskers import NiftiLabelsMasker

    bold = open_run(image.path, keep_open=False)  # nilearn copies it
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of emptied regions, which are put back below
        confounds = kept = None
        if strategy != "none":
            confounds, kept = _confounds(image.confounds or "", strategy)
            frames = bold.shape[3] if kept is None else len(kept)
            if frames <= confounds.shape[1] + 2:
                raise ValueError(
                    f"{frames} usable frames are too few for {confounds.shape[1]} confounds"
                )
        masker = NiftiLabelsMasker(atlas, mask_img=image.mask, standardize=None)
        signals = masker.fit_transform(bold, confounds=confounds, sample_mask=kept)

    regions = [label for label in np.unique(np.asarray(atlas.dataobj)).tolist() if label]
    table = np.full((len(signals), len(regions)), np.nan)
    for column in range(signals.shape[1]):
        table[:, regions.index(int(masker.region_ids_[column]))] = signals[:, column]
    text = io.BytesIO()
    np.savetxt(text, table, "%.9g", "\t", header="\t".join(f"#{r}" for r in regions), comments="")
    return text.getvalue(), header_tr(bold)


def _confounds(table: str, strategy: str) -> tuple[Any, Any]:
    """nilearn finds the table by the image's name, and knows only some names. So it gets a copy."""
    from nilearn.interfaces.fmriprep import load_confounds_strategy

    with tempfile.TemporaryDirectory() as folder:
        for source in filter(Path.exists, [Path(table), Path(table).with_suffix(".json")]):
            shutil.copy(source, f"{folder}/sub-1_task-1_desc-confounds_timeseries{source.suffix}")
        return load_confounds_strategy(f"{folder}/sub-1_task-1_desc-preproc_bold.nii.gz", strategy)
