"""`bench data fetch`: download a cohort. A file takes its name only when whole and checked."""

import hashlib
import http.client
import os
import re
import ssl
import threading
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich import progress
from rich.console import Console

from ...registry import BenchError, Cohort, Download, load_plugin_files
from ...registry.io.archives import MAX_ARCHIVE_BYTES, TAR, members
from ...registry.io.files import check_size
from ...registry.io.writing import check_writable
from ...registry.naming.parts import resolve_part
from ...registry.paths import user_path
from ...registry.protocols import Fetchable
from ..output.progress import messages
from ..output.words import counted
from .introduction import introduce
from .loading import fetched_folder

THREADS, TIMEOUT, SHOWN = 4, 60, 8
PAUSES = (0.2, 1, 4)  # seconds before each further try
PASSING = (408, 429, 500, 502, 503, 504)  # answers that may be otherwise in a moment


def fetch(
    name: str,
    atlas: str | None = None,
    data_dir: str | Path | None = None,
    mirror: str | None = None,
    plugins: Iterable[str | Path] = (),
    quiet: bool = False,
) -> Cohort:
    """Download what is not there yet, then load it. MIRROR/NAME/ is a copy of its folder.

    `atlas` may name several, with commas. The cohort of the last is returned.
    """
    load_plugin_files(plugins)
    part = resolve_part(name, "datasets")
    dataset = part.create()
    if not isinstance(dataset, Fetchable):
        raise BenchError(f"{part.word} has nothing to download.")
    mirror = mirror or os.environ.get("BOLDBENCH_MIRROR")
    if mirror and not re.match("https?://", mirror):
        raise BenchError(f"A mirror's address starts with http:// or https://. Got {mirror!r}.")
    root = mirror and f"{mirror.rstrip('/')}/{part.word}"
    directory = user_path(data_dir) if data_dir else fetched_folder(part)

    console = messages(quiet)
    console.print(f"{dataset.terms}\nCite: {dataset.citation}.\nFolder: {directory}")
    for one in [None] if atlas is None else [*map(str.strip, atlas.split(","))]:
        for stage in dataset.downloads(directory, one):
            check_writable(directory)
            problems = _Stage(directory, root, console).run(stage)
            if not all(download.optional for download in problems):
                raise BenchError(_advice(problems, directory))
            if problems:
                console.print(f"{_advice(problems, directory)} The cohort loads without them.")
        cohort = part.create().load(directory, one)
        introduce(cohort, console)
    return cohort


class _Stage:
    """Some files that are fetched together."""

    def __init__(self, directory: Path, mirror: str | None, console: Console) -> None:
        self.directory, self.mirror, self.stopping = directory, mirror, threading.Event()
        columns = (
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
        )
        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False), *columns, console=console
        )

    def run(self, downloads: list[Download]) -> dict[Download, str]:
        """Why each file that is still lacking is."""
        pool, problems = ThreadPoolExecutor(THREADS), {}
        try:
            with self.bar:
                outcomes = zip(downloads, pool.map(self._attempt, downloads), strict=True)
                label = counted(len(downloads), "file")
                for download, problem in self.bar.track(
                    outcomes, len(downloads), description=label
                ):
                    if problem:
                        problems[download] = problem
        finally:
            self.stopping.set()
            pool.shutdown(cancel_futures=True)
        return problems

    def _attempt(self, download: Download) -> str | None:
        target = self.directory / download.name
        if target.exists():  # perhaps put there by hand, so it is never replaced
            problem = _fault(target, download)
            return problem and f"the file there {problem}: remove it"
        partial = target.with_name(f".{target.name}.part")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            self._transfer_patiently(download, partial)
            if problem := _fault(partial, download):
                partial.unlink()
                return f"what came {problem}"
            partial.replace(target)
        except urllib.error.HTTPError as error:
            return "the server wants a login" if error.code in (401, 403) else str(error)
        except (OSError, http.client.HTTPException) as error:
            return str(getattr(error, "reason", error))
        return None

    def _transfer_patiently(self, download: Download, partial: Path) -> None:
        for pause in PAUSES:
            try:
                return self._transfer(download, partial)
            except (OSError, http.client.HTTPException) as error:
                if not _may_pass(error) or self.stopping.wait(pause):
                    raise
        self._transfer(download, partial)

    def _transfer(self, download: Download, partial: Path) -> None:
        url = f"{self.mirror}/{urllib.parse.quote(download.name)}" if self.mirror else download.url
        # Only a checksum can show that two pieces are of one file, so only then is a piece kept.
        have = partial.stat().st_size if download.checksum and partial.exists() else 0
        if have and not _fault(partial, download):
            return
        request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
        try:
            response = urllib.request.urlopen(request, timeout=TIMEOUT)
        except urllib.error.HTTPError as error:
            if error.code == 416:  # the piece is no part of this file
                partial.unlink()
            raise
        with response, partial.open("ab" if response.status == 206 else "wb") as file:
            size = file.tell() + response.length if response.length is not None else None
            task = self.bar.add_task(download.name, total=size, visible=(size or 1 << 30) > 5 << 20)
            while not self.stopping.is_set() and (block := response.read1(1 << 20)):
                check_size(url, size or file.tell(), MAX_ARCHIVE_BYTES)
                file.write(block)
                self.bar.update(task, completed=file.tell())
            self.bar.remove_task(task)
            if self.stopping.is_set() or size not in (None, file.tell()):
                raise ConnectionError("the connection broke off")


def _may_pass(error: Exception) -> bool:
    """A dropped connection may, where a login page, an unknown host or a full disk will not."""
    if isinstance(error, urllib.error.HTTPError):
        return error.code in PASSING
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    dropped = isinstance(
        cause, ConnectionError | TimeoutError | ssl.SSLEOFError | http.client.HTTPException
    )
    return dropped and not isinstance(cause, ConnectionRefusedError)


def _fault(path: Path, download: Download) -> str | None:
    with path.open("rb") as file:
        start = file.read(256).lstrip()
        if not start or start.startswith(b"<"):
            return "is a web page, so the server wants a login" if start else "is empty"
        if download.checksum:
            algorithm, _, expected = download.checksum.partition(":")
            file.seek(0)
            digest = hashlib.file_digest(
                file, lambda: hashlib.new(algorithm, usedforsecurity=False)
            )
            return (
                None
                if digest.hexdigest() == expected
                else f"does not have the {algorithm} {expected}"
            )
    if re.fullmatch(TAR, download.name):
        try:
            sum(1 for _ in members(path))
        except BenchError as error:
            return f"is not a valid archive ({error})"
    return None


def _advice(problems: dict[Download, str], directory: Path) -> str:
    lines = [f"{len(problems)} of the files could not be downloaded."]
    for download, problem in sorted(problems.items(), key=lambda p: p[0].optional)[:SHOWN]:
        lines += [f"  {directory / download.name}: {problem}.", f"    It is at {download.url}"]
    pages = " or ".join(sorted({download.page for download in problems if download.page}))
    by_hand = f"download them in a browser{f' (log in at {pages})' if pages else ''}"
    return "\n".join(
        [*lines, f"Run this again to go on, or {by_hand} and save them as named above."]
    )
