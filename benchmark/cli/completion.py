"""What a shell offers for Tab. No plugin is imported for it."""

from collections.abc import Callable, Iterable
from pathlib import Path

import click

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def models(ctx: click.Context, option: click.Parameter, typed: str) -> list[str]:
    """A whole model first, and after a + the parts that the name does not have yet."""
    done, plus, _ = typed.rpartition("+")
    kinds = ("embeddings", "masks", "decoders", "heads", "recipes", "corrections")
    used = {part.partition(":")[0].rstrip("0123456789") for part in done.split("+")}
    names = _names(kinds if plus else ("presets", "backbones", "baselines"))
    return _starting(typed, (done + plus + name for name in names if name not in used))


def plugins(ctx: click.Context, option: click.Parameter, typed: str) -> list[str]:
    from ...registry import KINDS

    return models(ctx, option, typed) if "+" in typed else _starting(typed, _names(KINDS))


def of_kind(kind: str) -> Completer:
    return lambda ctx, option, typed: _starting(typed, [*_names([kind]), *_files(typed, kind)])


def suites(ctx: click.Context, option: click.Parameter, typed: str) -> list[str]:
    from ..sweeps.suite_file import built_in_suites

    return _starting(typed, [*built_in_suites(), *_files(typed, "suites")])


def _files(typed: str, kind: str) -> list[str]:
    folder = typed[: typed.rfind("/") + 1]
    return [folder + path.name for path in Path(folder).glob("*.toml") if kind != "splits"]


def _names(kinds: Iterable[str]) -> list[str]:
    from ...registry.naming.discovery import entries

    return [entry.name for entry in entries(kinds)]


def _starting(typed: str, names: Iterable[str]) -> list[str]:
    return sorted({name for name in names if name.startswith(typed)})
