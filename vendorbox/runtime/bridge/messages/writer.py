"""Writes a message, and decides by each value's class how it crosses: as a copy, a replica or a proxy."""

from __future__ import annotations

import io
import sys
import weakref
from types import TracebackType
from typing import TYPE_CHECKING, Any, Callable

from vendorbox.runtime.bridge import exceptions, proxies, records
from vendorbox.runtime.bridge.errors import CannotCross
from vendorbox.runtime.bridge.handles import ByHandle, ByValue, Handle
from vendorbox.runtime.bridge.interfaces import OutgoingMessage
from vendorbox.runtime.bridge.messages.copies import Copies, Syncs
from vendorbox.runtime.bridge.messages.scalars import PROTOCOL
from vendorbox.runtime.bridge.operations import COMPUTING
from vendorbox.runtime.bridge.training.replica import ByReplica
from vendorbox.runtime.bridge.transport import shared_blocks
from vendorbox.runtime.bridge.transport.channel import MOST_DESCRIPTORS
from vendorbox.runtime.bridge.twins import containers
from vendorbox.runtime.bridge.twins.twin import Twin
from vendorbox.runtime.bridge.values import plain
from vendorbox.runtime.sandbox.pickling import UnroutedPickler, unrouted_dumps

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.transport.channel import Channel

    _Describer = Callable[["Writer", Any], Any]

_FIXED = frozenset({type(None), bool, int, float, str, bytes, tuple, frozenset})


class Described:
    """A description that has been made already."""

    def __init__(self, description: tuple[Any, ...]) -> None:
        self.description = description


