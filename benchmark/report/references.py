"""From the short citations that plugins declare, to BibTeX."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..output.tables import latex_text

# "Kan et al. 2022", "Kim and Kwon 2025", "Di Martino et al. 2014", "ADHD-200 Consortium 2012"
CITED = re.compile(r"((?:Di )?[A-Z][\w-]+)(?: et al\.| and \w+| Consortium)? ((?:19|20)\d\d)\b")


def bibtex(citations: Iterable[str]) -> str:
    """A work that references.bib lacks gets a stub, which says that it must be completed."""
    text = Path(__file__).with_suffix(".bib").read_text("utf-8")
    known = {
        entry.partition("{")[2].partition(",")[0]: entry for entry in text.strip().split("\n\n")
    }
    entries = {}
    for number, citation in enumerate(citations, 1):
        works = {re.sub(r"\W", "", m[1]).lower() + m[2]: m[0] for m in CITED.finditer(citation)}
        for key, said in (works or {f"reference{number}": citation}).items():
            stub = f"@misc{{{key},\n  note = {{TO BE COMPLETED: {latex_text(said)}}}\n}}"
            entries[key] = known.get(key, stub)
    return "\n\n".join([*entries.values(), known["boldbench"]])
