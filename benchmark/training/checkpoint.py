"""The state of an unfinished job. Losing one, or finding it damaged, costs only time."""

import contextlib
import json
import os
import time
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ...registry import BenchError, State
from ...registry.io.writing import save_file


class Checkpoint:
    """One file, replaced whole. With no path, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._saved = path, time.monotonic()
        every = os.environ.get("BOLDBENCH_CHECKPOINT_SECONDS") or "30"
        if not every.isdigit():
            raise BenchError(f"BOLDBENCH_CHECKPOINT_SECONDS is a whole number. Got {every!r}.")
        self._every = int(every)

    @property
    def due(self) -> bool:
        return self.path is not None and time.monotonic() - self._saved >= self._every

    def save(self, state: State) -> None:
        assert self.path is not None
        values = json.dumps(state.values)
        checksum = _checksum(state.arrays, values)
        save_file(self.path, encode_arrays(state.arrays, values=values, checksum=checksum))
        self._saved = time.monotonic()

    def load(self) -> State | None:
        if self.path is None:
            return None
        unreadable = contextlib.suppress(OSError, KeyError, TypeError, safetensors.SafetensorError)
        with unreadable, safetensors.safe_open(self.path, "numpy") as file:
            arrays, notes = (
                {name: file.get_tensor(name) for name in [*file.keys()]},
                file.metadata(),
            )
            if notes["checksum"] == _checksum(arrays, notes["values"]):
                return State(arrays, json.loads(notes["values"]))
        return None


def encode_arrays(arrays: Mapping[str, Any], **notes: str) -> bytes:
    contiguous = {name: np.array(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, notes)


def _checksum(arrays: Mapping[str, Any], values: str) -> str:
    checksum = zlib.crc32(values.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(name.encode() + arrays[name].tobytes(), checksum)
    return f"{checksum:08x}"
