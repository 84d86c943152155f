"""What one cell of a table means, however it was typed."""

import re
import unicodedata

MISSING = frozenset(
    ["", "-", "--", "–", "—", ".", "?", "n/a", "na", "n.a.", "#n/a", "nan", "null", "-999", "-9999"]
)
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
SPELLINGS = {
    "male": "m", "female": "f", "right": "r", "left": "l", "y": "yes", "n": "no",
    "true": "yes", "false": "no",
}  # fmt: skip


def tidy(cell: str) -> str:
    """Without stray spaces, a typographic minus, or the `.0` that spreadsheets give integers."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-").replace("\u200b", "")
    cell = " ".join(cell.split())
    return re.sub(r"^(-?[0-9]+)[.,]0{1,2}$", r"\1", cell) if cell.endswith("0") else cell


def word(cell: str) -> str:
    return tidy(cell).casefold().rstrip(".")


def level(cell: str) -> str:
    """A phenotype's word, in one of its spellings."""
    return SPELLINGS.get(word(cell), word(cell))


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING


def column_key(name: str) -> str:
    """Names that differ only in case, spaces and punctuation are one column."""
    return re.sub(r"[\W_]", "", name.casefold())
