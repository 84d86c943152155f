"""numba's cache on disk, made safe. One that is damaged or cannot be written only costs time."""

import contextlib
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function that Python calls. It releases the GIL, and is cached where it can be."""
    dispatcher = numba.njit(function, nogil=True, **options)
    with contextlib.suppress(RuntimeError):  # no folder can be written in
        dispatcher._cache = _Cache(function)
    return dispatcher


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Machine code ends in a checksum, since damaged code would load and then misbehave."""

    def _save_data(self, name: str, data: object) -> None:
        content = self._dump(data)
        with self._open_for_write(self._data_path(name)) as file:
            file.write(content + zlib.crc32(content).to_bytes(4))

    def _load_data(self, name: str) -> Any:
        content = Path(self._data_path(name)).read_bytes()
        if zlib.crc32(content[:-4]).to_bytes(4) != content[-4:]:
            return None
        return pickle.loads(content)

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # a damaged pickle can raise anything
            return {}


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CheckedFiles

    def save_overload(self, signature: object, result: object) -> None:
        with contextlib.suppress(OSError):  # such as a full disk
            super().save_overload(signature, result)
