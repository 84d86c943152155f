"""Paths as users type them."""

import os
from pathlib import Path

from .errors import BenchError

MAX_NAME, MAX_PATH = 255, 4000  # bytes


def user_path(typed: str | Path) -> Path:
    """With ~ expanded. One that no file could have is refused here, and not by some later call."""
    encoded = os.fsencode(typed)
    longest = max(map(len, encoded.replace(b"\\", b"/").split(b"/")))
    if b"\0" in encoded or longest > MAX_NAME or len(encoded) > MAX_PATH:
        raise BenchError(
            f"{str(typed)[:60]!r} is not a valid path: it is too long, or contains a NUL."
        )
    return Path(os.path.expanduser(typed))
