"""A page's figures. They say nothing of any one subject."""

import dataclasses
import json
from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..runs.format1 import upgraded_record
from ..runs.formats import encode, plain, typed
from ..runs.null import Null
from ..runs.record import CohortRecord, Record
from ..stats import diagnostics
from ..stats.held_out import HeldOut
from ..stats.metrics import RANKED_BY
from ..stats.resampling import LEVEL, Estimate
from ..stats.significance import ABOVE_CHANCE, Difference, against_chance
from .entries import Entry, checksum

DIGITS = 6

Group = Literal["ranked", "lacks seeds", "grid member"]


@dataclass(frozen=True)
class Measured:
    value: float
    interval: tuple[float, float] | None
    seed_sd: float | None


@dataclass(frozen=True, kw_only=True)
class Row:
    label: str
    verdict: str = ""  # both of its marks, for a program to read
    record: Record
    file: str  # of its scores
    checksum: str | None  # of that file, or None where the scores are not published
    seeds: list[int]
    random: bool
    parameters: int | None
    seconds: float
    device: str | None
    metrics: dict[str, Measured | None]
    sites: dict[str, dict[str, float | None]]
    site_means: dict[str, float | None]
    calibration: dict[str, float]
    motion: float | None
    roc: list[float]
    chance: Difference | None = None  # the AUC within site, less one half
    symptoms: dict[str, int] = dataclasses.field(default_factory=dict)  # how many jobs show each
    jobs_checked: int = 0  # for them
    null: Null | None = None
    # The rest depends on the page's other rows, and is set by `ranking.arrange`.
    group: Group = "ranked"
    superseded: bool = False  # whether a built-in part of it has a later version
    other_inputs: list[str] = dataclasses.field(default_factory=list)  # than most rows read
    first: str | None = None  # the file of the row that `difference` is from
    difference: Difference | None = None
    chance_p_corrected: float | None = None
    difference_p_corrected: float | None = None

    @property
    def value(self) -> float | None:
        """What it is ranked by."""
        return self.metric(RANKED_BY)

    @property
    def interval(self) -> tuple[float, float] | None:
        measured = self.metrics[RANKED_BY]
        return measured.interval if measured else None

    @property
    def phenotypes(self) -> bool:
        return "phenotypes" in self.record.inputs

    @property
    def above_chance(self) -> bool:
        return self.chance is not None and self.chance.chance_verdict == ABOVE_CHANCE

    @property
    def above_chance_corrected(self) -> bool:
        return self.above_chance and (self.chance_p_corrected or 0) < LEVEL

    def metric(self, name: str) -> float | None:
        measured = self.metrics.get(name)
        return measured.value if measured else None


@dataclass(frozen=True)
class Headcount:
    """Each subject counts once, however many folds test them."""

    subjects: int
    cases: int
    families: int
    sites: dict[str, int]
    has_motion: bool
    site_by_site: bool  # whether each fold tests one site of several

    @classmethod
    def of(cls, held_out: HeldOut) -> "Headcount":
        people = held_out.people
        sites, sizes = np.unique(held_out.site[people], return_counts=True)
        return cls(
            subjects=len(people),
            cases=int(held_out.label[people].sum()),
            families=len(np.unique(held_out.family)),
            sites=dict(zip(sites.tolist(), sizes.tolist(), strict=True)),
            has_motion=bool(np.isfinite(held_out.motion).any()),
            site_by_site=len(np.unique(held_out.cell))
            == len(np.unique(held_out.fold))
            == len(sites)
            > 1,
        )


@dataclass(frozen=True)
class Summary:
    data: CohortRecord
    split: str
    folds: int
    tested: Headcount
    seeds: list[int]  # which a random model needs, to be ranked
    rows: list[Row]
    unfinished: list[str]

    @property
    def test(self) -> str:
        """The hash of who is scored. Format 1 has only that of the whole cohort."""
        records = [row.record for row in self.rows]
        return next((record.test for record in records if record.test), records[0].design[:16])

    @property
    def content(self) -> bytes:
        return encode(self, indent=1) + b"\n"

    def rounded(self) -> "Summary":
        """As it is stored, so that another machine's last digits change no page."""
        return typed(Summary, _rounded(json.loads(json.dumps(self, default=plain))))


def measured_row(
    entry: Entry, held_out: HeldOut, estimates: dict[str, Estimate | None], shared: bool
) -> Row:
    scores, auc = entry.matrix, estimates[RANKED_BY]
    sites = diagnostics.by_site(held_out, scores)
    return Row(
        label=entry.record.label,
        record=entry.record,
        file=entry.file_name,
        checksum=checksum(entry.content) if shared else None,
        seeds=entry.seeds,
        random=entry.random,
        parameters=entry.parameters,
        seconds=entry.seconds,
        device=entry.device,
        metrics={
            name: Measured(e.value, e.interval, e.seed_deviation) if e else None
            for name, e in estimates.items()
        },
        sites=sites,
        site_means=diagnostics.site_means(sites),
        calibration=diagnostics.calibration(held_out, scores),
        motion=diagnostics.motion_correlation(held_out, scores),
        roc=diagnostics.roc(held_out, scores),
        chance=against_chance(auc) if auc else None,
        symptoms=dict(Counter(sorted(s for own in entry.symptoms.values() for s in own))),
        jobs_checked=len(entry.symptoms) * entry.record.folds,
        null=entry.null,
    )


def upgraded_summary(stored: dict[str, Any], entries: dict[str, Entry]) -> Summary:
    """One of format 1. Its tests are not carried over."""

    def upgraded(row: dict[str, Any]) -> dict[str, Any]:
        # A row has all of its record but the hashes, which only its scores file has.
        known = {"key": row["file"][-17:-5], "protocol": 1, "preset": None, "source": None}
        fields = known | {k: v for k, v in (stored | row).items() if k in Record.__annotations__}
        del fields["tested"]  # which was a count of people
        entry = entries.get(row["file"])
        record = entry.record if entry else upgraded_record(fields, row["random"])
        kept = {key: value for key, value in row.items() if key in Row.__annotations__}
        return kept | {"record": dataclasses.asdict(record), "verdict": ""}

    rows = [*map(upgraded, stored["rows"])]
    tested = {key: stored[key] for key in ("cases", "sites", "has_motion")}
    tested |= {"subjects": stored["tested"], "families": stored["tested"]}
    tested["site_by_site"] = stored["split"].startswith("loso")
    shared = {key: stored[key] for key in ("data", "split", "folds", "seeds", "unfinished")}
    return typed(Summary, shared | {"tested": tested, "rows": rows})


def _rounded(content: Any) -> Any:
    if isinstance(content, dict):
        return {key: item if key == "record" else _rounded(item) for key, item in content.items()}
    if isinstance(content, list):
        return [*map(_rounded, content)]
    return round(content, DIGITS) if isinstance(content, float) else content
