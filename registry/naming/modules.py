"""Telling a user's own modules from libraries."""

import functools
import os
import site
import sys
import sysconfig
from types import ModuleType

BOLDBENCH = __name__.partition(".")[0]


def source_file(module: ModuleType) -> str | None:
    """None for a notebook, a prompt or a compiled module."""
    file = vars(module).get("__file__")
    return file if isinstance(file, str) and file.endswith(".py") else None


def is_library(name: str, file: str | None) -> bool:
    """Whether the module is Python's, boldbench's or installed, and so not edited by the user."""
    package = name.partition(".")[0]
    if file is None:
        return package in sys.stdlib_module_names or package == BOLDBENCH
    return package == BOLDBENCH or os.path.realpath(file).startswith(_library_folders())


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    folders += [site.getusersitepackages(), *site.getsitepackages()]
    folders += [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    return tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)
