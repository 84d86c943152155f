"""Finding files, opening them within the limits, and the folders that boldbench keeps."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..errors import BenchError
from ..paths import user_path

MAX_FILE_BYTES = 256 << 20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def walk(directory: str | Path) -> list[str]:
    """Every file below, in order, through links, bar hidden ones. Strings are faster than Paths."""
    found: list[str] = []
    followed, folders = {os.path.realpath(directory)}, [os.fspath(directory)]
    while folders:
        with reading(folder := folders.pop()), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith((".", "~$", "__MACOSX")):
                    continue
                if not entry.is_dir():
                    found.append(entry.path)
                elif not entry.is_symlink():
                    folders.append(entry.path)
                elif (target := os.path.realpath(entry)) not in followed:  # or a loop would not end
                    followed.add(target)
                    folders.append(entry.path)
    return sorted(found)


def check_size(path: str | Path, size: int, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise BenchError(f"{path} holds {size >> 20:,} MiB, and the limit is {limit >> 20:,} MiB.")


def read_text(path: str | Path) -> str:
    from charset_normalizer import from_bytes

    check_size(path, os.path.getsize(path))
    # With no sample to judge by, it takes the first that decodes. Tables would look like noise.
    text = from_bytes(
        Path(path).read_bytes(), steps=1, chunk_size=0, cp_isolation=ENCODINGS,
        preemptive_behaviour=False,
    ).best()  # fmt: skip
    if text is None:
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252")
    return re.sub("\r\n?", "\n", str(text))


def read_table_text(path: str | Path) -> str:
    text = read_text(path)
    if text.lstrip().startswith("<"):
        raise ValueError("it is a web page, perhaps a login page that a download saved")
    return text


@contextlib.contextmanager
def reading(path: str | Path, *errors: type[Exception]) -> Iterator[None]:
    """Name the file in any failure to read it."""
    faults: tuple[type[Exception], ...] = (ValueError, EOFError, *errors)
    try:
        yield
    except OSError as error:
        raise BenchError(f"Cannot read {path}: {error.strerror or error}.") from error
    except faults as error:
        raise BenchError(f"Cannot read {path}: {str(error).rstrip('.')}.") from error


def stamp(path: str | Path) -> tuple[int, int, int, int]:
    """Changes whenever the file does. It holds the change time, which no program can set back."""
    with reading(path):
        status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cache_folder() -> Path:
    return _own_folder("BOLDBENCH_CACHE", "user_cache_path")


def data_folder() -> Path:
    return _own_folder("BOLDBENCH_DATA", "user_data_path")


def _own_folder(variable: str, usual: str) -> Path:
    if chosen := os.environ.get(variable):
        return user_path(chosen)
    import platformdirs

    return getattr(platformdirs, usual)("boldbench")
