"""Parsed runs on disk: their float32 values end to end, a JSON index, its length, a checksum.

A cache that is missing, stale, damaged or unwritable only costs time.
"""

import contextlib
import functools
import hashlib
import json
import time
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..cohort import Run
from .files import cache_folder, stamp
from .writing import StorageError, draft_of, write_to_disk

BLOCK = 4096  # bytes
TICK, COARSE_TICK = 0.02, 2.0  # seconds, of a file system's clock


class ReadRuns(NamedTuple):
    rois: tuple[str, ...]
    runs: list[Run | None]  # None for a file with too few frames
    repairs: list[list[str]]  # of each file


class CachedRuns:
    def __init__(self, slot: str, paths: Sequence[str], options: object) -> None:
        stamps = [stamp(path) for path in paths]
        self.path = cache_folder() / f"{hashlib.sha256(slot.encode()).hexdigest()[:20]}.runs"
        self.key = hashlib.sha256(repr((_code(), options, paths, stamps)).encode()).hexdigest()
        self.settled = settled(max(changed for *_, changed in stamps))

    def load(self) -> ReadRuns | None:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            whole = np.asarray(np.memmap(self.path, mode="r"))
            content, checksum = whole[:-4], whole[-4:].tobytes()
            end = len(content) - 8 - int.from_bytes(content[-8:].tobytes())
            index = json.loads(content[end:-8].tobytes())
            if index["key"] == self.key and _checksum(content) == checksum:
                rois, counts = tuple(index["rois"]), index["runs"]
                frames = (
                    content[:end].view(np.float32).reshape(sum(c[0] for c in counts), len(rois))
                )
                ends = np.cumsum([count for count, *_ in counts]).tolist()
                runs = [
                    Run.scored(frames[last - count : last], *facts) if count else None
                    for last, (count, *facts) in zip(ends, counts, strict=True)
                ]
                return ReadRuns(rois, runs, index["repairs"])
        return None

    def save(self, found: ReadRuns) -> None:
        if not self.settled:
            return
        counts = [(len(r.series), r.tr, r.missing, r.flat_rois) if r else (0,) for r in found.runs]
        index = json.dumps({**found._asdict(), "key": self.key, "runs": counts}).encode()
        pieces: list[bytes | memoryview] = [run.series.data for run in found.runs if run]
        pieces.append(index + len(index).to_bytes(8))
        with contextlib.suppress(OSError, StorageError):
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with draft_of(self.path) as draft:
                draft.touch(0o600)  # these are people's scans
                write_to_disk(draft, pieces)
                checksum = _checksum(np.memmap(draft, mode="r"))
                with draft.open("ab") as file:
                    file.write(checksum)
                draft.replace(self.path)


def _checksum(content: NDArray[np.uint8]) -> bytes:
    """A CRC of each block's sum, which takes a quarter of the time of a CRC of every byte."""
    whole = len(content) - len(content) % BLOCK
    sums = content[:whole].view(np.uint64).reshape(-1, BLOCK // 8).sum(1)
    return zlib.crc32(sums.tobytes() + content[whole:].tobytes()).to_bytes(4)


def settled(changed_ns: int) -> bool:
    """A file that changed within this tick of the clock could change again and keep its stamp."""
    return time.time() - changed_ns / 1e9 > (TICK if changed_ns % 10**9 else COARSE_TICK)


@functools.cache
def _code() -> str:
    here = Path(__file__).parent
    sources = [*sorted(here.glob("*.py")), here.parent / "cohort.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
