"""Dataclasses as JSON files that carry a format version, and whose types are checked when read.

This is not left to a validation library, since `bench run` must work where none is installed.
"""

import dataclasses
import functools
import hashlib
import json
import types
import typing
from pathlib import Path
from typing import Any

import numpy as np

from ...registry import BenchError

FORMAT = 2


def encode(content: Any, indent: int | None = None) -> bytes:
    """`content` is a dataclass or a dictionary."""
    fields = content if isinstance(content, dict) else plain(content)
    return json.dumps({"format": FORMAT, **fields}, indent=indent, default=plain).encode()


def decode(path: Path) -> tuple[int, dict[str, Any]]:
    """A file's format, and the rest of it. Any damage is a ValueError."""
    content = json.loads(path.read_bytes())
    if not isinstance(content, dict) or type(found := content.pop("format", None)) is not int:
        raise ValueError("it has no format version")
    if found > FORMAT:
        raise BenchError(f"{path} has format {found}, from a newer boldbench. Upgrade to read it.")
    return found, content


def digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=plain).encode()).hexdigest()


def plain(value: Any) -> Any:
    """One level of what JSON cannot write by itself."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)


def typed[T](kind: type[T], value: Any, name: str = "it") -> T:
    """`value`, from JSON, as a `kind`. What does not fit is a ValueError that names the field."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    converted: Any = value
    if (
        kind is Any
        or type(value) in _plain_types(typing.cast(Any, kind))
        or (origin is typing.Literal and value in inner)
    ):
        pass
    elif origin is types.UnionType:
        converted = typed(inner[0], value, name)
    elif origin in (list, tuple) and isinstance(value, list):
        simple = {*map(type, value)} <= _plain_types(inner[0])
        converted = origin(value if simple else (typed(inner[0], item, name) for item in value))
    elif origin is dict and isinstance(value, dict):
        converted = {key: typed(inner[1], item, name) for key, item in value.items()}
    elif dataclasses.is_dataclass(kind) and isinstance(value, dict):
        fields = _field_types(kind)
        try:
            converted = kind(**{key: typed(fields[key], item, key) for key, item in value.items()})
        except (KeyError, TypeError) as error:
            raise ValueError(f"{name} lacks a field, or has an unknown one: {error}") from None
    else:
        raise ValueError(f"{name} cannot be {str(value)[:40]}")
    return converted


@functools.cache
def _plain_types(kind: Any) -> set[type]:
    options = typing.get_args(kind) if isinstance(kind, types.UnionType) else (kind,)
    found = {*options} & {bool, int, float, str, type(None)}
    return found | {int} if float in found else found


_field_types = functools.cache(typing.get_type_hints)
