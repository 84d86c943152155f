"""Pictures in one style, drawn without pyplot or a user's settings."""

import io
from collections.abc import Callable
from typing import Any

STYLE = {
    "text.parse_math": False, "font.size": 9, "legend.frameon": False,
    "axes.spines.top": False, "axes.spines.right": False,
}  # fmt: skip
BLUE, GREY, AMBER = "#0b5cad", "#777777", "#c8791a"


def png(
    size: tuple[float, float], draw: Callable[[Any], object], stamp: str = "boldbench"
) -> bytes:
    """`draw` is given a figure of this many inches. `stamp` is written into the file."""
    import matplotlib.figure
    import matplotlib.style

    style: Any = STYLE
    with matplotlib.style.context(["default", style]):
        canvas = matplotlib.figure.Figure(size, dpi=110, layout="constrained")
        draw(canvas)
        canvas.savefig(file := io.BytesIO(), metadata={"Software": stamp})
    return file.getvalue()


def short(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:59]}…"
