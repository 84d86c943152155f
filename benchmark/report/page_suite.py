"""The suite file that gives a page's rows again."""

from collections.abc import Iterator

from ...registry.naming.names import spell
from ..output.tables import toml_line
from .summary import Summary


def suite_lines(name: str, summary: Summary) -> Iterator[str]:
    data = summary.data
    given: dict[str, object] = {
        "name": name,
        "data": data.given or "COHORT.toml",
        "atlas": data.atlas,
    }
    given |= {
        "permute_labels": data.permute_labels,
        "where": data.where or None,
        "target": data.target,
    }
    given |= {
        "test_data": data.test_data,
        "same_rois": data.same_rois or None,
        "split": summary.split,
    }
    yield from (toml_line(key, value) for key, value in given.items() if value is not None)
    named = (row for row in summary.rows if row.record.origin == "name" and not row.superseded)
    for row in sorted(named, key=lambda row: (row.random, row.label)):
        grid = row.record.grid
        keys: dict[str, object] = {"model": grid.model if grid else row.record.model}
        keys |= {"seeds": row.seeds, "phenotypes": row.phenotypes}
        keys |= {"permutations": len(row.null.draws)} if row.null else {}
        for key, value in row.record.changes.items():
            keys[f"recipe.{key}"] = spell(value) if value is None else value
        if grid:
            keys |= {"choose_by": grid.choose_by, **grid.axes}
        yield "\n[[grid]]"
        yield from (toml_line(key.split("."), value) for key, value in keys.items())
