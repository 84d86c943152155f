"""Pictures in one style, drawn without pyplot or a user's settings."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...registry.io.writing import save_file

STYLE = {
    "text.parse_math": False, "font.size": 9, "legend.frameon": False,
    "axes.spines.top": False, "axes.spines.right": False,
    "pdf.fonttype": 42, "svg.hashsalt": "boldbench",  # fonts that journals take, and fixed ids
}  # fmt: skip
BLUE, GREY, AMBER = "#0b5cad", "#777777", "#c8791a"


def png(
    size: tuple[float, float], draw: Callable[[Any], object], stamp: str = "boldbench"
) -> bytes:
    """`stamp` is written into the file."""
    return as_png(new_figure(size, draw), stamp)


def new_figure(size: tuple[float, float], draw: Callable[[Any], object]) -> Any:
    """`draw` is given a figure of this many inches. A notebook shows it without pyplot."""
    import matplotlib.figure

    class Figure(matplotlib.figure.Figure):
        def _repr_png_(self) -> bytes:
            return as_png(self)

    with _styled():
        draw(canvas := Figure(size, dpi=110, layout="constrained"))
    return canvas


def as_png(figure: Any, stamp: str = "boldbench") -> bytes:
    with _styled():
        figure.savefig(file := io.BytesIO(), metadata={"Software": stamp})
    return file.getvalue()


def save_figure(figure: Any, folder: Path, name: str, stamp: str = "boldbench") -> list[Path]:
    """As PNG, and for print as PDF and SVG."""
    paths = [folder / f"{name}.{suffix}" for suffix in ("png", "pdf", "svg")]
    save_file(paths[0], as_png(figure, stamp))
    figure.set_layout_engine("none")  # which has been found, and is most of a drawing's time
    for path, undated in zip(paths[1:], ({"CreationDate": None}, {"Date": None}), strict=True):
        with _styled():
            figure.savefig(file := io.BytesIO(), format=path.suffix[1:], dpi=300, metadata=undated)
        save_file(path, file.getvalue())
    return paths


def _styled() -> Any:
    import matplotlib.style

    style: Any = STYLE
    return matplotlib.style.context(["default", style])


def short(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:59]}…"