class Writer(UnroutedPickler, OutgoingMessage):
    """Writes one message."""

    def __init__(self, syncs: Syncs, channel: Channel, *, gives_results: bool, links: bool) -> None:
        """`gives_results` joins tensors to their graph, and `links` gives a twin to each value that can be edited."""
        self._file = io.BytesIO()
        super().__init__(self._file, PROTOCOL)
        self.peer, self.weight_sync, self.twin_sync = syncs
        self.gives_results = gives_results
        self.links = links
        self._arena = channel.arena
        self.device = None
        self.lasting: list[object] = []  # until the message is read: no release may overtake it
        self._wholes: list[object] = []  # those that must be described before their views
        self._begin()

    def _begin(self) -> None:
        self.outputs: list[Any] = []
        self.copies = Copies(self.twin_sync, self.weight_sync)
        self._exported: list[int] = []
        self._described: dict[int, tuple[object, Any]] = {}
        self._offset = 0
        self._blocks: list[shared_blocks.SharedBlock] = []

    def write(self, kind: str, value: object, news: Any) -> tuple[bytes, list[int]]:
        """Gives the message's bytes, and the descriptors of the blocks that it lends. A failure takes all back."""
        try:
            while not self._dump(kind, value, news):
                self._take_back()
                self._file.seek(0)
                self._file.truncate()
                self._begin()
        except BaseException as error:
            self._take_back()
            self.peer.take_back(news)
            if isinstance(error, RecursionError):
                raise CannotCross("a value is nested too deeply to cross", hint="flatten it") from None
            raise
        finally:
            self.clear_memo()
            self._described, self.outputs, self._wholes = {}, [], []
        return self._file.getvalue(), [block.descriptor for block in self._blocks]

    def _dump(self, kind: str, value: object, news: Any) -> bool:
        self.dump((tuple(self._wholes), kind, value, unrouted_dumps(news, PROTOCOL) if type(news) is tuple else news))
        if self.copies.late_wholes and not self._wholes:
            self._wholes = self.copies.late_wholes
            return False
        if self.outputs:
            self.dump(self._describe_graph(kind, value))
        if self.copies.new:
            self.dump(self.copies.values())
        return True

    def _describe_graph(self, kind: str, value: Any) -> tuple[Any, ...] | None:
        """The graph below the results. That below arguments too, if the callee may hold a weight that lies in it."""
        from vendorbox.runtime.bridge.training import gradients

        crossing: set[int] = set()
        if not self.gives_results:
            given = [each for each, _ in self._described.values() if each is not value[0]]
            crossing = gradients.leaves_in(given)
            if kind not in COMPUTING or (self.peer.is_lab and not crossing):
                return None
        return gradients.CalleeGraph(self.peer, self.weight_sync, self.outputs, crossing).describe()

    def _take_back(self) -> None:
        self.clear_memo()
        self.peer.held_objects.release(self._exported)
        for block in self._blocks:
            block.free()

    def persistent_id(self, value: object) -> Any:
        cls = type(value)
        if cls in _FIXED:
            return None
        known = self._described.get(id(value))
        if known is None:
            describe = _describers.get(id(cls)) or _remember_describer(cls)
            known = self._described[id(value)] = (value, describe(self, value))
        return known[1]

    def twin_of(self, value: object) -> tuple[Any, ...] | None:
        """The description of a value that the other process has a twin of, or else None."""
        twin = self.twin_sync.by_id.get(id(value))
        return None if twin is None else ("twin", self.copies.name(twin))

    def link(self, kind: type[Twin], value: object, *, is_view: bool = False) -> None:
        """Has a value that is being copied get a twin."""
        if self.links:
            self.copies.add(kind, value, is_view)

    def put(self, address: int, size: int) -> Any:
        if size >= shared_blocks.SMALLEST and len(self._blocks) < MOST_DESCRIPTORS:
            lent = self.peer.shared_blocks.lend(address, size)
            if lent is not None:
                self.lasting.append(lent[0])
                self.copies.blocks[address, size] = lent[0]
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
    if cls in (list, dict, set):  # pickle writes them itself
        return _container_describer(containers.twin_class(cls) or Twin, lambda _: None)
    if issubclass(cls, Twin):
        return lambda writer, twin: ("twin itself", writer.copies.name(twin))
    if hasattr(torch, "nn") and issubclass(cls, (torch.Tensor, torch.nn.Module)):
        return _describe_tensor if issubclass(cls, torch.Tensor) else _describe_replica
    if cls is getattr(torch, "device", None):
        return lambda writer, device: ("device", str(device))
    if hasattr(numpy, "dtype") and issubclass(cls, (numpy.ndarray, numpy.generic, numpy.dtype)):
        from vendorbox.runtime.bridge.values import arrays

        if issubclass(cls, numpy.dtype):
            return lambda writer, dtype: ("array", "dtype", arrays.describe_dtype(dtype))
        is_wrapped = issubclass(cls, (numpy.generic, numpy.ma.MaskedArray, numpy.matrix))
        return arrays.describe if is_wrapped else _describe_array
    if issubclass(cls, BaseException):
        return lambda writer, error: writer.returning(exceptions.origin_of(error)) or exceptions.describe(error)
    describe_plain = plain.describer_for(cls)
    if describe_plain is not None:
        kind = containers.twin_class(cls)
        return _container_describer(kind, describe_plain) if kind else lambda writer, value: describe_plain(value)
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
    if cls is getattr(torch, "Generator", None):
        return lambda writer, value: _describe_generator(writer, value) or by_proxy(writer, value)
    return by_proxy


_OWN_CLASSES: dict[type, _Describer] = {
    Handle: Writer.returning,
    ByHandle: lambda writer, wrapped: ("handle", writer.export(wrapped.value)),
    ByReplica: lambda writer, wrapped: _describe_replica(writer, wrapped.value),
    ByValue: lambda writer, wrapped: _describe_copy(writer, wrapped.value),
    Described: lambda writer, described: described.description,
    TracebackType: lambda writer, _: ("named", "builtins", "None"),
}


