"""A cohort in a file that has no name, which every worker maps into memory instead of copying."""

import itertools
import mmap
import pickle
import tempfile
from pathlib import Path
from typing import IO

from ...registry import Cohort
from ...registry.io.writing import writing


def write_snapshot(cohort: Cohort) -> IO[bytes]:
    """The series end to end, then the rest, then where the rest starts."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(cohort, 5, buffer_callback=buffers.append)
    with writing(Path(tempfile.gettempdir())):
        file = tempfile.TemporaryFile()  # noqa: SIM115, since it lives as long as the sweep
        sizes = [file.write(buffer.raw()) for buffer in buffers]
        file.write(pickle.dumps((sizes, rest)) + sum(sizes).to_bytes(8))
        file.flush()
    return file


def read_snapshot(descriptor: int) -> Cohort:
    content = memoryview(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ))
    sizes, rest = pickle.loads(content[int.from_bytes(content[-8:]) : -8])
    edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return pickle.loads(rest, buffers=[content[start:stop] for start, stop in edges])
