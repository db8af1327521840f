"""Sends the imports of a box's compiled module to the router.

Python's C functions for importing read `sys.modules` themselves, and cannot tell who is calling. So each such module's
own table of addresses is made to point here. That reaches it in any thread, whoever has called it, and no other code.
"""

from __future__ import annotations

import ctypes
import marshal
import opcode
import sys
from functools import partial, reduce
from types import ModuleType

from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.native import elf
from vendorbox.runtime.sandbox import authors
from vendorbox.runtime.sandbox.importlib_bootstrap import hooks
from vendorbox.runtime.sandbox.private.module_table import ModuleTable
from vendorbox.runtime.sandbox.views import BoxModules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vendorbox.runtime.sandbox.namespace import Namespace

_POINTER = ctypes.c_void_p
_keep = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))
_pointer_in = ctypes.PYFUNCTYPE(_POINTER, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
_boxes_by_library: dict[int, list[Namespace]] = {}  # by the address that it is loaded at


def redirect(file: str, namespace: Namespace, *, has_installed_twin: bool) -> None:
    """Loads a compiled module's file, without initializing the module, and points its imports at the box.

    Where the environment has another copy of its package, its direct uses of `sys.modules` are sent there too.
    """
    functions = {**_FUNCTIONS, **_ON_THE_TABLE} if has_installed_twin else _FUNCTIONS
    slots = elf.slots_of(file, functions)
    if not slots:
        return
    try:
        address = elf.load(file, sys.getdlopenflags())
    except OSError:
        return  # Python's own attempt will say why
    boxes = _boxes_by_library.setdefault(address, [])
    if not boxes:
        for offset, symbol in slots:
            function, kinds = functions[symbol]
            signature = ctypes.PYFUNCTYPE(_POINTER, *kinds)
            callback = signature(partial(_answer, partial(function, boxes), _Failure))
            _keep(callback)  # for good, since C code may import as Python ends
            elf.overwrite(address + offset, ctypes.cast(callback, _POINTER))
    if namespace not in boxes:
        boxes.append(namespace)


def _asker(boxes: list[Namespace], name: str) -> Namespace:
    """The box that is asking. Two boxes with the same build share one file, and then the stack must tell."""
    if boxes[0].module_table:
        boxes[0].module_table.hand_back()
    asker = authors.nearest(sys._getframe(1)) if len(boxes) > 1 else None
    if asker is not None and asker.namespace in boxes:
        return asker.namespace
    if len(boxes) > 1 and any(namespace.real_name(name) for namespace in boxes):
        names = " and ".join(f"`{namespace.box.name}`" for namespace in boxes)
        raise BoxError(
            f"a compiled module that the boxes {names} share imports `{name}`, and nothing shows whose it means",
            hint="call it in a `with vendorbox.use(...):` block",
        )
    return boxes[0]


def _object_at(address: int | None) -> Any:
    return None if address is None else ctypes.cast(address, ctypes.py_object).value


def _text(name: bytes | int) -> Any:
    return name.decode() if isinstance(name, bytes) else _object_at(name)


def _import_module(boxes: list[Namespace], name: bytes | int) -> int:
    text = _text(name)
    return _new_reference(hooks.import_for_c(_asker(boxes, text), text, None, None, 0, whole=True))


def _import_at_level(boxes: list[Namespace], name: bytes | int, scope: int, _: int, fromlist: int, level: int) -> int:
    text = _text(name)
    asker = _asker(boxes, text)
    return _new_reference(hooks.import_for_c(asker, text, _object_at(scope), _object_at(fromlist), level, whole=False))


def _loaded_module(boxes: list[Namespace], name: int) -> int:
    text = _text(name)
    if text == "sys":
        return _import_module(boxes, name)
    module = BoxModules(_asker(boxes, text), sees_lab=False, for_library=False).get(text)
    return 0 if module is None else _new_reference(module)


def _import_attribute(boxes: list[Namespace], name: bytes | int, attribute: bytes | int) -> int:
    text = _text(name)
    module = hooks.import_for_c(_asker(boxes, text), text, None, None, 0, whole=True)
    return _new_reference(getattr(module, _text(attribute)))


def _import_capsule(boxes: list[Namespace], name: bytes, _: int) -> Any:
    top, *attributes = name.decode().split(".")
    module = hooks.import_for_c(_asker(boxes, top), top, None, None, 0, whole=True)
    return _pointer_in(reduce(getattr, attributes, module), name)


def _module_table(boxes: list[Namespace]) -> int:
    namespace = _asker(boxes, "")
    namespace.module_table = namespace.module_table or ModuleTable(namespace)
    return id(namespace.module_table.refreshed())


def _added_module(boxes: list[Namespace], name: bytes | int) -> int:
    """A borrowed reference to the module of a name, which is made empty if there is none."""
    top, dot, rest = _text(name).partition(".")
    real = _asker(boxes, top).homes.get(top, top) + dot + rest
    return id(sys.modules.setdefault(real, ModuleType(real)))


def _added_module_with_reference(boxes: list[Namespace], name: bytes) -> int:
    return _new_reference(_object_at(_added_module(boxes, name)))


def _new_reference(value: object) -> int:
    _keep(ctypes.py_object(value))
    return id(value)


_AT_LEVEL = (_POINTER, _POINTER, _POINTER, ctypes.c_int)
_FUNCTIONS: dict[str, tuple[Any, tuple[Any, ...]]] = {
    "PyImport_Import": (_import_module, (_POINTER,)),
    "PyImport_ImportModule": (_import_module, (ctypes.c_char_p,)),
    "PyImport_ImportModuleNoBlock": (_import_module, (ctypes.c_char_p,)),
    "PyImport_ImportModuleLevel": (_import_at_level, (ctypes.c_char_p, *_AT_LEVEL)),
    "PyImport_ImportModuleLevelObject": (_import_at_level, (_POINTER, *_AT_LEVEL)),
    "PyImport_GetModule": (_loaded_module, (_POINTER,)),
    "PyImport_ImportModuleAttr": (_import_attribute, (_POINTER, _POINTER)),
    "PyImport_ImportModuleAttrString": (_import_attribute, (ctypes.c_char_p, ctypes.c_char_p)),
    "PyCapsule_Import": (_import_capsule, (ctypes.c_char_p, ctypes.c_int)),
}
_ON_THE_TABLE: dict[str, tuple[Any, tuple[Any, ...]]] = {
    "PyImport_GetModuleDict": (_module_table, ()),
    "PyImport_AddModule": (_added_module, (ctypes.c_char_p,)),
    "PyImport_AddModuleObject": (_added_module, (_POINTER,)),
    "PyImport_AddModuleRef": (_added_module_with_reference, (ctypes.c_char_p,)),
}


def _answer(function: Any, failure: Any, *arguments: Any) -> Any:
    """Nothing may be raised from here: ctypes would print it, and hand the C code an undefined pointer."""
    try:
        result = function(*arguments)
    except BaseException as error:
        return failure(error)
    return result


def _put_off_signals(function: Any) -> None:
    """Keeps Python from raising a pending KeyboardInterrupt before the `try` that a function begins with."""
    old = function.__code__.co_code
    new = bytearray(old)
    if opcode.opname[old[0]] == "RESUME":  # since 3.11, and it looks for no signal after an `await`
        new[1] = 3
    elif opcode.opname[old[0]] == "SETUP_EXCEPT":  # in 3.7, which only waits for this twin of it
        new[0] = opcode.opmap["SETUP_FINALLY"]
    function.__code__ = marshal.loads(marshal.dumps(function.__code__).replace(old, new))


_put_off_signals(_answer)


class _Null(int):
    """A null pointer whose truth raises an error."""

    error: BaseException

    def __new__(cls, error: BaseException) -> _Null:
        null = int.__new__(cls)
        null.error = error
        return null

    def __bool__(self) -> bool:
        raise vars(self).pop("error")


def _raising_when_dropped(base: type) -> Any:
    """A subclass whose finalizer is `PyObject_IsTrue`.

    A callback of ctypes cannot raise. But ctypes drops the result just before it returns to the C code, and a finalizer
    in C, unlike `__del__`, leaves its error set. The C code so gets NULL and the error, as from Python's own function.
    """

    class Slot(ctypes.Structure):
        _fields_ = (("number", ctypes.c_int), ("function", _POINTER))

    class Spec(ctypes.Structure):
        _fields_ = (
            ("name", ctypes.c_char_p),
            ("sizes", ctypes.c_int * 2),
            ("flags", ctypes.c_uint),
            ("slots", ctypes.POINTER(Slot)),
        )

    tp_finalize = 80
    has_finalize = 1
    slots = (Slot * 2)(Slot(tp_finalize, ctypes.cast(ctypes.pythonapi.PyObject_IsTrue, _POINTER)))
    spec = Spec(name=b"vendorbox.Failure", flags=has_finalize, slots=slots)
    _keep(spec)  # the class keeps a pointer to its name
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, _POINTER, ctypes.py_object)
    return signature(("PyType_FromSpecWithBases", ctypes.pythonapi))(ctypes.addressof(spec), (base,))


_Failure = _raising_when_dropped(_Null)
