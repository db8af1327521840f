"""The names of `moved_names`, with `__` for each dot. Where a release still has the old name, that is used."""

from __future__ import annotations

import importlib
from typing import Any

from vendorbox.runtime.cures.moved_names import MOVED
from vendorbox.runtime.quiet import QuietThread

# NumPy 2 has these again, for its own scalars. They were Python's `bool` and `int`.
_MEANT_OTHERWISE_NOW = ("numpy.bool", "numpy.long")


def __getattr__(written: str) -> Any:
    name = gone = written.replace("__", ".")
    while gone and gone not in MOVED:
        gone = gone.rpartition(".")[0]
    candidates = [name, MOVED[gone] + name[len(gone) :]] if gone else []
    if name in _MEANT_OTHERWISE_NOW:
        candidates.reverse()
    for candidate in candidates:
        try:
            with QuietThread():
                return globals().setdefault(written, _look_up(candidate))
        except (ImportError, AttributeError) as error:
            if getattr(error, "name", None) == name.partition(".")[0]:
                raise  # the whole library is missing
    raise AttributeError(f"{name} is gone, and so is what took its place")


def _look_up(name: str) -> Any:
    path, *rest = name.split(".")
    found = importlib.import_module(path)
    for part in rest:
        path += f".{part}"
        found = getattr(found, part) if hasattr(found, part) else importlib.import_module(path)
    return found
