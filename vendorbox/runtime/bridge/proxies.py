"""Stand-ins for the other process's objects. Each has just the special methods that its original has."""

from __future__ import annotations

import functools
import sys
from abc import ABCMeta
from typing import TYPE_CHECKING, Any

from vendorbox.runtime.bridge.errors import CannotCross
from vendorbox.runtime.bridge.interfaces import HasWorker
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.sandbox import router

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.handles import Handle

HANDLE = "_vendorbox_handle"

_OPERATORS = "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor"
_OTHERS = (
    "call len iter next reversed contains getitem setitem delitem enter exit bool int float complex index round "
    "neg pos abs invert divmod eq ne lt le gt ge hash str format fspath instancecheck subclasscheck "
    "get set delete"
)
_SPECIAL = [f"__{name}__" for name in _OTHERS.split()]
_SPECIAL += [f"__{form}{name}__" for name in _OPERATORS.split() for form in ("", "r", "i")]
_IS_ARRAY = 1 << len(_SPECIAL)
# Libraries ask `isinstance` about these, as a scheduler does of its optimizer. The first that fits is taken.
_KINDS = (
    ("torch.optim", "Optimizer"),
    ("torch.utils.data", "IterableDataset"),
    ("torch.utils.data", "Dataset"),
    *(("builtins", name) for name in ("dict", "list", "set")),
)
_KIND_SHIFT = len(_SPECIAL) + 1
# Their values hold addresses, which mean nothing here.
_NEVER_ASKED = frozenset(
    {"__array_interface__", "__array_struct__", "__cuda_array_interface__", "__torch_function__", HANDLE}
)


def abilities_of(cls: type) -> int:
    """The special methods that a class has, as a number with a bit for each, and above those its kind."""
    names = {name for base in cls.__mro__[:-1] for name in vars(base)}
    abilities = sum(1 << place for place, name in enumerate(_SPECIAL) if name in names)
    if "__array__" in names or "__array_interface__" in names:
        abilities |= _IS_ARRAY
    kind = next((place for place, each in enumerate(_KINDS, 1) if _library_class(*each) in cls.__mro__), 0)
    return abilities | kind << _KIND_SHIFT


def _library_class(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


def handle_of(proxy: Any) -> Handle:
    """The claim on its original that a proxy holds."""
    return proxy._vendorbox_handle  # type: ignore[no-any-return]


def refusal(proxy: Any, what: str, hint: str) -> CannotCross:
    """The error for something that cannot be done to a proxy."""
    return CannotCross(f"an object in {handle_of(proxy).peer.other} cannot {what}", hint=hint)


class Remote:
    """Passes attributes, copying and pickling on to the original. Proxies of objects and of modules share it."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name in _NEVER_ASKED:
            raise AttributeError(name)
        return handle_of(self).peer.request("getattr", (self, name))

    def __setattr__(self, name: str, value: object) -> None:
        handle_of(self).peer.request("setattr", (self, name, value))

    def __delattr__(self, name: str) -> None:
        handle_of(self).peer.request("delattr", (self, name))

    def __dir__(self) -> Any:
        return handle_of(self).peer.request("dir", (self,))

    def __repr__(self) -> str:
        peer = handle_of(self).peer
        return f"<{type(self).__name__} of an ended process>" if peer.has_ended else str(peer.request("repr", (self,)))

    def __copy__(self) -> Any:
        return handle_of(self).peer.request("copy", (self,))

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return handle_of(self).peer.request("deepcopy", (self,))

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        peer = handle_of(self).peer
        if not peer.is_lab:
            raise refusal(self, "be pickled by the box", "save a `state_dict`, or keep the object out of the box's")
        return unpickle, (peer.box, peer.request("pickle", (self,)))


def unpickle(box: str, data: bytes) -> Any:
    """Makes a pickled object again in its box's worker, and gives a proxy of it.

    Pickles name this function, so it stays where it is.
    """
    namespace = router.enter(box)
    if not isinstance(namespace, HasWorker):
        raise BoxError(f"box `{box}` has no worker in this process", hint='it needs isolation = "process"')
    return namespace.worker().request("unpickle", (data,))


class Proxy(Remote):
    """Stands for any object of the other process that has no better way to cross."""

    __slots__ = (HANDLE, "__weakref__")

    def __mro_entries__(self, bases: object) -> None:
        raise refusal(self, "be subclassed here", "hold an instance of it, or write the subclass in a patch to the box")


def _call(self: Any, *arguments: Any, **options: Any) -> Any:
    return self._vendorbox_handle.peer.request("call", (self, tuple(options.items()) or None, *arguments))


def _as_array(self: Any, dtype: object = None, copy: object = None) -> Any:
    return handle_of(self).peer.request("asarray", (self, dtype))


def _special_method(name: str) -> Any:
    return lambda self, *arguments: handle_of(self).peer.request("special", (self, name, *arguments))


def special_methods(abilities: int) -> dict[str, Any]:
    """By name, a method that asks the original, for each bit that `abilities_of` has set."""
    methods = {name: _special_method(name) for place, name in enumerate(_SPECIAL) if abilities >> place & 1}
    if "__call__" in methods:
        methods["__call__"] = _call
    if abilities & _IS_ARRAY:
        methods["__array__"] = _as_array
    return methods


class RemoteAttribute:
    """Reads an attribute from the original, where the proxy inherits one that would hide it."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, proxy: Remote | None, cls: object = None) -> Any:
        if proxy is not None:
            return Remote.__getattr__(proxy, self._name)
        return None if self._name == "__doc__" else self._unbound

    def _unbound(self, proxy: Any, *arguments: Any, **options: Any) -> Any:
        return handle_of(proxy).peer.request("class_method", (proxy, self._name, arguments, tuple(options.items())))


class StandInClass(ABCMeta):
    """The metaclass of what `type(proxy)` gives. A method that was replaced there would never reach the original."""

    def __setattr__(cls, name: str, value: object) -> None:
        # `abc`, `typing` and `torch.compile` keep marks of their own on a class.
        if str(sys._getframe(1).f_globals.get("__name__")).startswith(("abc", "typing", "torch._dynamo")):
            return super().__setattr__(name, value)
        raise CannotCross(
            f"`{name}` cannot be set on the class of a stand-in for a {cls.__name__} of another process",
            hint="set it on the instance, or on the class that you import from the box",
        )


@functools.lru_cache(maxsize=None)
def _looks_like(name: str, base: type) -> type:
    return StandInClass(name, (base,), {})


@functools.lru_cache(maxsize=None)
def _proxy_class(name: str, abilities: int) -> type:
    members = {**special_methods(abilities), "__slots__": (), "__doc__": RemoteAttribute("__doc__")}
    if abilities >> _KIND_SHIFT:
        kind = _KINDS[(abilities >> _KIND_SHIFT) - 1]
        # `isinstance` falls back on `__class__`.
        members["__class__"] = property(lambda self: _looks_like(name, _library_class(*kind) or object))
    return StandInClass(name, (Proxy,), members)


def make(handle: Handle, name: str, abilities: int) -> Any:
    """A new proxy, whose class has the original's name and special methods."""
    proxy: Any = object.__new__(_proxy_class(name, abilities))
    object.__setattr__(proxy, HANDLE, handle)
    return proxy
