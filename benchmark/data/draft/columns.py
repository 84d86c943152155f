"""What a sheet's columns, and its words for a diagnosis, are usually called."""

import re
from collections.abc import Sequence

from ....registry.io import is_missing
from ....registry.io.cells import NUMBER, column_key

ID = re.compile("id|subj|particip", re.I)
# The rest match a name without its case, spaces and punctuation.
ROW_NUMBER = re.compile(r"n[or]?|num(ber)?|row(n[or]|number)?|line|index|unnamed\d+|x|count")
PERSON = re.compile(
    r"(src)?(subj?(ect)?|participant|person|patient|child|individual)(id|key|code|no|number)?"
)
LABEL = re.compile(
    r"\w*(diagnos[ie]s|dx)\w*|label|(study|subject)?group|condition|class|status|adhd"
)
PHENOTYPE = re.compile(
    r"(interview)?age(atscan|years|yrs|months)?|sex|gender"
    r"|(edinburgh)?hand(edness)?|(wisc)?(full|fs|f)?iq"
)
SURELY = {
    "site": re.compile(
        r"(study|scan|mri|imaging|acquisition)?(site|scanner|center|centre)"
        r"(id)?(l|name|code|no|number)?"
    ),
    "group": re.compile(r"(rel)?(fam(ily)?|household|sibship|twinpair)(id|code|no|number)?"),
    "motion": re.compile(
        r"(func)?(mean|avg|average)?(fd|framewisedisplacement)(mean|mm)?|(mean|head)?motion"
    ),
}
PERHAPS = {
    "site": re.compile("site|scanner|cent(er|re)|hospital|institut|location"),
    "group": re.compile("fam|sib|twin|household|mother|parent|pair|kin"),
    "motion": re.compile("fd|motion|displacement|movement|rms"),
}

# These match a whole value, in lower case. Any other is left to the reader.
SUBTYPE = r"c|i|h|hi|pi|ph|nos|combined|inattentive|hyperactive([ /-]impulsive)?"
CASE = re.compile(rf"adhd([ _:,-]+\(?({SUBTYPE})( type)?\)?)?|cases?|patients?")
CONTROL = re.compile(
    r"(healthy[ _]?)?controls?|ctrl|hc|tdc?|healthy|typical(ly developing( children)?)?"
)


def label_columns(header: Sequence[str]) -> list[str]:
    """The plainest name comes first."""
    found = [name for name in header if LABEL.fullmatch(column_key(name))]
    return sorted(found, key=lambda name: column_key(name) not in ("diagnosis", "dx"))


def side(column: str, value: str) -> int | None:
    """1 for what is surely a case, and 0 for what is surely a control."""
    if column_key(column) == "adhd" and value in ("yes", "true", "no", "false"):
        return int(value in ("yes", "true"))
    return 1 if CASE.fullmatch(value) else 0 if CONTROL.fullmatch(value) else None


def has_role(name: str) -> bool:
    return any(role.fullmatch(column_key(name)) for role in (LABEL, PHENOTYPE, *SURELY.values()))


def may_be_id(name: str, cells: Sequence[str]) -> bool:
    known = [cell for cell in cells if not is_missing(cell)]
    if has_role(name) or any("." in cell and NUMBER.fullmatch(cell) for cell in known):
        return False
    return bool(ID.search(name)) or len({*known}) > 0.9 * len(known)
