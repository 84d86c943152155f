"""A survey as a markdown page with a throughput plot."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...registry.io.writing import save_file
from ..output.drawing import png
from ..output.tables import Table, folded, markdown_text
from .rows import Row
from .tables import sections, title

KEY = """\
Every implementation was checked against the float64 reference before it was timed. Times are
medians: `fwd` is the forward pass and `both` adds the backward, with its interquartile range.
`ratio` is the best peer's time for both passes over this row's. `limit` is the least time that
the rates above allow, over this row's. `peak` is the memory that one call adds. `first` is the
first call, which compiles or loads a cached compilation. `dense_sdpa` ignores the mask: it is a
yardstick, not a peer. A step's shape is subjects × frames × ROIs."""
SHAPES = """\
A case is a mask, a shape and a type. Shapes are subjects × heads × tokens × head size, and
subjects × tokens × units for additive attention."""


def write_page(
    device: str, hardware: dict[str, str], rows: list[Row], out: Path, command: str
) -> Path:
    page, plot = (out / f"kernels-{device}.{suffix}" for suffix in ("md", "png"))
    timed = [row for row in rows if row.operation != "step" and row.tokens_per_second]
    parts = [f"# Attention kernels on {device.upper()}", *_finding(timed)]
    if timed:
        save_file(plot, _plot(timed))
        parts.append(f"![Tokens a second against length, for each operation and type]({plot.name})")
    if summary := list(_summary(timed)):
        table = Table(["case", "kernel", "best peer", "ratio"], summary, 3)
        parts += ["## Against the best peer", SHAPES, table.markdown()]
    machine = Table(["machine", ""], [*hardware.items()], 2)
    parts += ["## Details", f"```sh\n{command}\n```", machine.markdown()]
    parts.append(folded("Every timing", KEY, *_timings(rows)))
    save_file(page, ("\n\n".join(parts) + "\n").encode())
    return page


def _finding(rows: list[Row]) -> Iterator[str]:
    ours = (row.ratio_to_best_peer for row in rows if row.role == "ours")
    if ratios := sorted(filter(None, ours)):
        span = " to ".join(dict.fromkeys(f"{ratio:.1f}" for ratio in (ratios[0], ratios[-1])))
        yield (
            f"**Our kernels are {span} times as fast as the best peer**, which is the fastest "
            "stock PyTorch code for each case. Times cover the forward and backward passes."
        )


def _timings(rows: list[Row]) -> Iterator[str]:
    for section in sections(rows):
        yield f"### {markdown_text(section.title)}"
        yield Table(section.headings, section.cells).markdown()
        yield from map(markdown_text, section.notes)


def _summary(rows: list[Row]) -> Iterator[list[str]]:
    for row in rows:
        if row.role == "ours" and row.ratio_to_best_peer:
            peers = (peer for peer in rows if peer.role == "peer" and title(peer) == title(row))
            best = max(peers, key=lambda peer: peer.tokens_per_second or 0)
            ratio = f"{row.ratio_to_best_peer:.1f}×"
            yield [title(row), row.implementation, best.implementation, ratio]


def _plot(rows: list[Row]) -> bytes:
    operations = list(dict.fromkeys(row.mask or row.operation for row in rows))
    dtypes = list(dict.fromkeys(row.dtype for row in rows))
    size = max(3.6 * len(operations), 6), 2.8 * len(dtypes) + 0.6
    return png(size, lambda figure: _draw(figure, rows, operations, dtypes))


def _draw(figure: Any, rows: list[Row], operations: list[str], dtypes: list[str]) -> None:
    roles = {row.implementation: row.role for row in rows}
    grid = figure.subplots(len(dtypes), len(operations), squeeze=False, sharey="col")
    legend = {}
    for dtype, panels in zip(dtypes, grid, strict=True):
        for operation, axes in zip(operations, panels, strict=True):
            here = [r for r in rows if (r.mask or r.operation, r.dtype) == (operation, dtype)]
            for index, (name, role) in enumerate(roles.items()):
                own = [(r.shape[-2], r.tokens_per_second) for r in here if r.implementation == name]
                if own:
                    style = {"ours": "-o", "peer": "--s", "dense": ":"}[role]
                    colour, width = "grey" if role == "dense" else f"C{index}", 1 + (role == "ours")
                    points = zip(*sorted(own), strict=True)
                    (legend[name],) = axes.plot(*points, style, color=colour, lw=width, ms=4)
            axes.set(title=f"{operation}, {dtype}", xscale="log", yscale="log", xlabel="tokens")
            lengths = sorted({row.shape[-2] for row in here})
            axes.set_xticks(lengths, map(str, lengths), fontsize=8)
            axes.set_xticks([], minor=True)
            # A log axis's own labels are mathtext, which our style shows as its source.
            axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
            axes.yaxis.set_major_formatter("{x:,.0f}")
            axes.yaxis.set_minor_formatter("")
            axes.grid(alpha=0.25, which="both")
    figure.supylabel("tokens a second, forward and backward", size="medium")
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=6)
