"""Reading cohorts: what the built-in datasets, cohort files and other people's datasets share."""

from .archives import files_in
from .cells import is_missing
from .files import walk
from .ids import id_key
from .join import Person, join, keep_sites
from .runs import Reading, Scan
from .series import Layout, read_series
from .sheets import Row, Sheet, read_sheet
from .volumes import ImageFile

__all__ = [
    "ImageFile",
    "Layout",
    "Person",
    "Reading",
    "Row",
    "Scan",
    "Sheet",
    "files_in",
    "id_key",
    "is_missing",
    "join",
    "keep_sites",
    "read_series",
    "read_sheet",
    "walk",
]
