"""Which figures of a summary go in which table."""

import shlex
import statistics
from collections.abc import Sequence

from ...registry.naming.names import spell
from ..output.tables import Table, csv_text
from ..output.words import duration, figure, figures, p_value
from ..runs.record import CohortRecord
from ..runs.symptoms import ADVICE
from ..stats.metrics import METRICS, RANKED_BY
from ..stats.resampling import LEVEL
from ..stats.significance import Difference
from ..sweeps.suite import FIGURES, Reported
from .ranking import marks
from .summary import Group, Row, Summary

TITLES = {False: "Imaging and controls", True: "With phenotypes"}
GROUPS: dict[Group, str] = {
    "ranked": "",
    "lacks seeds": ", with seeds missing: not ranked",
    "grid member": ", members of a grid: not ranked",
}

SCORES, VERDICTS = ("AUC within site", "95%", "Matched AUC"), ("Chance", "Against the first")
# A page shows the first of these, and folds the second away.
MAIN = (*SCORES, *VERDICTS, "Inputs")
FURTHER = (
    "Seeds", "AUC across sites", "Acc.", "Bal. acc.", "Sens.", "Spec.", "Weights", "Training",
)  # fmt: skip
TEXT = (*VERDICTS, "Inputs")  # these come last


def groups(summary: Summary) -> dict[str, list[Row]]:
    """The tables that have rows. Those that are not ranked are in the order of their names."""
    found = {}
    for group, suffix in GROUPS.items():
        for phenotypes, title in TITLES.items():
            if rows := [r for r in summary.rows if (r.group, r.phenotypes) == (group, phenotypes)]:
                found[title + suffix] = sorted(rows, key=lambda row: row.label) if suffix else rows
    return found


def name(row: Row) -> str:
    """Signs point to its notes."""
    notes = {"†": row.record.caveats, "‡": row.other_inputs, "§": row.symptoms}
    signs = "".join(sign for sign, note in notes.items() if note)
    return f"{row.label} {signs}".rstrip()


def long_name(row: Row) -> str:
    """For a list that holds both tables' rows."""
    both = row.record.title != row.record.label
    return f"{name(row)} with phenotypes" if both else name(row)


def on_gpu(row: Row) -> bool:
    return not (row.device or "cpu").startswith("cpu")


def ranking(rows: list[Row], columns: Sequence[str] = (*MAIN, *FURTHER)) -> Table:
    """Without the columns that would say nothing."""
    empty = {
        "Against the first": not any(row.first for row in rows),
        "Matched AUC": not any(row.metric("auc_matched") for row in rows),
    }
    shown = (column for column in columns if not empty.get(column))
    headings = ["Model", *sorted(shown, key=lambda column: column in TEXT)]
    cells = [[own[heading] for heading in headings] for own in map(_cells, rows)]
    return Table(headings, cells, last_text_columns=sum(heading in TEXT for heading in headings))


def _cells(row: Row) -> dict[str, str]:
    main, (chance, against) = row.metrics[RANKED_BY], marks(row)
    spread = f" ±{main.seed_sd:.3f}" if main and main.seed_sd is not None else ""
    return {
        "Model": name(row),
        "Inputs": row.record.reads,
        "Chance": _with_correction(
            chance, row.chance if row.above_chance else None, row.chance_p_corrected
        ),
        "Against the first": _with_correction(against, row.difference, row.difference_p_corrected),
        "AUC within site": figure(row.value),
        "95%": "–".join(figure(end, 2) for end in row.interval or ()),
        "Seeds": f"{len(row.seeds)}{spread}" if row.random else "",
        "Matched AUC": figure(row.metric("auc_matched")),
        "Acc.": figure(row.metric("accuracy")),
        "Bal. acc.": figure(row.metric("balanced_accuracy")),
        "Sens.": figure(row.metric("sensitivity")),
        "Spec.": figure(row.metric("specificity")),
        "AUC across sites": figure(row.metric("auc")),
        "Weights": "" if row.parameters is None else f"{row.parameters:,}",
        "Training": "not run here"
        if row.record.origin == "supplied"
        else duration(row.seconds) + (", GPU" if on_gpu(row) else ""),
    }


def _with_correction(mark: str, test: Difference | None, corrected: float | None) -> str:
    """Both figures, where correcting for the table's many rows changes the answer."""
    if test is None or test.p is None or corrected is None or not test.p < LEVEL <= corrected:
        return mark
    return f"{mark} ({p_value(test.p)}, but {corrected:.2f} corrected)"


