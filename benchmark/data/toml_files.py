"""Reading a TOML file into a msgspec Struct, with messages in the file's own terms."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import inspect

from ...registry import BenchError, suggest
from ...registry.io.files import check_size, read_text, reading

MAX_BYTES = 1 << 20
NOUNS = {
    "str": "text in quotes", "int": "a whole number", "float": "a number", "bool": "true or false",
    "object": "a table", "array": "a list",
}  # fmt: skip
type Many[T] = Annotated[list[T], msgspec.Meta(min_length=1)]


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What every table of our TOML formats derives from."""


def read_toml(path: Path) -> dict[str, Any]:
    with reading(path, RecursionError):
        check_size(path, path.stat().st_size, MAX_BYTES)
        try:
            return tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise BenchError(f"Cannot read {path} as TOML: {error}") from error


def convert[T](content: dict[str, Any], kind: type[T], where: str) -> T:
    content = _shaped(content, inspect.type_info(kind), where)
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise BenchError(_explained(str(error), content, where)) from None


def _shaped(value: Any, kind: inspect.Type, where: str) -> Any:
    """As people write it: one value for a list of one, or the reverse."""
    if isinstance(kind, inspect.UnionType) and isinstance(kind.types[0], inspect.ListType):
        kind = kind.types[0]  # one that may be absent
    if isinstance(kind, inspect.ListType):
        items = value if isinstance(value, list) else [value]
        return [_shaped(item, kind.item_type, where) for item in items]
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(kind, inspect.DictType) and isinstance(value, dict):
        return {key: _shaped(item, kind.value_type, where) for key, item in value.items()}
    for option in kind.types if isinstance(kind, inspect.UnionType) else [kind]:
        if isinstance(option, inspect.StructType) and isinstance(value, dict):
            fields = {field.name: field.type for field in option.fields}
            for key in sorted(value.keys() - fields.keys()):
                raise BenchError(f"In {where}, there is no key {key!r}. {suggest(key, fields)}")
            return {key: _shaped(item, fields[key], where) for key, item in value.items()}
    return value


def _explained(error: str, content: dict[str, Any], where: str) -> str:
    problem, _, path = error.removesuffix("`").partition(" - at `$")
    # msgspec writes the key of a dictionary as [...], so the path ends there.
    found = re.findall(r"\.(\w+)|\[(\d+)\]", path.partition("[...]")[0])
    steps = [name or int(index) for name, index in found]
    value: Any = content
    for step in steps:
        value = value[step]
    while steps and isinstance(steps[-1], int) and not isinstance(value, dict):
        steps.pop()
    place = " ".join(str(step + 1) if isinstance(step, int) else step for step in steps)
    if missing := re.match(r"Object missing required field `(\w+)", problem):
        return f"In {where}, {place or 'the file'} needs {missing[1]!r}."
    if "of length" in problem:
        return f"In {where}, {place} is an empty list, or holds one."
    if expected := re.match(r"Expected `([\w| ]+)`( [<>]= \S+)?", problem):
        nouns = " or ".join(NOUNS[name] for name in expected[1].split(" | ") if name in NOUNS)
        return f"In {where}, {place} takes {nouns}{expected[2] or ''}. Got {value!r}."
    return f"In {where}{', ' + place if place else ''}: {problem}"
