"""Finding plugins: entry points, and files that call `register`. Listing imports none of them."""

import contextlib
import functools
import hashlib
import importlib.util
import sys
import types
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any

from ..errors import BenchError, suggest
from ..paths import user_path
from .modules import BOLDBENCH, is_library, source_file
from .names import WORD

# In the order that a canonical name lists them. These kinds share one namespace.
MODEL_KINDS = (
    "presets", "backbones", "baselines", "embeddings", "masks", "decoders", "heads", "recipes",
    "corrections",
)  # fmt: skip
KINDS = (*MODEL_KINDS, "datasets", "splits", "kernels")

# Built-ins that came after the first release. A user's plugin may have had the name first.
GIVE_WAY = {
    "bqn", "cnn3d_like", "cnn4d_like", "combat", "compact", "compact_transformer", "deconfound",
    "em_mi_like", "frame", "gcn", "sex", "spectrum", "staae_like", "trans3d_like",
}  # fmt: skip

FILE_MODULE = "boldbench_file_"
UNNAMED = "an object in this program"


@dataclass(frozen=True)
class Entry:
    """A plugin that has been found, and perhaps not yet imported."""

    kind: str
    name: str
    origin: str  # a distribution or a file
    target: str  # "module:attribute"
    loader: Callable[[], Any] = field(repr=False, compare=False)

    @property
    def built_in(self) -> bool:
        return self.origin == BOLDBENCH

    def load(self) -> Any:
        try:
            return self.loader()
        except (Exception, SystemExit) as error:
            raise BenchError(
                f"The plugin {self.name!r} from {self.origin} failed to import: {error!r}"
            ) from error


_registered: dict[tuple[str, str, str], Entry] = {}
_helpers: dict[str, tuple[Path, bytes]] = {}  # the user's modules that plugin files have imported


def register[T](kind: str, name: str) -> Callable[[T], T]:
    """Mark a class as a plugin, in a file given to `--plugin` or in a running program."""
    check_kind(kind)
    if not WORD.fullmatch(name):
        raise BenchError(f"A plugin's name is a letter, then letters, digits or _. Got {name!r}.")
    caller = sys._getframe(1).f_globals
    module = caller["__name__"]

    def mark(plugin: T) -> T:
        target = f"{module}:{getattr(plugin, '__qualname__', name)}"
        origin = caller.get("__file__", module)
        _registered[kind, name, target] = Entry(kind, name, origin, target, lambda: plugin)
        return plugin

    return mark


def register_unnamed(kind: str, name: str, plugin: object) -> None:
    """For a model that was passed as an object. No other process can find it by this name."""
    _registered[kind, name, ""] = Entry(kind, name, UNNAMED, "", lambda: plugin)


def load_plugin_file(path: str | Path) -> None:
    """Run a file of plugins. Running it again replaces what it registered before."""
    path = user_path(path).resolve()
    if not path.is_file():
        raise BenchError(f"The plugin file {path} does not exist.")
    module = types.ModuleType(FILE_MODULE + hashlib.sha256(bytes(path)).hexdigest()[:12])
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    _forget(str(path))
    _forget_edited_helpers()
    before = set(sys.modules)
    try:
        # Not imported: a .pyc can outlive a quick edit, and would run under the new job key.
        source = module.__dict__["__source__"] = path.read_bytes()
        exec(compile(source, path, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        _forget(str(path))
        raise BenchError(f"The plugin file {path} failed to import: {error!r}") from error
    finally:
        for name in set(sys.modules) - before:
            if isinstance(new := sys.modules[name], types.ModuleType) and (
                file := source_file(new)
            ):
                watch_helper(name, file)
    if not any(entry.origin == str(path) for entry in _registered.values()):
        raise BenchError(f'{path} has no plugin. Mark one with @register("masks", "name").')


def load_plugin_files(paths: Iterable[str | Path]) -> None:
    for path in [paths] if isinstance(paths, str | Path) else paths:
        load_plugin_file(path)


def watch_helper(name: str, file: str) -> None:
    """Note a module that a plugin file uses, so that an edit to it is seen at the next loading."""
    if name not in _helpers and not is_library(name, file) and Path(file).is_file():
        _helpers[name] = Path(file), Path(file).read_bytes()


def _forget_edited_helpers() -> None:
    """So that a plugin file which is loaded again gets its helpers as they now are."""
    edited = [f for f, text in _helpers.values() if not f.is_file() or f.read_bytes() != text]
    for file in edited:
        with contextlib.suppress(OSError):  # a .pyc can outlive a quick edit
            Path(importlib.util.cache_from_source(str(file))).unlink()
    while edited and _helpers:  # all of them, since they may hold one another's functions
        sys.modules.pop(_helpers.popitem()[0], None)


def plugin_files() -> list[str]:
    """Those that have been loaded, for another process to load too."""
    return list(dict.fromkeys(e.origin for e in _registered.values() if _from_file(e)))


def defined_in_this_process(entry: Entry) -> bool:
    """Whether a running program registered it, so that no other process can find it."""
    return not is_installed(entry) and not _from_file(entry)


def is_installed(entry: Entry) -> bool:
    return (entry.kind, entry.name, entry.target) in _installed()


def _from_file(entry: Entry) -> bool:
    return entry.target.startswith(FILE_MODULE)


def _forget(origin: str) -> None:
    for key in [key for key, entry in _registered.items() if entry.origin == origin]:
        del _registered[key]


@functools.cache
def _installed() -> dict[tuple[str, str, str], Entry]:
    points = metadata.entry_points()
    origin = functools.cache(lambda distribution: distribution.name)
    return {
        (kind, point.name, point.value): Entry(
            kind, point.name, origin(point.dist), point.value, point.load
        )
        for kind in KINDS
        for point in points.select(group=f"boldbench.{kind}")
    }


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise BenchError(f"There is no kind of plugin called {kind!r}. {suggest(kind, KINDS)}")


def entries(kinds: Iterable[str] = KINDS, name: str | None = None) -> list[Entry]:
    """Every plugin of these kinds, by kind and then name. A name claimed twice appears twice."""
    known = [e for e in (_registered | _installed()).values() if name in (None, e.name)]
    return [
        entry
        for kind in kinds
        for entry in sorted((e for e in known if e.kind == kind), key=lambda e: (e.name, e.origin))
    ]


def namespace(kind: str) -> tuple[str, ...]:
    """The kinds whose names must differ from those of `kind`."""
    return MODEL_KINDS if kind in MODEL_KINDS else (kind,)


def find(name: str, kinds: Iterable[str]) -> Entry | None:
    """The one plugin with this name, if there is any."""
    claims = entries(kinds, name)
    if name in GIVE_WAY:
        claims = [entry for entry in claims if not entry.built_in] or claims
    if len(claims) > 1:
        origins = " and by ".join(entry.origin for entry in claims)
        raise BenchError(f"The name {name!r} is claimed by {origins}. Rename or remove one.")
    return claims[0] if claims else None
