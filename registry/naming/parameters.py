"""A plugin's parameters are its typed constructor arguments. This reads and checks them."""

import functools
import inspect
import math
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from ..errors import BenchError, suggest
from .names import spell


@dataclass(frozen=True)
class Between:
    """Inclusive bounds for a number: `Annotated[int, Between(2, 5)]`."""

    low: float
    high: float = math.inf

    def __str__(self) -> str:
        if self.high == math.inf:
            return f"of at least {self.low:g}"
        return f"from {self.low:g} to {self.high:,}"


Count = Annotated[int, Between(1, 100_000)]
Rate = Annotated[float, Between(0, 0.99)]
Seed = Annotated[int, Between(0, 2**32 - 1)]

REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Any
    default: Any
    main: bool  # the one that trailing digits set: the first, if it is a positional integer

    @property
    def expects(self) -> str:
        return _expects(self.annotation)

    def convert(self, value: object, owner: str) -> Any:
        try:
            return _convert(spell(value), self.annotation)
        except ValueError:
            raise BenchError(
                f"In {owner}, {self.name} must be {self.expects}. Got {spell(value)!r}."
            ) from None


@functools.cache
def parameters(factory: Callable[..., Any]) -> dict[str, Parameter]:
    found: dict[str, Parameter] = {}
    for name, given in inspect.signature(factory, eval_str=True).parameters.items():
        if given.kind in (given.VAR_POSITIONAL, given.VAR_KEYWORD):
            continue
        annotation = type(given.default) if given.annotation is REQUIRED else given.annotation
        integer = annotation is int or typing.get_args(annotation)[:1] == (int,)
        main = not found and integer and given.kind is given.POSITIONAL_OR_KEYWORD
        # A bare `axis = "roi"` in a subclass means a new default, though dataclasses ignore it.
        inherited = name in getattr(factory, "__dataclass_fields__", ())
        default = getattr(factory, name, None) if inherited else None
        default = default if isinstance(default, int | float | str) else given.default
        found[name] = Parameter(name, annotation, default, main)
    return found


def bind(factory: Callable[..., Any], given: Mapping[str, object], owner: str) -> dict[str, Any]:
    """The values in `given`, checked and converted to the types that `factory` declares."""
    known = parameters(factory)
    for key in given:
        if key not in known:
            hint = suggest(key, known) if known else "It takes none."
            raise BenchError(f"There is no parameter {key!r} in {owner}. {hint}")
    return {key: known[key].convert(value, owner) for key, value in given.items()}


def _convert(text: str, annotation: Any) -> Any:
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        value = _convert(text, inner[0])
        if any(isinstance(b, Between) and not b.low <= value <= b.high for b in inner[1:]):
            raise ValueError(text)
        return value
    if origin in (typing.Union, types.UnionType):
        for option in sorted(inner, key=lambda option: option is str):
            try:
                return _convert(text, option)
            except ValueError:
                continue
        raise ValueError(text)
    if choices := _choices(annotation):
        return choices[[spell(choice).lower() for choice in choices].index(text.lower())]
    if annotation not in (int, float, str):
        raise ValueError(text)
    value = annotation(text)
    if annotation is float and not math.isfinite(value):
        raise ValueError(text)
    return value


def _choices(annotation: Any) -> tuple[Any, ...]:
    if typing.get_origin(annotation) is Literal:
        return typing.get_args(annotation)
    return (True, False) if annotation is bool else (None,) if annotation is type(None) else ()


def _expects(annotation: Any) -> str:
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return " ".join([_expects(inner[0]), *(str(b) for b in inner if isinstance(b, Between))])
    if origin in (typing.Union, types.UnionType):
        return ", or ".join(map(_expects, inner))
    if choices := _choices(annotation):
        return " or ".join(map(spell, choices))
    plain = {int: "a whole number", float: "a number", str: "a word"}
    return plain.get(annotation, f"a {annotation}, which a name cannot give")
