"""A package's public names, each imported on first use."""

import importlib
import sys
from collections.abc import Callable
from typing import Any


def on_first_use(
    package: str, exports: dict[str, list[str]]
) -> tuple[list[str], Callable[[], list[str]], Callable[[str], Any]]:
    """Its `__all__`, `__dir__` and `__getattr__`, from the names in each of its modules."""
    homes = {name: module for module, names in exports.items() for name in names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f".{homes[name]}", package), name)

    return sorted(homes), lambda: [*homes, *vars(sys.modules[package])], find
