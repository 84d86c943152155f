"""Which figures of a summary go in which table."""

import shlex
from collections.abc import Iterator

from ...registry.naming.names import spell
from ..output.tables import Table
from ..runs.labels import duration
from ..stats.resampling import METRICS
from ..sweeps.suite import FIGURES, Reported
from .summary import RANKED_BY, Row, Summary

TITLES = {False: "Imaging only", True: "With phenotypes"}
MARKS = {"best": "best", "tied": "≈", "worse": "worse", "one seed": "?", None: ""}


def groups(summary: Summary) -> dict[str, list[Row]]:
    """The tables that have rows, each in the order of its ranking."""
    found = {
        title + ("" if ranked else ", with seeds missing: not ranked"): [
            row for row in summary["rows"] if (row["ranked"], row["phenotypes"]) == (ranked, given)
        ]
        for ranked in (True, False)
        for given, title in TITLES.items()
    }
    return {
        title: rows if rows[0]["ranked"] else sorted(rows, key=lambda row: row["label"])
        for title, rows in found.items()
        if rows
    }


def name(row: Row) -> str:
    """A dagger points to its caveats."""
    return row["label"] + " †" * bool(row["caveats"])


def long_name(row: Row) -> str:
    """For a list that holds both tables' rows."""
    return name(row) + " with phenotypes" * (row["phenotypes"] and "series" in row["inputs"])


def on_gpu(row: Row) -> bool:
    return not (row["device"] or "cpu").startswith("cpu")


def figure(value: float | None, digits: int = 3) -> str:
    return "n/a" if value is None else f"{value:.{digits}f}"


def value(row: Row, metric: str) -> float | None:
    return row["metrics"][metric] and row["metrics"][metric]["value"]


def ranking(rows: list[Row]) -> Table:
    def cells(row: Row) -> list[str]:
        main, count = row["metrics"][RANKED_BY], len(row["seeds"])
        spread = f" ±{main['seed_sd']:.3f}" if main and main["seed_sd"] is not None else ""
        return [
            name(row),
            MARKS[row["verdict"]],
            figure(value(row, RANKED_BY)),
            "–".join(figure(end, 2) for end in main["interval"]) if main else "",
            f"{count}{spread}" if row["random"] else "",
            *(figure(value(row, metric)) for metric in (*METRICS[2:], "auc")),
            "" if row["parameters"] is None else f"{row['parameters']:,}",
            duration(row["seconds"]) + ", GPU" * on_gpu(row),
        ]

    headings = ["Model", "", "AUC within site", "95%", "Seeds", "Acc.", "Bal. acc.", "Sens."]
    headings += ["Spec.", "AUC across sites", "Weights", "Training"]
    return Table(headings, [*map(cells, rows)], text_columns=2)


def per_site(summary: Summary, metric: str) -> Table:
    sites = summary["sites"]
    rows = [
        [long_name(row), figure(row["site_means"][metric], 3)]
        + [figure(row["sites"][site][metric], 2) for site in sites]
        for row in summary["rows"]
    ]
    return Table(["Model", "Mean", *(f"{site} ({n})" for site, n in sites.items())], rows)


def diagnostics(summary: Summary) -> Table:
    rows = [
        [long_name(row), *map(figure, (*row["calibration"].values(), row["motion"]))]
        for row in summary["rows"]
    ]
    return Table(["Model", "Brier score", "Calibration error", "Correlation with motion"], rows)


def reported(figures: list[Reported]) -> Table:
    sites = list(dict.fromkeys(site for one in figures for site in one.sites))
    columns = [key for key in FIGURES if any(key in one.figures for one in figures)]
    rows = [
        [one.title]
        + [figure(one.figures[key]) if key in one.figures else "" for key in columns]
        + [figure(one.sites[site]) if site in one.sites else "" for site in sites]
        for one in figures
    ]
    headings = [key.upper() if key == "auc" else key.capitalize() for key in columns]
    return Table(["Model", *headings, *sites], rows)


def spreadsheet(summary: Summary) -> Iterator[list[object]]:
    """Every metric with its interval, and the command that gives each row."""
    parts = ("", "_low", "_high", "_seed_sd")
    rest = ("verdict", "p", "motion", "parameters", "seconds", "device")
    metrics = [metric + part for metric in METRICS for part in parts]
    yield ["table", "model", "seeds", *metrics, "brier", "ece", *rest, "caveats", "command"]
    for title, rows in groups(summary).items():
        for row in rows:
            cells = [title, row["label"], " ".join(map(str, row["seeds"]))]
            for found in map(row["metrics"].get, METRICS):
                cells += (
                    [found["value"], *found["interval"], found["seed_sd"]] if found else [None] * 4
                )
            cells += [*row["calibration"].values(), *map(row.get, rest), " ".join(row["caveats"])]
            yield [*cells, "" if row["grid"] else _command(summary, row)]


def data_flags(summary: Summary) -> str:
    data = summary["data"]
    flags = {"--data": data["given"] or "COHORT", "--atlas": data["atlas"]}
    flags |= {"--permute-labels": data["permute_labels"], "--split": summary["split"]}
    return shlex.join(str(word) for pair in flags.items() if pair[1] is not None for word in pair)


def _command(summary: Summary, row: Row) -> str:
    words = [f"--seed {seed}" for seed in row["seeds"]]
    words += [f"--set {shlex.quote(f'{k}={spell(v)}')}" for k, v in row["changes"].items()]
    words += ["--no-phenotypes"] * (not row["phenotypes"])
    return " ".join(["bench run --model", shlex.quote(row["model"]), data_flags(summary), *words])
