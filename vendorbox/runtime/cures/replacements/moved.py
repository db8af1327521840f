"""The names of `moved_names`, with `__` for each dot. Where a release still has the old name, that is used."""

from __future__ import annotations

import importlib
import sys
from opcode import opname
from types import FrameType, ModuleType
from typing import Any

from vendorbox.runtime.cures.moved_names import STANDARD, moved_in
from vendorbox.runtime.quiet import QuietThread

# NumPy 2 has these again, for its own scalars. They were Python's `bool` and `int`.
_MEANT_OTHERWISE_NOW = ("numpy.bool", "numpy.long")
# Of any other library a box may have a copy of its own, so what a name means depends on who reads it.
_ONE_FOR_ALL = ("numpy", "torch", *STANDARD)
_MISSING = object()

_found: dict[tuple[ModuleType | None, str], Any] = {}  # by the copy of the library


def __getattr__(written: str) -> Any:
    library = written.partition("__")[0]
    if not (library and moved_in(library)):
        raise AttributeError(written)
    if library not in _ONE_FOR_ALL and _cannot_tell_the_copy(library, sys._getframe(1)):
        name = written.replace("__", ".")
        raise AttributeError(f"a box has its own {library}, so import {name} at the top of the file to compile this")
    with QuietThread():
        # The sandbox gives the copy of the nearest box on the stack, here and in `_look_up`.
        key = (None if library in STANDARD else importlib.import_module(library), written)
        if key not in _found:
            name = written.replace("__", ".")
            found = _old_or_new(name, moved_in(library))
            if found is _MISSING:
                raise _as_if_uncured(name, sys._getframe(1))
            _found[key] = found
    if library in _ONE_FOR_ALL:
        globals()[written] = _found[key]
    return _found[key]


def _cannot_tell_the_copy(library: str, reader: FrameType) -> bool:
    """Whether one of torch's compilers reads a name for some box. `torch.compile` then leaves the function as it is."""
    if not str(reader.f_globals.get("__name__")).startswith("torch."):
        return False
    return any(name.startswith("vendorbox.boxes.") and name.split(".")[3:] == [library] for name in list(sys.modules))


def _old_or_new(name: str, moved: dict[str, str]) -> Any:
    gone = name
    while gone and gone not in moved:
        gone = gone.rpartition(".")[0]
    candidates = [name, moved[gone] + name[len(gone) :]] if gone else []
    if name in _MEANT_OTHERWISE_NOW:
        candidates.reverse()
    return next((found for found in map(_look_up, candidates) if found is not _MISSING), _MISSING)


def _as_if_uncured(name: str, reader: FrameType) -> Exception:
    """The error for a release that has neither name. It is Python's own, by which `smoke --fix` finds another."""
    parent, _, word = name.rpartition(".")
    if opname[reader.f_code.co_code[reader.f_lasti]] != "IMPORT_FROM":
        return AttributeError(f"module {parent!r} has no attribute {word!r}")
    if _module(parent) is _MISSING:
        return ModuleNotFoundError(f"No module named {parent!r}", name=parent)
    return ImportError(f"cannot import name {word!r} from {parent!r}", name=parent)


def _look_up(name: str) -> Any:
    """What `from MODULE import WORD` gives; or, where MODULE is only an attribute, what that has."""
    parent, _, word = name.rpartition(".")
    if not parent:
        return _module(name)
    owner = _module(parent)
    if owner is _MISSING:
        owner = _look_up(parent)
    if owner is _MISSING:
        return _MISSING
    try:
        return getattr(owner, word)
    except (AttributeError, ImportError):  # some modules raise the second for a name that they have dropped
        return _module(name)


def _module(name: str) -> Any:
    """The module, if there is one. One that is there and fails gives its own error."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        parts = name.split(".")
        # The name in the error may begin with a box's package.
        if any(f".{error.name}".endswith("." + ".".join(parts[: end + 1])) for end in range(len(parts))):
            return _MISSING
        raise
    except AttributeError as error:  # Python would take it to be about the name that was asked for, and hide it
        raise ImportError(f"{name} fails to import: {error}") from error
