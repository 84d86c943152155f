"""Which row of a sheet is which file's subject."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from ..errors import BenchError


def id_key(id: str) -> str:
    """`10042`, `0010042` and `sub-0010042` are one subject, in any letter case."""
    return re.sub(r"^(sub[-_]?(?=[0-9])|sub[-_])?(0+(?=[0-9]+$))?", "", id.casefold())


def bare(key: str) -> str:
    """A key as a BIDS name has it, with only letters and digits."""
    return re.sub(r"[-_ ]", "", key)


def pair_keys(files: Collection[str], rows: Iterable[str]) -> dict[str, str]:
    """The row's key for each file's key that has one. Both come from `id_key`."""
    rows, alike, pairs = {*rows}, defaultdict(list), {}
    for key in sorted(rows):
        alike[bare(key)].append(key)
    for key in files:
        # A row that has a file of its own spelling is no other file's.
        fits = [row for row in alike.get(bare(key), ()) if row == key or row not in files]
        if len(fits) > 1 and (key not in rows or key == bare(key)):
            raise BenchError(
                f"The sheet's ids {fits[0]} and {fits[1]} would both be the files' {key}, since "
                "BIDS names hold only letters and digits. Rename one."
            )
        if fits:
            pairs[key] = key if key in rows else fits[0]
    claimed: dict[str, str] = {}
    for key, row in pairs.items():
        if claimed.setdefault(row, key) != key:
            raise BenchError(
                f"The files' ids {claimed[row]} and {key} would both be the sheet's {row}. "
                "Rename one."
            )
    return pairs


def offset_problem(files: Collection[str], rows: Collection[str]) -> str | None:
    """Why files seem to be numbered by their place in a list, and not by the sheet's ids."""
    parts = [re.fullmatch(r"(\D*)(\d{1,9})", key) for key in (*files, *rows)]
    if len(files) < 5 or not all(parts[: len(files)]):
        return None
    prefix = parts[0] and parts[0][1]
    ours, theirs = (
        {int(part[2]) for part in some if part and part[1] == prefix}
        for some in (parts[: len(files)], parts[len(files) :])
    )
    if ours <= theirs or not ours & theirs:
        return None
    first = min(ours)
    counted = first <= 1 and ours == {*range(first, first + len(ours))}
    shifted = any({number + step for number in ours} <= theirs for step in (1, -1))
    from_zero = first == 0 and 0 not in theirs and (1 in theirs or not theirs <= ours)
    if not (shifted or (counted and (len(ours) == len(theirs) or from_zero))):
        return None
    return (
        f"The files are numbered {first} to {max(ours)}, and the sheet's ids run from "
        f"{min(theirs)} to {max(theirs)}. They seem to be counted differently, which would give "
        "scans other people's diagnoses. Add a column of the files' numbers to the sheet, and name "
        f"it as `id`. If they do agree, add a row with no diagnosis for {min(ours - theirs)} and "
        "any other file that lacks one."
    )
