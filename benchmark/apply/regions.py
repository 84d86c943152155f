"""The ROIs' names and places, from a table or an atlas image."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...registry import BenchError, Cohort
from ...registry.io import Sheet, read_sheet
from ...registry.paths import user_path
from ..data.masking import NAMED, fetch_atlas, load_atlas
from .aal import aal_names

NAME_COLUMNS = ("name", "region", "region_name", "roi_name", "label")


@dataclass(frozen=True)
class Regions:
    names: list[str]  # the ids, where no name is known
    coordinates: NDArray[np.float64] | None  # ROI × 3, in MNI millimetres


def load_regions(cohort: Cohort, table: str | Path | None, image: str | Path | None) -> Regions:
    rois, coordinates = cohort.rois, None
    names = aal_names(rois, cohort.atlas) or list(rois)
    if image is not None:
        from nilearn.plotting import find_parcellation_cut_coords

        atlas = load_atlas(str(image))[0]
        centres, labels = find_parcellation_cut_coords(atlas, return_label_names=True)
        places = _places(rois, [[str(int(label)) for label in labels]], len(labels), image)
        coordinates = centres[places]
        if image in NAMED:
            known = fetch_atlas(str(image)).lut
            name_of = dict(zip(known["index"].astype(int), known["name"], strict=True))
            names = [str(name_of[int(labels[place])]) for place in places]
    if table is not None:
        sheet = read_sheet(user_path(table))
        columns = [[row[name] for row in sheet.rows] for name in sheet.header if name]
        rows = [sheet.rows[place] for place in _places(rois, columns, len(sheet.rows), table)]
        column, placed = _name_column(sheet), all(map(sheet.has, "xyz"))
        if not (column or placed):
            raise BenchError(f"{table} needs a column called name, or the columns x, y and z.")
        names = [row[column] for row in rows] if column else names
        if placed and coordinates is None:
            coordinates = np.array([[row.number(axis) for axis in "xyz"] for row in rows])
            if np.isnan(coordinates).any():
                raise BenchError(
                    f"{rows[np.isnan(coordinates).any(1).argmax()].where} has no place."
                )
    return Regions(names, coordinates)


def _places(rois: Sequence[str], columns: list[list[str]], count: int, source: object) -> list[int]:
    """By a column that holds every ROI's id. Where either side is only numbered, by order."""
    for column in columns:
        if len({*column}) == len(column) and {*rois} <= {*column}:
            return [column.index(roi) for roi in rois]
    numbers = [str(place + 1) for place in range(count)]
    rising = all(map(str.isdecimal, rois)) and list(rois) == sorted(rois, key=int)
    if count == len(rois) and (list(rois) == numbers or (rising and numbers in columns)):
        return list(range(count))
    raise BenchError(
        f"{source} has {count} regions, and does not have the ids of the cohort's {len(rois)} ROIs "
        f"({', '.join(rois[:3])}, ...). Is it the same atlas?"
    )


def _name_column(sheet: Sheet) -> str | None:
    """The first whose cells are words that tell the regions apart."""
    endings = [name for name in sheet.header if name.lower().endswith("name")]
    for name in filter(sheet.has, [*NAME_COLUMNS, *endings]):
        cells = {row[name] for row in sheet.rows}
        if not all(map(str.isdigit, cells)) and (name == "name" or len(cells) == len(sheet.rows)):
            return name
    return None
