"""The identity of a result: what its key covers, and noticing that a plugin has changed."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from ...registry import BenchError, Spec
from ...registry.traits import traits
from .formats import digest
from .record import UNREADABLE, PluginIdentity, Record

# Raise this when the trainer or the registry changes scores, which would touch everyone's plugins.
PROTOCOL = 1


def identify(plugin: Any) -> PluginIdentity:
    declared = traits(plugin)
    version = declared.version
    if not isinstance(version, int | str):
        from .code_hash import code_hashes

        return PluginIdentity(None, code_hashes(plugin, declared.wraps))
    package = plugin.__module__.partition(".")[0]
    foreign_bases = {
        base.__name__: f"version {vars(base)['version']}"
        for base in inspect.getmro(plugin)
        if "version" in vars(base) and base.__module__.partition(".")[0] != package
    }
    return PluginIdentity(version, foreign_bases)


def result_key(
    parts: Mapping[str, Mapping[str, Any]],
    plugins: Mapping[str, PluginIdentity],
    kernels: Mapping[str, PluginIdentity],
    recipe: Mapping[str, object] | None,
    contents: Mapping[str, str],
    test: str,
) -> str:
    return digest(
        {
            "protocol": PROTOCOL,
            "parts": [(word, _numbers_alike(parts[word]), plugins[word].keyed) for word in parts],
            "kernels": {name: kernel.keyed for name, kernel in kernels.items()},
            "recipe": None if recipe is None else _numbers_alike(recipe),
            "inputs": contents,
            "test": test,
        }
    )


def changes_since(record: Record, spec: Spec, recipes: bool = True) -> list[str]:
    """How the plugins that are loaded now differ from those that gave this result."""
    return [
        change
        for part in (spec.base, *spec.parts)
        if part.word in record.plugins and (recipes or part.kind != "recipes")
        for change in _changes(part.word, record, identify(part.factory), part.arguments)
    ]


def changed_error(record: Record, changes: list[str], advice: str) -> BenchError:
    return BenchError(f"Since {record.label} was run, {' and '.join(changes)}. {advice}")


def unchecked_note(record: Record) -> str | None:
    """Where nothing can tell whether the plugins are still those that gave this result."""
    if record.plugins or record.grid or record.origin == "supplied":
        return None
    return (
        f"{record.label} was stored by an earlier boldbench, so a change to its plugins since "
        "then cannot be noticed. If you have edited one, run it again."
    )


def _changes(
    word: str, record: Record, now: PluginIdentity, arguments: Mapping[str, Any]
) -> Iterator[str]:
    then = record.plugins[word]
    if then.version != now.version:
        yield f"the version of {word} has gone from {then.version} to {now.version}"
    elif then.keyed != now.keyed and not (UNREADABLE in then.code and UNREADABLE in now.code):
        places = [
            name for name in now.code | then.code if then.code.get(name) != now.code.get(name)
        ]
        yield f"the code of {word} has changed, in {' and '.join(places)}"
    for name, value in record.parts[word].items():
        if digest(_number(value)) != digest(_number(arguments.get(name))):
            yield f"{word}'s default {name} has gone from {value} to {arguments.get(name)}"


def _numbers_alike(values: Mapping[str, object]) -> dict[str, object]:
    return {name: _number(value) for name, value in values.items()}


def _number(value: object) -> object:
    """0 and 0.0 are one setting."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
