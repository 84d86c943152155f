"""What is installed. Listing it imports no plugin, and not NumPy."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...registry import KINDS, BenchError, load_plugin_files
from ...registry.naming.discovery import check_kind, entries, find, namespace


@dataclass(frozen=True)
class Listing:
    kind: str
    name: str
    origin: str
    about: str | None = None  # these two are known only after a check
    problem: str | None = None


def list_plugins(
    kind: str | None = None, check: bool = False, plugins: Iterable[str | Path] = ()
) -> list[Listing]:
    """Every plugin, or those of one kind. Only `check` imports them."""
    load_plugin_files(plugins)
    if kind is not None:
        kind = kind if kind.endswith("s") else f"{kind}s"
        check_kind(kind)
    listings = []
    for entry in entries(KINDS if kind is None else [kind]):
        about = problem = None
        if check:
            from .catalog import about_entry

            try:
                find(entry.name, namespace(entry.kind))
                about = about_entry(entry)
            except BenchError as error:
                problem = str(error)
        listings.append(Listing(entry.kind, entry.name, entry.origin, about, problem))
    return listings
