"""A page's figures, from its entries and its design. They say nothing of any one subject."""

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..stats import diagnostics
from ..stats.resampling import LEVEL, Bootstrap, Estimate, difference, holm
from .entries import Design, Entry

RANKED_BY = "auc_within_site"
DIGITS = 6

Row = dict[str, Any]
Summary = dict[str, Any]


def summarize(design: Design, entries: Iterable[Entry], unfinished: list[str]) -> Summary:
    bootstrap = Bootstrap(design)
    ordered = sorted(entries, key=lambda entry: (entry.label, entry.key))
    estimates = {entry: bootstrap.estimates(entry.matrix) for entry in ordered}
    rows = {entry: _row(design, entry, estimates[entry]) for entry in ordered}
    ordered.sort(key=lambda entry: -(rows[entry]["metrics"][RANKED_BY] or {"value": -1})["value"])

    seeds = _usual_seeds(ordered)
    names = Counter((entry.label, rows[entry]["phenotypes"]) for entry in ordered)
    for entry, row in rows.items():
        row["ranked"] = not entry.random or {*entry.seeds} >= {*seeds}
        if names[entry.label, row["phenotypes"]] > 1:  # its code changed, and its name did not
            row["label"] += f" (version {entry.key[:6]})"
    for phenotypes in (False, True):
        table = [e for e in ordered if rows[e]["ranked"] and rows[e]["phenotypes"] == phenotypes]
        for entry, verdict in _verdicts({e: estimates[e][RANKED_BY] for e in table}).items():
            rows[entry] |= verdict

    record, sites = ordered[0].record, np.unique(design.site).tolist()
    summary = {
        **{key: record[key] for key in ("design", "data", "split", "folds")},
        "tested": len(design.label),
        "cases": int(design.label.sum()),
        "sites": {site: int((design.site == site).sum()) for site in sites},
        "has_motion": bool(np.isfinite(design.motion).any()),
        "seeds": seeds,
        "rows": [rows[entry] for entry in ordered],
        "unfinished": sorted(unfinished),
    }
    return _rounded(summary)


def lacks_seeds(entry: Entry) -> bool:
    """One seed cannot show how much of a difference is the seed's."""
    return entry.random and len(entry.seeds) < 2


def share_seeds(first: Entry, second: Entry) -> bool:
    return first.random and second.random and first.seeds == second.seeds


def _row(design: Design, entry: Entry, estimates: dict[str, Estimate | None]) -> Row:
    scores, kept = entry.matrix, ("model", "parts", "recipe", "changes", "inputs", "caveats")
    sites = diagnostics.by_site(design, scores)
    return {
        "label": entry.label,
        **{key: entry.record[key] for key in kept},
        "grid": entry.record.get("grid"),
        "phenotypes": "phenotypes" in entry.record["inputs"],
        "file": entry.file_name,
        "checksum": entry.checksum,
        "seeds": entry.seeds,
        **{key: getattr(entry, key) for key in ("random", "parameters", "seconds", "device")},
        "metrics": {
            name: e and {"value": e.value, "interval": e.interval, "seed_sd": e.seed_deviation}
            for name, e in estimates.items()
        },
        "sites": sites,
        "site_means": diagnostics.site_means(sites),
        "calibration": diagnostics.calibration(design, scores),
        "motion": diagnostics.motion_correlation(design, scores),
        "roc": diagnostics.roc(design, scores),
        "verdict": None,
        "p": None,
    }


def _usual_seeds(entries: list[Entry]) -> list[int]:
    """The set that most models were run with, among sets of several if there are any."""
    sets = Counter(tuple(entry.seeds) for entry in entries if entry.random)
    ranked = sorted(sets, key=lambda seeds: (len(seeds) < 2, -sets[seeds], -len(seeds), seeds))
    return list(ranked[0]) if ranked else []


def _verdicts(table: dict[Entry, Estimate | None]) -> dict[Entry, Row]:
    """Each row against the first, with Holm's correction for the number of rows."""
    known = {entry: estimate for entry, estimate in table.items() if estimate}
    if not known:
        return {}
    best = next(iter(known))
    tested = [e for e in itertools.islice(known, 1, None) if not any(map(lacks_seeds, (e, best)))]
    ps = holm([difference(known[best], known[e], share_seeds(best, e)).p for e in tested])
    verdicts: dict[Entry, Row] = {entry: {"verdict": "one seed"} for entry in known}
    for entry, p in zip(tested, ps, strict=True):
        verdicts[entry] = {"verdict": "worse" if p < LEVEL else "tied", "p": p}
    return verdicts | {best: {"verdict": "best"}}


def _rounded(content: Any) -> Any:
    if isinstance(content, dict):
        exact = ("parts", "recipe", "changes", "grid")
        return {k: v if k in exact else _rounded(v) for k, v in content.items()}
    if isinstance(content, list | tuple):
        return [_rounded(item) for item in content]
    return round(content, DIGITS) if isinstance(content, float) else content
