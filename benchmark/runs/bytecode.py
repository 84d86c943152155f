"""What a function's bytecode does and refers to, whatever the layout of its source."""

import bisect
import dis
from collections.abc import Iterator
from types import CodeType

from .source_code import MUTATORS

LAYOUT = {"NOP", "EXTENDED_ARG", "NOT_TAKEN"}  # instructions that only line breaks give rise to


def listing(code: CodeType) -> str:
    """Equal for two functions that do the same steps."""
    own = [step for step in dis.get_instructions(code) if step.opname not in LAYOUT]
    offsets = [step.offset for step in own]

    def argument(step: dis.Instruction) -> object:
        if step.opcode in dis.hasjrel:
            return bisect.bisect_left(offsets, step.argval)
        if isinstance(step.argval, CodeType):
            return listing(step.argval)
        return sorted(map(repr, step.argval)) if isinstance(step.argval, frozenset) else step.argval

    return repr([code.co_varnames[: code.co_argcount], [(s.opname, argument(s)) for s in own]])


def globals_read(code: CodeType) -> list[str]:
    return [step.argval for step in _steps(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]


def modules_imported(code: CodeType) -> Iterator[str]:
    module = ""
    for step in _steps(code):
        if step.opname == "IMPORT_NAME":
            yield (module := step.argval)
        elif step.opname == "IMPORT_FROM":
            yield f"{module}.{step.argval}"


def names_changed(code: CodeType) -> Iterator[str]:
    """The names outside the function that it assigns to, or whose containers it adds to."""
    steps = list(_steps(code))
    for step, following, after in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            yield step.argval
        elif step.opname in ("LOAD_GLOBAL", "LOAD_DEREF"):
            method = following.argval if following.opname in ("LOAD_METHOD", "LOAD_ATTR") else None
            if method in MUTATORS or after.opname == "STORE_SUBSCR":
                yield step.argval


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions inside it."""
    for step in dis.get_instructions(code):
        if step.opname not in LAYOUT:
            yield step
        if isinstance(step.argval, CodeType):
            yield from _steps(step.argval)