def _describe_class(writer: Writer, cls: type) -> Any:
    if plain.is_builtin_class(cls):
        return "builtin", cls.__name__, tuple(base.__name__ for base in cls.__mro__)
    if issubclass(cls, BaseException):
        return writer.returning(exceptions.origin_of(cls)) or exceptions.describe_class(cls)
    numpy = sys.modules.get("numpy")
    if cls.__module__ == "numpy" and numpy is not None and issubclass(cls, numpy.generic):
        return "named", "numpy", "bool_" if cls is numpy.bool_ else cls.__name__
    return None


def _container_describer(kind: type[Twin], describe_copy: Callable[[Any], Any]) -> _Describer:
    def describe(writer: Writer, value: Any) -> Any:
        known = writer.twin_of(value)
        if known is not None:
            return known
        writer.link(kind, value)
        return describe_copy(value)

    return describe


def _describe_generator(writer: Writer, generator: Any) -> Any:
    """None for a GPU's, whose state differs between releases."""
    from vendorbox.runtime.bridge.twins.generator_twins import GeneratorTwin, state_of

    if generator is sys.modules["torch"].default_generator:  # its state follows every call
        return "named", "torch", "default_generator"
    if str(getattr(generator, "device", "cpu")) != "cpu":
        return None
    return _container_describer(GeneratorTwin, lambda value: ("generator", state_of(value)))(writer, generator)


def _describe_array(writer: Writer, array: Any) -> Any:
    from vendorbox.runtime.bridge.twins.array_twins import ArrayTwin
    from vendorbox.runtime.bridge.values import arrays

    known = writer.twin_of(array) or (writer.links and writer.copies.as_view(ArrayTwin, array))
    if known:
        return known
    description = arrays.describe(writer, array)
    writer.link(ArrayTwin, array)
    return description


def _describe_tensor(writer: Writer, tensor: Any) -> Any:
    from vendorbox.runtime.bridge.twins.tensor_twins import TensorTwin
    from vendorbox.runtime.bridge.values import tensors

    if isinstance(tensor, sys.modules["torch"].nn.Parameter):
        return _describe_replica(writer, tensor)
    tensors.require_plain(tensor)
    twin = writer.twin_sync.by_id.get(id(tensor))
    view = None
    if tensor.grad_fn is not None:
        # Only an argument on its way home is named: any other would take its gradient past the other side's graph.
        if twin is not None and twin.is_received and twin.is_argument and writer.gives_results:
            return writer.twin_of(tensor)
        description = _describe_copy(writer, tensor)
    elif not writer.links and not tensor.requires_grad:
        return _describe_copy(writer, tensor)
    elif twin is not None:
        tensors.note_device(writer, tensor)
        return writer.twin_of(tensor)
    elif id(tensor) in writer.weight_sync.by_id or (
        tensor.requires_grad and (writer.gives_results or tensor._backward_hooks)
    ):
        return _describe_replica(writer, tensor)
    else:
        view = writer.copies.as_view(TensorTwin, tensor)
        tensors.note_device(writer, tensor)
        description = view or ("leaf", tensors.describe(writer, tensor), tensor.requires_grad, tensor.grad)
    writer.link(TensorTwin, tensor, is_view=view is not None)
    attributes = vars(tensor) and tensors.attributes_of(tensor)
    return ("with attributes", Described(description), tuple(attributes.items())) if attributes else description


def _describe_copy(writer: Writer, value: Any) -> Any:
    """Describes a tensor or an array by its values, whether or not it has a twin."""
    if not hasattr(value, "grad_fn"):
        from vendorbox.runtime.bridge.values import arrays

        return arrays.describe(writer, sys.modules["numpy"].asarray(value))
    from vendorbox.runtime.bridge.training.gradients import frozen
    from vendorbox.runtime.bridge.values import tensors

    if value.grad_fn is None:
        return "tensor", tensors.describe(writer, value)
    if writer.gives_results:
        return "output", tensors.describe(writer, value), _append(writer.outputs, value)
    return "argument", tensors.describe(writer, value), ByHandle(frozen(value)), _append(writer.outputs, value)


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
