"""From objects to bytes and back: a pickle of plain data, in which all else is described by a tuple."""

from __future__ import annotations

import io
import sys
import weakref
from types import TracebackType
from typing import TYPE_CHECKING, Any, Callable

from vendorbox.runtime.bridge import exceptions, proxies, records
from vendorbox.runtime.bridge.errors import CannotCross
from vendorbox.runtime.bridge.handles import ByHandle, Handle
from vendorbox.runtime.bridge.scalars import PROTOCOL
from vendorbox.runtime.bridge.training.weight_sync import ByReplica, Replica
from vendorbox.runtime.bridge.transport import shared_blocks
from vendorbox.runtime.bridge.transport.channel import MOST_DESCRIPTORS
from vendorbox.runtime.bridge.transport.memory import prefer_huge_pages
from vendorbox.runtime.bridge.values import plain
from vendorbox.runtime.sandbox.pickling import UnroutedPickler, UnroutedUnpickler

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.peer import Peer
    from vendorbox.runtime.bridge.transport.channel import Channel

    _Describer = Callable[["Writer", Any], Any]

_PLAIN = frozenset({type(None), bool, int, float, str, bytes, list, tuple, dict, set, frozenset})


class Described:
    """A description that has been made already."""

    def __init__(self, description: tuple[Any, ...]) -> None:
        self.description = description


class Writer(UnroutedPickler):
    """For one message."""

    def __init__(self, peer: Peer, channel: Channel, is_reply: bool) -> None:
        self._file = io.BytesIO()
        super().__init__(self._file, PROTOCOL)
        self.peer, self.is_reply, self._arena = peer, is_reply, channel.arena
        self.device: str | None = None  # of the first tensor that is not on the CPU
        self.lasting: list[object] = []  # until the message is read: no release may overtake it
        self.outputs: list[Any] = []
        self._exported: list[int] = []
        self._described: dict[int, tuple[object, Any]] = {}
        self._offset = 0
        self._blocks: list[shared_blocks.SharedBlock] = []

    def write(self, kind: str, value: object) -> tuple[bytes, list[int]]:
        news = self.peer.news()
        try:
            self.dump((kind, value, news))
            if self.outputs:
                from vendorbox.runtime.bridge.training.gradients import CalleeGraph

                self.dump(CalleeGraph(self.peer, self.outputs).describe())
        except BaseException as error:
            self.peer.exports.release(self._exported)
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
            describe = _describers.get(id(cls)) or _learn(cls)
            known = self._described[id(value)] = (value, describe(self, value))
        return known[1]

    def put(self, address: int, size: int) -> Any:
        """Gives the bytes' place: an offset in the arena, or a block to borrow."""
        if size >= shared_blocks.SMALLEST and len(self._blocks) < MOST_DESCRIPTORS:
            lent = self.peer.shared_blocks.lend(address, size)
            if lent is not None:
                self.lasting.append(lent[0])
                return _append(self._blocks, lent[0]), lent[0].number, lent[1]
        offset = self._offset
        self._offset = self._arena.write(offset, address, size)
        return offset

    def export(self, value: object) -> int:
        self._exported.append(self.peer.exports.add(value))
        return id(value)

    def returning(self, handle: Handle | None) -> int | None:
        """A bare key describes an object that goes home."""
        if handle is None or handle.peer is not self.peer:
            return None
        self.lasting.append(handle)
        return handle.key


_describers: dict[int, _Describer] = {}  # by the id of a class, which must be free to go
_watchers: dict[int, Any] = {}


def _learn(cls: type) -> _Describer:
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
    name, abilities = cls.__name__, proxies.abilities_of(cls)

    def by_proxy(writer: Writer, value: Any) -> Any:
        return "proxy", writer.export(value), name, abilities

    if issubclass(cls, proxies.Proxy):
        return lambda writer, proxy: writer.returning(proxy._vendorbox_handle) or by_proxy(writer, proxy)
    if issubclass(cls, type):
        return lambda writer, value: _describe_class(writer, value) or by_proxy(writer, value)
    return by_proxy


