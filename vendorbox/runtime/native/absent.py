"""An extension that was left out. Repos import all their operators at once, and then use only some.

Overlays and bundles keep the text of a module in its place, so what that text imports must keep its name.
"""

from __future__ import annotations

import ast
import linecache
import sys
from types import FrameType, ModuleType
from typing import Any, NoReturn

from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.native.fallbacks import Handling, handlings

_NEEDS_CUDA = "it needs CUDA, and the box was built for a target with no GPU"
NEEDS_GPU = f"{_NEEDS_CUDA}. Its kernels have only CUDA sources, so it needs a GPU"
SKIPPED = "`skip` in its `build` leaves it out"
DEFERRED = "its build is deferred"
_HINTS = {
    DEFERRED: "take `deferred` out of that box's `build`, and run `vendorbox sync`; `vendorbox smoke --fix` does both",
    _NEEDS_CUDA: "for CUDA, sync a target that has `gpus`, or sync on the machine with the GPU",
    SKIPPED: "take it out of `skip`, and run `vendorbox sync`",
}


def stand_in_source(module: str, why: str) -> str:
    """The text of a module to put in the extension's place."""
    return f"from {__name__} import stand_in\n\n__getattr__ = stand_in({module!r}, {why!r})\n"


def failure_source(module: str, why: str, hint: str) -> str:
    """The text of a module to put in the place of an extension that did not compile. Importing it raises."""
    return f"from {__name__} import NotBuilt\n\nraise NotBuilt({module!r}, {why!r}, {hint!r})\n"


class NotBuilt(BoxError, ModuleNotFoundError):
    """An extension that was left out has been used."""

    def __init__(self, module: str, why: str, hint: str = "") -> None:
        hint = hint or next((each for reason, each in _HINTS.items() if why.startswith(reason)), "")
        super().__init__(f"the extension {module} is not built: {why}", hint=hint, cause="extension-not-built")


def stand_in(module: str, why: str) -> Any:
    """Gives a module's `__getattr__`. Where the repo has a fallback for the import, it raises at once.

    An extension that is only deferred can be had, so the code must not go on as if it could not.
    """
    if not why.startswith(DEFERRED) and _has_fallback(sys._getframe(1)):
        raise NotBuilt(module, why)
    return _UnbuiltMember(module, why).__getattr__


def stand_in_module(module: str, why: str) -> ModuleType:
    """A module in the extension's place, for a build at import, which has no file."""
    empty = ModuleType(module)
    vars(empty)["__getattr__"] = stand_in(module, why)
    return empty


class _UnbuiltMember:
    """A function or a class of the extension. It can be named, as a default or in a table, and not called."""

    def __init__(self, module: str, why: str) -> None:
        self.__reason = module, why

    def __getattr__(self, name: str) -> _UnbuiltMember:
        if name.startswith(("__", "_UnbuiltMember")):
            raise AttributeError(name)
        return _UnbuiltMember(*self.__reason)

    def __call__(self, *arguments: object, **options: object) -> NoReturn:
        raise NotBuilt(*self.__reason)


def _has_fallback(frame: FrameType | None) -> bool:
    """Whether code of a box is in the body of a `try` that has something else to use after an ImportError."""
    while frame is not None:
        if hasattr(frame.f_globals.get("__loader__"), "namespace"):
            path = frame.f_code.co_filename
            tree = ast.parse("".join(linecache.getlines(path)))
            if handlings(tree, frame.f_lineno, path) - {Handling.SILENCE}:
                return True
        frame = frame.f_back
    return False
