"""The part of `imp` that deals with source files."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys
from importlib import reload  # noqa: F401
from types import ModuleType
from typing import IO, Any

PY_SOURCE = 1
PKG_DIRECTORY = 5

new_module = ModuleType


def load_source(name: str, pathname: str, file: object = None) -> Any:
    """Runs a source file as a module of this name, and gives the module."""
    spec = importlib.util.spec_from_file_location(name, pathname)
    spec = spec or importlib.util.spec_from_loader(name, importlib.machinery.SourceFileLoader(name, pathname))
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)  # never in the place of somebody else's module
    spec.loader.exec_module(module)
    return module


def find_module(name: str, path: list[str] | None = None) -> tuple[IO[str] | None, str, tuple[str, str, int]]:
    """A module's open file, its path and its kind, as `load_module` takes them."""
    spec = importlib.util.find_spec(name) if path is None else importlib.machinery.PathFinder.find_spec(name, path)
    if spec is None or spec.origin is None:
        raise ImportError(f"No module named {name!r}", name=name)
    if spec.submodule_search_locations is not None:
        return None, os.path.dirname(spec.origin), ("", "", PKG_DIRECTORY)
    return open(spec.origin) if spec.origin.endswith(".py") else None, spec.origin, (".py", "r", PY_SOURCE)


def load_module(name: str, file: object, filename: str, details: tuple[str, str, int]) -> Any:
    """Runs the module or the package that `find_module` has found."""
    return load_source(name, os.path.join(filename, "__init__.py") if details[2] == PKG_DIRECTORY else filename)
