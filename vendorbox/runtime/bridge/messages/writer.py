"""Writes a message, and decides by each value's class how it crosses: as a copy, a replica or a proxy."""

from __future__ import annotations

import io
import sys
import weakref
from types import TracebackType
from typing import TYPE_CHECKING, Any, Callable

from vendorbox.runtime.bridge import exceptions, proxies, records
from vendorbox.runtime.bridge.errors import CannotCross
from vendorbox.runtime.bridge.handles import ByHandle, Handle
from vendorbox.runtime.bridge.interfaces import OutgoingMessage
from vendorbox.runtime.bridge.messages.scalars import PROTOCOL
from vendorbox.runtime.bridge.training.replica import ByReplica
from vendorbox.runtime.bridge.training.weight_sync import WeightSync
from vendorbox.runtime.bridge.transport import shared_blocks
from vendorbox.runtime.bridge.transport.channel import MOST_DESCRIPTORS
from vendorbox.runtime.bridge.values import plain
from vendorbox.runtime.sandbox.pickling import UnroutedPickler

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.base_peer import BasePeer
    from vendorbox.runtime.bridge.transport.channel import Channel

    _Describer = Callable[["Writer", Any], Any]

_PLAIN = frozenset({type(None), bool, int, float, str, bytes, list, tuple, dict, set, frozenset})


class Described:
    """A description that has been made already."""

    def __init__(self, description: tuple[Any, ...]) -> None:
        self.description = description


class Writer(UnroutedPickler, OutgoingMessage):
    """Writes one message."""

    def __init__(self, peer: BasePeer, weight_sync: WeightSync, channel: Channel, is_reply: bool) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file, PROTOCOL)
        self.peer = peer
        self.weight_sync = weight_sync
        self.is_reply = is_reply
        self._arena = channel.arena
        self.device = None
        self.lasting: list[object] = []  # until the message is read: no release may overtake it
        self.outputs: list[Any] = []
        self._exported: list[int] = []
        self._described: dict[int, tuple[object, Any]] = {}
        self._offset = 0
        self._blocks: list[shared_blocks.SharedBlock] = []

    def write(self, kind: str, value: object) -> tuple[bytes, list[int]]:
        """Gives the message's bytes, and the descriptors of the blocks that it lends. A failure takes all back."""
        news = self.peer.news()
        try:
            self.dump((kind, value, news))
            if self.outputs:
                from vendorbox.runtime.bridge.training.gradients import CalleeGraph

                self.dump(CalleeGraph(self.peer, self.weight_sync, self.outputs).describe())
        except BaseException as error:
            self.peer.held_objects.release(self._exported)
            self.peer.take_back(news)
            for block in self._blocks:
                block.free()
            if isinstance(error, RecursionError):
                raise CannotCross("a value is nested too deeply to cross", hint="flatten it") from None
            raise
        return self._file.getvalue(), [block.descriptor for block in self._blocks]

    def persistent_id(self, value: object) -> Any:
        cls = type(value)
        if cls in _PLAIN:
            return None
        known = self._described.get(id(value))
        if known is None:
            describe = _describers.get(id(cls)) or _remember_describer(cls)
            known = self._described[id(value)] = (value, describe(self, value))
        return known[1]

    def put(self, address: int, size: int) -> Any:
        if size >= shared_blocks.SMALLEST and len(self._blocks) < MOST_DESCRIPTORS:
            lent = self.peer.shared_blocks.lend(address, size)
            if lent is not None:
                self.lasting.append(lent[0])
                return _append(self._blocks, lent[0]), lent[0].number, lent[1]
        offset = self._offset
        self._offset = self._arena.write(offset, address, size)
        return offset

    def export(self, value: object) -> int:
        """Gives the other process a claim on the value, and returns the key of that claim."""
        self._exported.append(self.peer.held_objects.add(value))
        return id(value)

    def returning(self, handle: Handle | None) -> int | None:
        """The bare key that describes an object on its way home, or None if the handle is not that process's."""
        if handle is None or handle.peer is not self.peer:
            return None
        self.lasting.append(handle)
        return handle.key


_describers: dict[int, _Describer] = {}  # by the id of a class, which must be free to go
_watchers: dict[int, Any] = {}


def _remember_describer(cls: type) -> _Describer:
    key = id(cls)
    _watchers[key] = weakref.ref(cls, lambda _: (_describers.pop(key, None), _watchers.pop(key, None)))
    describer = _describers[key] = _describer_for(cls)
    return describer


