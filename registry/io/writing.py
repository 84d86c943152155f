"""Writing a file or a folder so that it appears whole or not at all."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import BenchError


class StorageError(BenchError):
    """A folder cannot be written in, so nothing else should be tried there."""


def save_file(path: Path, content: bytes) -> None:
    """Replace a file in one step, unless it already holds this."""
    if path.is_file() and path.read_bytes() == content:
        return
    with draft_of(path) as draft:
        write_to_disk(draft, [content])
        draft.replace(path)


def check_writable(folder: Path) -> None:
    """Fail before the work that a failed save would lose."""
    with draft_of(folder / "probe") as draft:
        draft.touch()


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"Cannot write in {folder}: {error.strerror}.") from error


@contextlib.contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """A hidden path beside `target`, where nothing is left afterwards."""
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        with writing(target.parent):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield draft
    finally:
        with contextlib.suppress(OSError):
            shutil.rmtree(draft) if draft.is_dir() else draft.unlink()


def write_to_disk(path: Path, pieces: Iterable[bytes | memoryview]) -> None:
    with path.open("wb") as file:
        file.writelines(pieces)
        file.flush()
        os.fsync(file.fileno())
