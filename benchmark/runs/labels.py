"""What an experiment is called, from its stored record."""

from collections.abc import Mapping
from typing import Any

from ...registry.naming.names import spell


def cohort_title(record: Mapping[str, Any]) -> str:
    data = record["data"]
    details = ["simulated" if data["simulated"] else data["atlas"]]
    if data["permute_labels"] is not None:
        details.append(f"labels permuted within site, draw {data['permute_labels']}")
    return data["name"] + (f" ({', '.join(filter(None, details))})" if any(details) else "")


def model_label(record: Mapping[str, Any]) -> str:
    """Its preset or its name, and what was changed in its recipe."""
    changes = " ".join(f"{key}={spell(value)}" for key, value in record["changes"].items())
    return (record["preset"] or record["model"]) + (f" [{changes}]" if changes else "")


def model_title(record: Mapping[str, Any]) -> str:
    """The same, for a list in which a model may stand with and without phenotypes."""
    both = {"series", "phenotypes"} <= {*record["inputs"]}
    return model_label(record) + " with phenotypes" * both


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