def _describer_for(cls: type) -> _Describer:
    torch: Any = sys.modules.get("torch")
    numpy: Any = sys.modules.get("numpy")
    if cls in _OWN_CLASSES:
        return _OWN_CLASSES[cls]
    if hasattr(torch, "nn") and issubclass(cls, (torch.Tensor, torch.nn.Module)):
        return _describe_tensor if issubclass(cls, torch.Tensor) else _describe_replica
    if cls is getattr(torch, "device", None):
        return lambda writer, device: ("device", str(device))
    if hasattr(numpy, "dtype") and issubclass(cls, (numpy.ndarray, numpy.generic, numpy.dtype)):
        from vendorbox.runtime.bridge.values import arrays

        if issubclass(cls, numpy.dtype):
            return lambda writer, dtype: ("array", "dtype", arrays.describe_dtype(dtype))
        return arrays.describe
    if issubclass(cls, BaseException):
        return lambda writer, error: writer.returning(exceptions.origin_of(error)) or exceptions.describe(error)
    describe_plain = plain.describer_for(cls)
    if describe_plain is not None:
        return lambda writer, value: describe_plain(value)
    if records.is_record(cls):
        return records.describe
    name = cls.__name__
    abilities = proxies.abilities_of(cls)

    def by_proxy(writer: Writer, value: Any) -> Any:
        return "proxy", writer.export(value), name, abilities

    if issubclass(cls, proxies.Proxy):
        return lambda writer, proxy: writer.returning(proxy._vendorbox_handle) or by_proxy(writer, proxy)
    if issubclass(cls, type):
        return lambda writer, value: _describe_class(writer, value) or by_proxy(writer, value)
    return by_proxy


_OWN_CLASSES: dict[type, _Describer] = {
    Handle: Writer.returning,
    ByHandle: lambda writer, wrapped: ("handle", writer.export(wrapped.value)),
    ByReplica: lambda writer, wrapped: _describe_replica(writer, wrapped.value),
    Described: lambda writer, described: described.description,
    TracebackType: lambda writer, _: ("named", "builtins", "None"),
}


def _describe_class(writer: Writer, cls: type) -> Any:
    if plain.is_builtin_class(cls):
        return "builtin", cls.__name__, [base.__name__ for base in cls.__mro__]
    if issubclass(cls, BaseException):
        return writer.returning(exceptions.origin_of(cls)) or exceptions.describe_class(cls)
    numpy = sys.modules.get("numpy")
    if cls.__module__ == "numpy" and numpy is not None and issubclass(cls, numpy.generic):
        return "named", "numpy", "bool_" if cls is numpy.bool_ else cls.__name__
    return None


def _describe_tensor(writer: Writer, tensor: Any) -> Any:
    from vendorbox.runtime.bridge.values import tensors

    if isinstance(tensor, sys.modules["torch"].nn.Parameter):
        return _describe_replica(writer, tensor)
    if not tensor.requires_grad:
        return "tensor", tensors.describe(writer, tensor)
    if tensor.is_leaf:
        is_callees_own = writer.is_reply and id(tensor) not in writer.peer.originals
        if is_callees_own or id(tensor) in writer.weight_sync.by_id:
            return _describe_replica(writer, tensor)
    if writer.is_reply:
        return "output", tensors.describe(writer, tensor), _append(writer.outputs, tensor)
    return "argument", tensors.describe(writer, tensor), ByHandle(tensor), tensor.is_leaf


def _append(items: list[Any], item: object) -> int:
    items.append(item)
    return len(items) - 1


def _describe_replica(writer: Writer, value: Any) -> Any:
    from vendorbox.runtime.bridge.training import module_proxies

    torch = sys.modules["torch"]
    replica = writer.weight_sync.by_id.get(id(value))
    is_tensor = isinstance(value, torch.Tensor)
    if writer.peer.is_cpu_only and writer.device is None:
        weight = value if is_tensor else next(torch.nn.Module.parameters(value), None)
        if weight is not None and weight.device.type != "cpu":
            writer.device = str(weight.device)
    if replica is not None and replica.handle is not None:
        return writer.returning(replica.handle)
    if is_tensor:
        return "weight", writer.export(value), isinstance(value, torch.nn.Parameter)
    return "module", writer.export(value), module_proxies.describe(value)
