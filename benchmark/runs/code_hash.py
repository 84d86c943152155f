"""Hashes of the code behind a plugin that declares no version.

Code in a file is known by its source. Code in a notebook, or made inside a function, is known by
its bytecode and the values that it refers to.
"""

import ast
import functools
import hashlib
import importlib.util
import inspect
import sys
import uuid
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from ...registry.naming.discovery import FILE_MODULE, watch_helper
from ...registry.naming.modules import BOLDBENCH, is_library, source_file
from . import bytecode
from .record import UNREADABLE
from .source_code import ModuleSource, imported_by, parse_module

# What Python itself puts in a class, and which says nothing that the rest does not.
GENERATED = {
    "__module__", "__doc__", "__dict__", "__weakref__", "__annotations__", "__annotate_func__",
    "__annotations_cache__", "__dataclass_fields__", "__dataclass_params__", "__firstlineno__",
    "__static_attributes__", "__orig_bases__", "__parameters__", "__slotnames__", "__repr__",
    "_abc_impl",
}  # fmt: skip


def code_hashes(plugin: Any, wrapped: object = None) -> dict[str, str]:
    """A hash for each file that the plugin reaches, and one for what is in no file.

    A plugin that only adapts something of the user's is known by that: `wrapped`.
    """
    reach = _Reach(BOLDBENCH if wrapped else plugin.__module__.partition(".")[0])
    try:
        described = reach.describe(wrapped or plugin)
    except _Unreadable:
        return {UNREADABLE: uuid.uuid4().hex}  # which no stored result has
    texts = defaultdict(list)
    for file, statements in reach.sources().items():
        texts[Path(file).name].append("\n".join(map(ast.unparse, statements)))
    if any(
        name.startswith(FILE_MODULE) for name in reach.names
    ):  # with what it imports once it runs
        for module in reach.names:
            if not module.startswith(FILE_MODULE):
                watch_helper(module, _locate(module)[0] or "")
    hashes = {name: _hash(sorted(own)) for name, own in sorted(texts.items())}
    return hashes | {"its definition": _hash([described, sorted(reach.stale)])}


class _Unreadable(Exception):
    pass


