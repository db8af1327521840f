"""An extension that was left out. Repos import all their operators at once, and then use only some."""

from __future__ import annotations

import ast
import linecache
import sys
from types import FrameType, ModuleType
from typing import Any, NoReturn

from vendorbox.runtime.errors import BoxError

_CATCHING = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


def stand_in_source(module: str, why: str) -> str:
    """The text of a module to put in the extension's place.

    Overlays and bundles keep that text, so `stand_in` must keep its name and its module.
    """
    return f"from {__name__} import stand_in\n\n__getattr__ = stand_in({module!r}, {why!r})\n"


class NotBuilt(BoxError, ModuleNotFoundError):
    """An extension that was left out has been used."""

    def __init__(self, module: str, why: str) -> None:
        hint = "for CUDA, sync a target that has `gpus`, or sync on the machine with the GPU" if "CUDA" in why else ""
        super().__init__(f"the extension {module} is not built: {why}", hint=hint, cause="extension-not-built")


def stand_in(module: str, why: str) -> Any:
    """Gives a module's `__getattr__`. A repo that guards the import has a fallback, so there it raises at once."""
    if _is_guarded(sys._getframe(1)):
        raise NotBuilt(module, why)

    def member(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _UnbuiltFunction(module, why)

    return member


def stand_in_module(module: str, why: str) -> ModuleType:
    """A module in the extension's place, for a build at import, which has no file."""
    empty = ModuleType(module)
    vars(empty)["__getattr__"] = stand_in(module, why)
    return empty


class _UnbuiltFunction:
    def __init__(self, module: str, why: str) -> None:
        self._reason = module, why

    def __call__(self, *arguments: object, **options: object) -> NoReturn:
        raise NotBuilt(*self._reason)


def _is_guarded(frame: FrameType | None) -> bool:
    """Whether code of a box is in the body of a `try` that would catch an ImportError."""
    while frame is not None:
        if hasattr(frame.f_globals.get("__loader__"), "namespace"):
            tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
            for node in ast.walk(tree):
                if isinstance(node, ast.Try) and any(map(_catches, node.handlers)):
                    lines = [getattr(inner, "lineno", 0) for each in node.body for inner in ast.walk(each)]
                    if node.lineno <= frame.f_lineno <= max(lines):
                        return True
        frame = frame.f_back
    return False


def _catches(handler: ast.ExceptHandler) -> bool:
    return handler.type is None or any(getattr(each, "id", None) in _CATCHING for each in ast.walk(handler.type))
