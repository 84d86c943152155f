"""Reading a cohort from its tar archives, as if they had been unpacked."""

import contextlib
import hashlib
import os
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from ..errors import BenchError
from .files import cache_folder, check_size, reading, stamp, walk
from .writing import StorageError, draft_of

MAX_ARCHIVE_BYTES, MAX_MEMBERS = 16 << 30, 500_000  # packed or unpacked
STAMPS = ".stamps"  # in a folder of unpacked files: a hash of their sizes and times
TAR = r".*\.(tar|tgz|tar\.gz|tar\.bz2|tar\.xz)"


def files_in(directory: Path, archives: str, wanted: str) -> list[list[str]]:
    """The files whose names match `wanted`: first the loose ones, then those of each archive.

    An archive is a tar file whose name starts as `archives` matches. What is wanted of it is
    unpacked into the cache, once.
    """
    files = walk(directory)
    is_archive, is_wanted = re.compile(archives + TAR, re.I).fullmatch, re.compile(wanted).fullmatch
    packed = [path for path in files if is_archive(path.rpartition(os.sep)[2])]
    loose = [path for path in files if is_wanted(path.rpartition(os.sep)[2])]
    return [loose, *(_unpacked(path, wanted) for path in packed)]


def members(path: str | Path) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    """Each file in an archive. One that could write outside its folder is refused whole."""
    with reading(path, tarfile.TarError, zlib.error), open(path, "rb") as file:
        check_size(path, os.path.getsize(path), MAX_ARCHIVE_BYTES)
        if file.read(256).lstrip().startswith(b"<"):
            raise ValueError("it is a web page, perhaps a login page. Log in and download it again")
        file.seek(0)
        total = 0
        with tarfile.open(fileobj=file) as archive:
            for count, member in enumerate(archive):
                name = PurePosixPath(member.name.replace("\\", "/"))
                if name.is_absolute() or ".." in name.parts or ":" in member.name[:2]:
                    raise ValueError(f"its member {member.name} points outside it")
                if not (member.isfile() or member.isdir()):
                    raise ValueError(f"its member {member.name} is a link or a device")
                if count >= MAX_MEMBERS:
                    raise ValueError(f"it has over {MAX_MEMBERS:,} members")
                check_size(f"{path}, unpacked,", total := total + member.size, MAX_ARCHIVE_BYTES)
                if member.isfile():
                    yield archive, member
            # tarfile takes a cut at a member's edge for the end, and skips gzip's checksum.
            if len(archive.fileobj.read(1 << 20)) < tarfile.BLOCKSIZE:
                raise ValueError("it is cut short. Download it again")


def _unpacked(path: str, wanted: str) -> list[str]:
    """The files of an archive, in the cache. If one is changed or lost, all are made again."""
    home = cache_folder() / f"{os.path.basename(path)}-{_hash(os.path.realpath(path), wanted)}"
    folder = home / _hash(stamp(path))
    if existed := folder.is_dir():
        with contextlib.suppress(OSError):
            if (folder / STAMPS).read_bytes() == _stamps(files := walk(folder)):
                return files
    try:
        home.mkdir(0o700, parents=True, exist_ok=True)
        for stale in home.glob("[!.]*"):
            if existed or stale != folder:
                shutil.rmtree(stale, ignore_errors=True)
        with draft_of(folder) as draft:
            _unpack(path, wanted, draft)
            (draft / STAMPS).write_bytes(_stamps(walk(draft)))
            draft.rename(folder)
    except (OSError, StorageError) as error:
        if not folder.is_dir():  # or else another process was first
            raise BenchError(
                f"Cannot unpack {path}: {str(error).rstrip('.')}. "
                "BOLDBENCH_CACHE can name another folder."
            ) from error
    return walk(folder)


def _stamps(files: list[str]) -> bytes:
    return _hash(*map(stamp, files)).encode()


def _unpack(path: str, wanted: str, folder: Path) -> None:
    folder.mkdir()
    for archive, member in members(path):
        if re.fullmatch(wanted, PurePosixPath(member.name).name):
            check_size(f"{member.name} in {path}", member.size)
            with reading(path, tarfile.TarError, zlib.error):
                content = archive.extractfile(member).read()  # type: ignore[union-attr]
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(content)


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
