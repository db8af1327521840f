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
    """The handle of the original, for an error or an error's class that has come from the other process."""
    origin = vars(error).get("_vendorbox_origin")
    return None if origin is None else origin.handle


def describe_class(cls: type) -> tuple[Any, ...]:
    """What the other process needs to find an error's class, or to make one like it."""
    module = str(cls.__module__)
    is_library = module in sys.modules and is_shared(module.partition(".")[0]) and not module.startswith("__")
    bases = [base for base in cls.__bases__ if issubclass(base, BaseException)]
    return "error class", ByHandle(cls), module, cls.__name__, is_library and ".boxes." not in module, bases


def build_class(handle: Handle, module: str, name: str, is_library: bool, bases: list[type]) -> Any:
    """This process's own class, if it is a shared library's. Otherwise one that is made to stand for it."""
    known = getattr(sys.modules.get(module), name, None) if is_library else None
    if isinstance(known, type) and issubclass(known, BaseException) and is_shared(module.partition(".")[0]):
        return known
    classes = handle.peer.classes
    if handle.key not in classes:
        members = {"__module__": module, "_vendorbox_origin": _Origin(handle), "__reduce__": _as_builtin}
        classes.setdefault(handle.key, _RemoteClass(name, tuple(bases), {**members, "__str__": _text}))
    return classes[handle.key]


class _RemoteClass(ABCMeta):
    """The metaclass of an error's class that exists only in the other process.

    Its constructor and attributes are the original's. A subclass that is written here has its own.
    """

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        handle = origin_of(cls)
        if handle is None:
            return super().__call__(*arguments, **options)
        return handle.peer.request("call", (cls, tuple(options.items()), *arguments))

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
    """What the other process needs to make an error again. Without contents, only its class and text."""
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
    """Makes an error from its description. It skips `__init__`, whose parameters need not be the error's `args`."""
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
    """The builtin class of that name, or its nearest base where an older Python lacks it."""
    return next(getattr(builtins, each) for each in (name, *bases) if hasattr(builtins, each))


def format_traceback(error: BaseException) -> str:
    """The error as Python would print it, without the bridge's frames at the top."""
    entry = error.__traceback__
    while entry is not None and entry.tb_frame.f_code.co_filename.startswith(_BRIDGE):
        entry = entry.tb_next
    return "".join(traceback.format_exception(type(error), error, entry)).rstrip()


def with_traceback(error: BaseException, text: str, peer: BasePeer) -> BaseException:
    """Gives the error, with the other process's traceback as its cause."""
    error.__cause__ = RemoteTraceback(f"in {peer.other}\n{text}")
    return error
