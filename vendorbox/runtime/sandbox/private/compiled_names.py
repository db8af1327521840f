"""A compiled module's classes and functions name the module as it was built. Pickle needs the name it lives under."""

from __future__ import annotations

import gc
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_IS_HEAP_TYPE = 1 << 9


def rename_members(module: ModuleType, top: str, home: str) -> None:
    """Moves the members that claim to be from below a top-level name to its home, in the submodules it made too."""
    modules = [module]
    for each in modules:
        for member in list(vars(each).values()):
            if type(member) is ModuleType and member.__spec__ is None and member not in modules:
                modules.append(member)
            claimed = getattr(member, "__module__", None) if callable(member) else None
            if isinstance(claimed, str) and claimed.partition(".")[0] == top:
                _set_module(member, home + claimed[len(top) :])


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
