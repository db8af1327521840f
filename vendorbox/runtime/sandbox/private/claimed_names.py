"""Classes and functions that name their module by a literal, as compiled and generated ones do.

Pickle goes by that name, so it must be the one that the module lives under.
"""

from __future__ import annotations

import gc
import sys
from types import BuiltinFunctionType, FunctionType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_IS_HEAP_TYPE = 1 << 9
_NAMED = (type, FunctionType, BuiltinFunctionType)


def rename_members(module: ModuleType, top: str, home: str, *, is_compiled: bool) -> None:
    """Moves the members that claim to be from below a top-level name to its home, in the submodules it made too."""
    modules = [module]
    for each in modules:
        for name, member in list(vars(each).items()):
            kind = type(member)  # a lazy object would take any question to itself as a use
            if is_compiled and kind is ModuleType and member.__spec__ is None and member not in modules:
                modules.append(member)
            if issubclass(kind, _NAMED) or (is_compiled and callable(member)):
                claimed = getattr(member, "__module__", None)
                if isinstance(claimed, str) and claimed.partition(".")[0] == top and not _is_in(claimed, name, member):
                    _set_module(member, home + claimed[len(top) :])


def _is_in(module: str, name: str, member: object) -> bool:
    """Whether the claim is true: the member is the other copy's, and came by way of an installed library."""
    scope = getattr(sys.modules.get(module), "__dict__", {})
    return scope.get(name) is member or scope.get(getattr(member, "__name__", name)) is member


def _set_module(member: Any, name: str) -> None:
    try:
        member.__module__ = name
    except (AttributeError, TypeError):
        if isinstance(member, type):
            _set_module_of_immutable(member, name)


def _set_module_of_immutable(cls: type, name: str) -> None:
    import ctypes

    if cls.__flags__ & _IS_HEAP_TYPE:
        gc.get_referents(vars(cls))[0]["__module__"] = name
    else:  # a static type has it in `tp_name`, which follows the object's header and its size
        tp_name = ctypes.c_char_p.from_address(id(cls) + object.__basicsize__ + ctypes.sizeof(ctypes.c_ssize_t))
        if tp_name.value == f"{cls.__module__}.{cls.__name__}".encode():
            text = f"{name}.{cls.__name__}".encode()
            ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))(text)
            tp_name.value = text
    ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))(cls)
