"""The state of an unfinished job. Losing one costs only time."""

import contextlib
import json
import os
import time
from pathlib import Path

import safetensors

from ...registry import BenchError, State
from ..runs.store import FORMAT, encode_arrays, save_file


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
        save_file(self.path, encode_arrays(state.arrays, values=json.dumps(state.values)))
        self._saved = time.monotonic()

    def load(self) -> State | None:
        if self.path is None:
            return None
        unreadable = contextlib.suppress(OSError, KeyError, safetensors.SafetensorError)
        with unreadable, safetensors.safe_open(self.path, "numpy") as file:
            if file.metadata()["format"] == str(FORMAT):
                arrays = {name: file.get_tensor(name) for name in list(file.keys())}
                return State(arrays, json.loads(file.metadata()["values"]))
        return None
