"""A hash of the code behind a model's plugins, so that editing one reruns its jobs."""

import ast
import functools
import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any

from ...registry import Spec

_texts: dict[int, tuple[object, bytes]] = {}


def source_hash(spec: Spec) -> str:
    """Covers each plugin's module and base classes, and what they import from their own package.

    The registry is left out: the protocol number stands for shared code.
    """
    pieces: set[bytes] = set()
    seen: set[str] = set()
    for part in (spec.base, *spec.parts):
        for owner in inspect.getmro(part.factory)[:-1]:
            if owner.__module__.startswith(("boldbench.registry", "typing", "abc")):
                continue
            if getattr(sys.modules.get(owner.__module__), "__file__", None):
                pieces.update(_with_imports(owner.__module__, seen))
            else:  # typed at a prompt or in a notebook
                pieces.add(repr([_member(*item) for item in vars(owner).items()]).encode())
    return hashlib.sha256(b"".join(sorted(hashlib.sha256(p).digest() for p in pieces))).hexdigest()


def _with_imports(name: str, seen: set[str]) -> Iterator[bytes]:
    if name in seen or name.startswith("boldbench.registry") or not (found := _source(name)):
        return
    seen.add(name)
    text, package, folder = found
    yield text
    for imported in _imports(text, package):
        top = imported.partition(".")[0]
        beside = not package and ((folder / f"{top}.py").exists() or (folder / top).is_dir())
        if beside or top == name.partition(".")[0]:
            yield from _with_imports(imported, seen)


def _source(name: str) -> tuple[bytes, str, Path] | None:
    """A module's text, package and folder. The text is as first read, since that is what runs."""
    module: Any = sys.modules.get(name)
    if module is None:
        try:
            spec = importlib.util.find_spec(name)
        except (ImportError, ValueError):  # `from a import b` need not name a module
            return None
        file, package = (spec.origin, spec.parent) if spec else (None, None)
    else:
        file, package = getattr(module, "__file__", None), module.__package__
    if not file or not file.endswith(".py"):
        return None
    text = getattr(module, "__source__", None) or Path(file).read_bytes()
    if module is not None:
        # Reloading a module gives it a new spec.
        version = module.__spec__ or module
        text = _texts.setdefault(id(version), (version, text))[1]
    return text.replace(b"\r\n", b"\n"), package or "", Path(file).parent


@functools.lru_cache(256)
def _imports(text: bytes, package: str) -> list[str]:
    return list(_imported(ast.parse(text), package))


def _imported(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _member(name: str, value: object) -> object:
    code = getattr(value, "__code__", value)
    if isinstance(code, CodeType):
        constants = [_member("", constant) for constant in code.co_consts]
        return name, code.co_code, code.co_names, constants
    return name, value if isinstance(value, int | float | str | tuple) else None