_OWN_CLASSES: dict[type, _Describer] = {
    Handle: Writer.returning,
    ByHandle: lambda writer, held: ("handle", writer.export(held.value)),
    ByReplica: lambda writer, shared: _describe_replica(writer, shared.value),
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
    peer = writer.peer
    if tensor.is_leaf and (
        id(tensor) in peer.weight_sync.by_id or (writer.is_reply and id(tensor) not in peer.originals)
    ):
        return _describe_replica(writer, tensor)
    if writer.is_reply:
        return "output", tensors.describe(writer, tensor), _append(writer.outputs, tensor)
    return "argument", tensors.describe(writer, tensor), ByHandle(tensor), tensor.is_leaf


def _append(items: list[Any], item: object) -> int:
    items.append(item)
    return len(items) - 1


def _describe_replica(writer: Writer, value: Any) -> Any:
    from vendorbox.runtime.bridge.training import module_proxies

    torch, replica = sys.modules["torch"], writer.peer.weight_sync.by_id.get(id(value))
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


class Reader(UnroutedUnpickler):
    """For one message. It reads on after a failure, so that every handle in the message is released."""

    def __init__(self, peer: Peer, channel: Channel, message: bytes) -> None:
        super().__init__(io.BytesIO(message))
        self.peer, self._channel, self.device = peer, channel, channel.device
        self.failure: Exception | None = None
        self.unfilled: list[Replica] = []
        self.outputs: dict[int, Any] = {}
        self.graph: Any = None
        self.kept: list[Any] = []
        self._built: dict[int, tuple[object, Any]] = {}

    def read(self) -> Any:
        content = self.load()
        if self.outputs:
            self.graph = self.load()
        if self._channel.descriptors:
            self._channel.close_descriptors()
        return content

    def borrow(self, place: Any, size: int) -> Any:
        """A buffer to build a large value on, or None for a small one."""
        if type(place) is int:
            return None
        if place[0] >= len(self._channel.descriptors):
            raise CannotCross("a large value was lost, since too many files are open", hint="raise `ulimit -n`")
        return self.peer.shared_blocks.borrow(self._channel.descriptors[place[0]], place[1], place[2], size)

    def copy_out(self, offset: int, address: int, size: int) -> None:
        prefer_huge_pages(address, size)
        self._channel.arena.read(offset, address, size)

    def finish(self) -> None:
        """What needs the channel again, and so must wait until all has been read from the arena."""
        if self.failure is not None:
            raise self.failure
        if self.unfilled:
            self.peer.weight_sync.fill(self.unfilled)
        if self.outputs:
            from vendorbox.runtime.bridge.training.gradients import attach

            attach([self.outputs[place] for place in sorted(self.outputs)], *self.graph)

    def persistent_load(self, description: Any) -> Any:
        if type(description) is int:
            return self.peer.exports.objects[description]
        known = self._built.get(id(description))
        if known is None:
            try:
                value = _BUILDERS[description[0]](self, *description[1:])
            except Exception as error:
                value, self.failure = None, self.failure or _explain(error, self.peer)
            known = self._built[id(description)] = (description, value)
        return known[1]


def _explain(error: Exception, peer: Peer) -> Exception:
    if isinstance(error, ModuleNotFoundError):
        command = f"add it to boxes.{peer.box}.requires" if not peer.is_lab else "`vendorbox add --package` installs it"
        return CannotCross(f"a value from {peer.other} needs {error.name}, which is not installed", hint=command)
    if isinstance(error, AttributeError):
        return CannotCross(f"a value from {peer.other} does not exist here: {error}", hint="convert it first")
    return error


def _build_proxy(reader: Reader, key: int, name: str, abilities: int) -> Any:
    handle, known = Handle(reader.peer, key), reader.peer.proxies
    proxy = known.get(key)
    return known.setdefault(key, proxies.make(handle, name, abilities)) if proxy is None else proxy


def _build_tensor(reader: Reader, description: tuple[Any, ...]) -> Any:
    from vendorbox.runtime.bridge.values import tensors

    return tensors.build(reader, *description)


def _build_output(reader: Reader, description: tuple[Any, ...], place: int) -> Any:
    reader.outputs[place] = None  # the graph follows, even if the tensor fails
    tensor = reader.outputs[place] = _build_tensor(reader, description)
    return tensor


def _build_argument(reader: Reader, description: tuple[Any, ...], original: Handle, is_leaf: bool) -> Any:
    from vendorbox.runtime.bridge.training.gradients import stand_in

    argument, node = stand_in(_build_tensor(reader, description), original, is_leaf)
    reader.kept.append(node)
    return argument


def _build_replica(reader: Reader, key: int, description: Any) -> Any:
    handle = Handle(reader.peer, key)
    from vendorbox.runtime.bridge.training import module_proxies, replicas

    def make() -> Replica:
        local = (
            replicas.empty_tensor(description)
            if type(description) is bool
            else module_proxies.make(handle, description)
        )
        return replicas.replica_for(reader.peer, local, handle)

    replica, local = reader.peer.weight_sync.copy_of(handle, make)
    if not replica.is_filled:
        reader.unfilled.append(replica)
    return local


def _build_array(reader: Reader, *description: Any) -> Any:
    from vendorbox.runtime.bridge.values import arrays

    return arrays.build(reader, *description)


def _build_device(reader: Reader, device: str) -> Any:
    is_redirected = reader.peer.is_cpu_only and not reader.peer.is_lab and device.startswith("cuda")
    return plain.named("torch", "device")("cpu" if is_redirected else device)


def _alone(build: Callable[..., Any]) -> Callable[..., Any]:
    return lambda reader, *parts: build(*parts)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "proxy": _build_proxy,
    "handle": lambda reader, key: Handle(reader.peer, key),
    "tensor": _build_tensor,
    "output": _build_output,
    "argument": _build_argument,
    "weight": _build_replica,
    "module": _build_replica,
    "array": _build_array,
    "device": _build_device,
    "made": _alone(plain.make),
    "named": _alone(plain.named),
    "record": _alone(records.build),
    "builtin": _alone(exceptions.builtin_class),
    "error": _alone(exceptions.build),
    "error class": _alone(exceptions.build_class),
}
