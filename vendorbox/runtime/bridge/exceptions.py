"""Errors cross as real exceptions, of classes that an `except` clause can name."""

from __future__ import annotations

import builtins
import os
import sys
import traceback
from abc import ABCMeta
from typing import TYPE_CHECKING, Any

from vendorbox.runtime.bridge.errors import RemoteTraceback
from vendorbox.runtime.bridge.handles import ByHandle, Handle
from vendorbox.runtime.bridge.values import plain
from vendorbox.runtime.sandbox.views import is_shared

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.base_peer import BasePeer

_BRIDGE = os.path.dirname(__file__) + os.sep
_FIELDS = (
    *("errno", "strerror", "filename", "filename2", "code", "value", "name", "path", "msg", "lineno", "offset"),
    *("text", "encoding", "object", "start", "end", "reason"),
)


class _Origin:
    """Leads back to the original. A pickle of the error, such as a process pool makes, leaves it behind."""

    def __init__(self, handle: Handle | None = None) -> None:
        self.handle = handle

    def __reduce__(self) -> tuple[Any, ...]:
        return _Origin, ()


def origin_of(error: Any) -> Handle | None:
    origin = vars(error).get("_vendorbox_origin")
    return None if origin is None else origin.handle


def describe_class(cls: type) -> tuple[Any, ...]:
    module = str(cls.__module__)
    is_library = module in sys.modules and is_shared(module.partition(".")[0]) and not module.startswith("__")
    bases = [base for base in cls.__bases__ if issubclass(base, BaseException)]
    return "error class", ByHandle(cls), module, cls.__name__, is_library and ".boxes." not in module, bases


def build_class(handle: Handle, module: str, name: str, is_library: bool, bases: list[type]) -> Any:
    known = getattr(sys.modules.get(module), name, None) if is_library else None
    if isinstance(known, type) and issubclass(known, BaseException) and is_shared(module.partition(".")[0]):
        return known
    classes = handle.peer.classes
    if handle.key not in classes:
        members = {"__module__": module, "_vendorbox_origin": _Origin(handle), "__reduce__": _as_builtin}
        classes.setdefault(handle.key, _RemoteClass(name, tuple(bases), {**members, "__str__": _text}))
    return classes[handle.key]


class _RemoteClass(ABCMeta):
    """Its constructor and attributes are the original's. A subclass that is written here has its own."""

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        handle = origin_of(cls)
        if handle is None:
            return super().__call__(*arguments, **options)
        return handle.peer.request("call", (cls, options, *arguments))

    def __getattr__(cls, name: str) -> Any:
        handle = None if name.startswith("_") else origin_of(cls)
        if handle is None:
            raise AttributeError(name)
        return handle.peer.request("getattr", (cls, name))


def _text(self: BaseException) -> str:
    return vars(self).get("_vendorbox_text") or BaseException.__str__(self)


def _as_builtin(self: BaseException) -> tuple[Any, ...]:
    return _nearest_builtin(type(self)), (f"{type(self).__name__}: {self}",)


def _nearest_builtin(cls: type) -> type:
    return next(base for base in cls.__mro__ if plain.is_builtin_class(base))


def describe(error: BaseException, *, with_contents: bool = True) -> tuple[Any, ...]:
    try:
        text = str(error)
    except Exception:
        text = "<its __str__ failed>"
    if not with_contents:
        return "error", ByHandle(error), type(error), (text,), {}, {}, text
    builtin = _nearest_builtin(type(error))
    fields = {name: getattr(error, name, None) for name in _FIELDS if hasattr(builtin, name)}
    attributes = {name: value for name, value in vars(error).items() if not name.startswith("_vendorbox")}
    return "error", ByHandle(error), type(error), error.args, fields, attributes, text


def build(handle: Handle, cls: Any, arguments: Any, fields: Any, attributes: Any, text: str) -> BaseException:
    """Without `__init__`, whose parameters need not be the error's `args`."""
    try:
        error: BaseException = cls.__new__(cls)
    except TypeError:
        error = cls.__new__(cls, *arguments)
    error.args = arguments
    for name, value in fields.items():
        if value is not None:
            setattr(error, name, value)
    vars(error).update(attributes, _vendorbox_origin=_Origin(handle))
    if cls.__str__ is _text:
        vars(error)["_vendorbox_text"] = text
    return error


def builtin_class(name: str, bases: list[str]) -> Any:
    """An older Python lacks a few."""
    return next(getattr(builtins, each) for each in (name, *bases) if hasattr(builtins, each))


def format_traceback(error: BaseException) -> str:
    entry = error.__traceback__
    while entry is not None and entry.tb_frame.f_code.co_filename.startswith(_BRIDGE):
        entry = entry.tb_next
    return "".join(traceback.format_exception(type(error), error, entry)).rstrip()


def with_traceback(error: BaseException, text: str, peer: BasePeer) -> BaseException:
    error.__cause__ = RemoteTraceback(f"in {peer.other}\n{text}")
    return error