def per_site(summary: Summary, metric: str) -> Table:
    sites = summary.tested.sites
    rows = [
        [long_name(row), figure(row.site_means[metric])]
        + [figure(row.sites[site][metric], 2) for site in sites]
        for row in summary.rows
    ]
    return Table(["Model", "Mean", *(f"{site} ({n})" for site, n in sites.items())], rows)


def diagnostics(summary: Summary) -> Table:
    rows = [[long_name(r), *figures([*r.calibration.values(), r.motion])] for r in summary.rows]
    return Table(["Model", "Brier score", "Calibration error", "Correlation with motion"], rows)


def training_symptoms(rows: list[Row]) -> Table:
    def jobs(row: Row, symptom: str) -> str:
        return f"{row.symptoms[symptom]} of {row.jobs_checked}" if symptom in row.symptoms else ""

    cells = [[long_name(row), *(jobs(row, symptom) for symptom in ADVICE)] for row in rows]
    return Table(["Model", *(symptom.capitalize() for symptom in ADVICE)], cells)


def reported(quoted: list[Reported]) -> Table:
    sites = list(dict.fromkeys(site for one in quoted for site in one.sites))
    columns = [key for key in FIGURES if any(key in one.figures for one in quoted)]
    rows = [
        [one.title]
        + [figure(one.figures[key]) if key in one.figures else "" for key in columns]
        + [figure(one.sites[site]) if site in one.sites else "" for site in sites]
        for one in quoted
    ]
    headings = [key.upper() if key == "auc" else key.capitalize() for key in columns]
    return Table(["Model", *headings, *sites], rows)


def spreadsheet(summary: Summary) -> str:
    """As CSV: every metric with its interval, each test, and the command that gives each row."""
    rows = records(summary)
    return csv_text([rows[0], *(row.values() for row in rows)])


def records(summary: Summary) -> list[dict[str, object]]:
    return [_record(title, row) for title, own in groups(summary).items() for row in own]


def permutations(rows: list[Row]) -> Table:
    cells = [
        [
            long_name(row),
            figure(row.value),
            figure(statistics.fmean(null.draws)),
            str(len(null.draws)),
            figure(null.p),
        ]
        for row in rows
        if (null := row.null)
    ]
    return Table(["Model", "AUC within site", "With shuffled labels", "Permutations", "p"], cells)


def _record(table: str, row: Row) -> dict[str, object]:
    cells: dict[str, object] = {
        "table": table,
        "model": row.label,
        "seeds": " ".join(map(str, row.seeds)),
    }
    for metric in METRICS:
        found = row.metrics.get(metric)
        low, high = (found and found.interval) or (None, None)
        cells |= {metric: row.metric(metric), f"{metric}_low": low, f"{metric}_high": high}
        cells[f"{metric}_seed_sd"] = found and found.seed_sd
    return cells | row.calibration | {
        "verdict": row.verdict,
        "p": row.difference_p_corrected,
        "motion": row.motion,
        "parameters": row.parameters,
        "seconds": row.seconds,
        "device": row.device,
        "caveats": " ".join(row.record.caveats),
        "command": _command(row),
        "inputs": " ".join(row.record.inputs),
        "p_uncorrected": row.difference and row.difference.p,
        "chance_p": row.chance_p_corrected,
        "chance_p_uncorrected": row.chance and row.chance.p,
        "warnings": "; ".join(row.symptoms),
        "permutation_p": row.null and row.null.p,
    }  # fmt: skip


def data_flags(data: CohortRecord, split: str) -> str:
    flags = [("--data", data.given or "COHORT"), ("--atlas", data.atlas)]
    flags += [("--where", condition) for condition in data.where]
    flags += [("--target", data.target), ("--test-data", data.test_data)]
    flags += [
        ("--permute-labels", None if data.permute_labels is None else str(data.permute_labels))
    ]
    words = [
        word for flag, value in [*flags, ("--split", split)] if value for word in (flag, value)
    ]
    return shlex.join(words + ["--same-rois"] * data.same_rois)


def _command(row: Row) -> str:
    record = row.record
    if record.grid or record.origin != "name" or row.superseded:
        return ""
    words = ["bench run --model", shlex.quote(record.model), data_flags(record.data, record.split)]
    words += [f"--seed {seed}" for seed in row.seeds]
    words += [f"--set {shlex.quote(f'{k}={spell(v)}')}" for k, v in record.changes.items()]
    words += [f"--permutations {len(row.null.draws)}"] if row.null else []
    return " ".join(words if row.phenotypes else [*words, "--no-phenotypes"])
