"""Lets cured code reach a replacement by attributes alone, since a cure has no line to spare for an import."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Callable


def load_on_first_use(package: str) -> Callable[[str], ModuleType]:
    """A `__getattr__` for the package, which imports the module that is asked for."""

    def load(name: str) -> ModuleType:
        if name.startswith("_"):
            raise AttributeError(name)
        return importlib.import_module(f"{package}.{name}")

    return load
