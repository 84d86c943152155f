"""Whether runs and an atlas are in one template's space, as far as their names say."""

import os
import re

from ...registry import BenchError
from .masking import NAMED

USUAL = "MNI152"  # its versions differ by a few millimetres, so they count as one


def space_in(name: str) -> str | None:
    found = re.search(r"(?:^|_)(?:space|tpl)-([A-Za-z0-9]+)", os.path.basename(name))
    return found and found[1]


def fits_atlas(space: str, atlas: str) -> bool:
    return _template(space) == _template(space_in(atlas) or USUAL)


def check_space(path: str, atlas: str, chosen: str | None) -> None:
    """An atlas laid over another template, or a subject's own space, would read nonsense.

    `chosen` is the space that was asked for, which vouches for an atlas that names none.
    """
    space = space_in(path)
    if space is None or fits_atlas(space, atlas):
        return
    if known := USUAL if atlas in NAMED else space_in(atlas):
        raise BenchError(
            f"{path} is in the space {space}, and the atlas {atlas} is in {known}. "
            f"Give a label image in {space}."
        )
    if (chosen or "").casefold() != space.casefold():
        raise BenchError(
            f"{path} is in the space {space}, and atlases are taken to be in {USUAL}. "
            f"If {atlas} is in {space} too, give --only space={space}."
        )


def _template(space: str) -> str:
    return USUAL if space.upper().startswith(USUAL) or space.upper() == "MNI" else space.casefold()
