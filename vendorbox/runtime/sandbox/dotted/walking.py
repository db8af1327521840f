"""Lets the lab reach a box's modules attribute by attribute, from a bare `import vendorbox`."""

from __future__ import annotations

import sys
from types import ModuleType

from vendorbox.runtime.boxes import identifier
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.import_locks import bootstrap
from vendorbox.runtime.sandbox import authors, places
from vendorbox.runtime.sandbox.dotted.spellings import box_names
from vendorbox.runtime.sandbox.namespace import PACKAGE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import FrameType
    from typing import Any


class WalkableLoader:
    """Makes `vendorbox.boxes`, and the package of each box in it."""

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Walkable(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


class _Walkable(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__") or not is_the_labs(sys._getframe().f_back):
            return super().__getattribute__(name)
        found = vars(self).get(name) or submodule(self.__name__, name)
        _open_up(found)
        return found


def is_the_labs(frame: FrameType | None) -> bool:
    """Whether the lab is asking. A box's `hasattr` must import nothing, nor a library that looks at every module."""
    return frame is not None and authors.author_of(frame.f_globals) in (places.LAB, authors.GENERATED)


def submodule(package: str, name: str) -> Any:
    """Imports what was asked for as an attribute, and is missing as one if there is no such module."""
    try:
        return bootstrap._gcd_import(f"{package}.{name}")
    except ModuleNotFoundError as error:
        if not str(error.name).endswith(f".{name}"):
            raise
        raise AttributeError(f"module {package!r} has no attribute {name!r}") from None
    except BoxError as error:
        if package != PACKAGE or name in map(identifier, box_names()):
            raise
        raise AttributeError(str(error)) from None


def _open_up(package: Any) -> None:
    """Has a box's package, and those in it, import a module that the lab asks for as an attribute."""
    scope = vars(package) if type(package) is ModuleType else {}
    if "__path__" not in scope or (scope.get("__file__") and isinstance(authors.author_of(scope), str)):
        return

    def __getattr__(name: str) -> Any:
        if name.startswith("__") or not is_the_labs(sys._getframe().f_back):
            raise AttributeError(f"module {package.__name__!r} has no attribute {name!r}")
        found = submodule(package.__name__, name)
        _open_up(found)
        return found

    scope.setdefault("__getattr__", __getattr__)
    for name, inner in list(scope.items()):
        if type(inner) is ModuleType and inner.__name__ == f"{package.__name__}.{name}":
            _open_up(inner)