class _Reach:
    def __init__(self, package: str) -> None:
        self.package = package  # the plugin's own, which counts even where it is installed
        self.names: dict[str, set[str | None]] = defaultdict(set)  # by module. None is all of it.
        self.stale: set[str] = set()  # what runs here, and is not what its file now says
        self._state: set[str] = set()
        self._seen: dict[int, object] = {}

    def describe(self, value: Any) -> object:
        """Plain values that change whenever `value` could behave differently."""
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return value
        if isinstance(value, ModuleType):
            self._include(value.__name__, None)
            return value.__name__
        if id(value) in self._seen:
            return "as before"
        self._seen[id(value)] = value
        if isinstance(value, list | tuple):
            del self._seen[id(value)]  # whether equal tuples are one object is up to the compiler
            return [*map(self.describe, value)]
        if isinstance(value, set | frozenset):
            return sorted(repr(self.describe(item)) for item in value)
        if isinstance(value, dict | MappingProxyType):
            return [(self.describe(key), self.describe(item)) for key, item in value.items()]
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        return self._object(value)

    def sources(self) -> dict[str, list[ast.stmt]]:
        """By file: what has been reached, and every module of the user's that it imports."""
        found: dict[str, list[ast.stmt]] = {}
        done: dict[str, set[str | None]] = {}
        while waiting := [name for name in self.names if self.names[name] != done.get(name)]:
            for name in waiting:
                done[name] = {*self.names[name]}
                file, package = _locate(name)
                assert file is not None
                found[file] = (source := _source(name, file)).reached_from(done[name])
                if module := sys.modules.get(name):
                    self._note_stale(module, source, found[file])
                # Even an import that nothing uses can change what does run.
                for imported in imported_by([*found[file], *source.imports], package):
                    self._include(imported, None)
        return found

    def _class(self, kind: type) -> object:
        if not self._is_users(kind.__module__):
            return vars(kind).get("version") or kind.__name__
        bases = [*map(self.describe, kind.__bases__)]
        if self._include(kind.__module__, kind.__qualname__.partition(".")[0]):
            source = _source(kind.__module__, _locate(kind.__module__)[0] or "")
            if "<locals>" not in kind.__qualname__ and kind.__qualname__ in source.compiled:
                return kind.__name__, bases
        members = {key: value for key, value in vars(kind).items() if key not in GENERATED}
        return kind.__name__, bases, self.describe(members)

    def _function(self, function: FunctionType) -> object:
        code, home = function.__code__, function.__globals__.get("__name__", "")
        if not self._is_users(home):  # though it may wrap one of the user's
            return function.__name__, self.describe(vars(function).get("__wrapped__"))
        referred = dict(
            zip(code.co_freevars, map(_content, function.__closure__ or ()), strict=True)
        )
        top = code.co_qualname.partition(".")[0]  # a lambda has no name to be found by
        if in_file := top != "<lambda>" and self._include(home, top):
            self._note_stale_function(function)
        else:
            names = bytecode.globals_read(code)
            referred |= {n: function.__globals__[n] for n in names if n in function.__globals__}
            for name in bytecode.modules_imported(code):
                self._include(name, None)
        # What a plugin changes itself, such as a cache or a log, is its state and not its code.
        self._state.update(bytecode.names_changed(code))
        referred = {
            name: value
            for name, value in referred.items()
            if name not in self._state or callable(value) or isinstance(value, ModuleType)
        }
        values = self.describe([function.__defaults__, function.__kwdefaults__, referred])
        return code.co_qualname if in_file else bytecode.listing(code), values

    def _object(self, value: Any) -> object:
        if isinstance(value, property):
            return self.describe([value.fget, value.fset])
        if isinstance(value, functools.cached_property):
            return self.describe(value.func)
        if isinstance(value, MethodType):
            return self.describe([value.__func__, value.__self__])
        if inspect.ismemberdescriptor(value):
            return value.__name__
        if wrapped := getattr(value, "__wrapped__", None):
            return self.describe(wrapped)
        try:
            parts = value.__reduce_ex__(4)  # from protocol 5 on, an array gives only a buffer
        except Exception as error:  # an open file, a lock, a connection
            raise _Unreadable from error
        if isinstance(parts, str) or inspect.isbuiltin(value):
            return getattr(value, "__name__", parts)
        if hasattr(value, "numpy") and hasattr(value, "detach"):  # its pickle holds an address
            return self.describe(value.detach().cpu().double().numpy())
        return [self.describe(list(p) if isinstance(p, Iterator) else p) for p in parts]

    def _is_users(self, module: str) -> bool:
        if module.partition(".")[0] == self.package != BOLDBENCH:
            return True
        top = module.partition(".")[0]
        return not is_library(top, _locate(top)[0] or _folder(top))

    def _include(self, module: str, name: str | None) -> bool:
        """Whether it is in a file of the user's. If so, it will be among the sources."""
        if in_file := self._is_users(module) and _locate(module)[0] is not None:
            self.names[module].add(name)
        return in_file

    def _note_stale(self, module: ModuleType, source: ModuleSource, kept: list[ast.stmt]) -> None:
        """Its file may have been edited since it was imported, or a constant set from outside."""
        used = {n.id for s in kept for n in ast.walk(s) if isinstance(n, ast.Name)}
        used |= {s.name for s in kept if isinstance(s, ast.FunctionDef | ast.ClassDef)}
        for name in sorted(used & vars(module).keys()):
            value = vars(module)[name]
            if name in source.constants and repr(value) != repr(source.constants[name]):
                self.stale.add(repr((name, self.describe(value))))
            for member in vars(value).values() if isinstance(value, type) else [value]:
                if isinstance(member, FunctionType):
                    self._note_stale_function(member)

    def _note_stale_function(self, function: FunctionType) -> None:
        code, home = function.__code__, function.__globals__.get("__name__", "")
        file = _locate(home)[0] if self._is_users(home) else None
        if file == code.co_filename:
            written = _source(home, file).compiled.get(code.co_qualname, [])
            if bytecode.listing(code) not in map(bytecode.listing, written):
                self.stale.add(bytecode.listing(code))


def _locate(name: str) -> tuple[str | None, str]:
    """A module's source file and package, whether or not it has been imported."""
    if module := sys.modules.get(name):
        return source_file(module), module.__package__ or ""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):  # `from a import b` need not name a module
        return None, ""
    if spec is None or not (spec.origin or "").endswith(".py"):
        return None, ""
    return spec.origin, spec.parent or ""


def _folder(name: str) -> str | None:
    """Of a compiled module, or of a package that has no file."""
    known = vars(sys.modules[name]) if sys.modules.get(name) else {}
    return known.get("__file__") or next(iter(known.get("__path__", ())), None)


def _source(name: str, file: str) -> ModuleSource:
    """A plugin file keeps the text that was run, so that editing it stops no running sweep."""
    run = vars(sys.modules[name]).get("__source__") if name in sys.modules else None
    return parse_module(run or Path(file).read_bytes())


def _content(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # not yet assigned
        return None


def _hash(content: object) -> str:
    return hashlib.sha256(repr(content).encode(errors="backslashreplace")).hexdigest()[:16]
