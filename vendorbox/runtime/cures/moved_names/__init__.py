"""Moved names, each with its new one. There is a table for each library, which loads when it is first needed."""

from __future__ import annotations

import importlib

# The modules of the standard library that have rows. They share a table.
STANDARD = (
    "base64",
    "collections",
    "configparser",
    "pipes",
    "sre_compile",
    "sre_constants",
    "sre_parse",
    "time",
    "typing",
)

_loaded: dict[str, dict[str, str]] = {}


def table_for(library: str) -> str:
    """The name of the table for a top-level module."""
    return "stdlib" if library in STANDARD else library


def moved_in(library: str) -> dict[str, str]:
    """The new name for each old one that begins with this top-level module. Empty if it has no table."""
    if library not in _loaded:
        try:
            rows = importlib.import_module(f"{__name__}.{table_for(library)}").ROWS
        except ModuleNotFoundError:
            rows = ""
        _loaded[library] = dict(
            row.split() for row in rows.splitlines() if row.startswith((f"{library}.", f"{library} "))
        )
    return _loaded[library]
