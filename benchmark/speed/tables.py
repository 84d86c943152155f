"""A survey's rows as cells, for the terminal and the page alike."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from .rows import Row


@dataclass(frozen=True)
class Section:
    title: str
    headings: list[str]
    cells: list[list[str]]
    rows: list[Row]

    @property
    def notes(self) -> list[str]:
        return [
            f"{r.implementation} {r.status}" for r in self.rows if r.status.startswith("failed")
        ]


def title(row: Row) -> str:
    return f"{row.mask or row.operation}, {' × '.join(map(str, row.shape))}, {row.dtype}"


def sections(timed: list[Row]) -> Iterator[Section]:
    for name, group in itertools.groupby(timed, title):
        rows = list(group)
        figures = [_figures(row) for row in rows]
        shown = [key for key in figures[0] if key == "both ms" or any(f[key] for f in figures)]
        cells = [
            [row.implementation, *(own[key] for key in shown)]
            for row, own in zip(rows, figures, strict=True)
        ]
        yield Section(name, ["", *shown], cells, rows)


def _figures(row: Row) -> dict[str, str]:
    absent = "unsupported" if row.status == "forward only" else row.status.partition(":")[0]
    return {
        "fwd ms": _number(row.forward_seconds, 1e3),
        "both ms": _number(row.forward_backward_seconds, 1e3) or absent,
        "IQR": "" if row.spread is None else f"{row.spread:.0%}",
        "cold ms": _number(row.cold_seconds, 1e3),
        "graph ms": _number(row.replay_seconds, 1e3),
        "ratio": "" if row.ratio_to_best_peer is None else f"{row.ratio_to_best_peer:.2f}×",
        "k tok/s": _number(row.tokens_per_second, 1e-3),
        "TFLOP/s": "" if row.tflops is None else f"{row.tflops:.3f}",
        "limit": "" if row.share_of_limit is None else f"{row.share_of_limit:.0%}",
        "peak MB": "" if row.peak_bytes is None else f"{row.peak_bytes / 1e6:.0f}",
        "first s": "" if row.first_call_seconds is None else f"{row.first_call_seconds:.1f}",
    }


def _number(value: float | None, scale: float) -> str:
    if value is None:
        return ""
    return f"{value * scale:.0f}" if value * scale >= 100 else f"{value * scale:#.3g}".rstrip(".")
