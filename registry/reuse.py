"""Work that reads no label, done once for all the draws of a permutation test."""

import contextlib
import operator
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

_last: ContextVar[dict[str, tuple[Sequence[object], Any]] | None] = ContextVar("last", default=None)


@contextlib.contextmanager
def reusing() -> Iterator[None]:
    token = _last.set({})
    try:
        yield
    finally:
        _last.reset(token)


def reused[T](step: str, sources: Sequence[object], work: Callable[[], T]) -> T:
    """What `work` gives. Within `reusing`, it is not done again for the very same `sources`."""
    if (last := _last.get()) is None:
        return work()
    before = last[step][0] if step in last else None
    if before is None or len(before) != len(sources) or any(map(operator.is_not, before, sources)):
        last[step] = sources, work()
    return last[step][1]
