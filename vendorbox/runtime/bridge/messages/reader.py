"""Reads a message, and builds each value from the tuple that describes it."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any, Callable

from vendorbox.runtime.bridge import exceptions, proxies, records
from vendorbox.runtime.bridge.errors import CannotCross
from vendorbox.runtime.bridge.handles import Handle
from vendorbox.runtime.bridge.interfaces import IncomingMessage
from vendorbox.runtime.bridge.messages.copies import Syncs
from vendorbox.runtime.bridge.training.replica import Replica
from vendorbox.runtime.bridge.transport.memory import prefer_huge_pages
from vendorbox.runtime.bridge.twins import containers
from vendorbox.runtime.bridge.twins.twin import Twin
from vendorbox.runtime.bridge.values import plain
from vendorbox.runtime.sandbox.pickling import UnroutedUnpickler, unrouted_loads

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.base_peer import BasePeer
    from vendorbox.runtime.bridge.transport.channel import Channel
    from vendorbox.runtime.bridge.transport.shared_blocks import SharedBlock


class Reader(UnroutedUnpickler, IncomingMessage):
    """Reads one message. It reads on after a failure, so that every handle in the message is released."""

    def __init__(self, syncs: Syncs, channel: Channel, message: bytes) -> None:
        super().__init__(io.BytesIO(message))
        self.peer, self.weight_sync, self.twin_sync = syncs
        self._channel = channel
        self.device = channel.device
        self.failure: Exception | None = None
        self.unfilled: list[Replica] = []
        self.outputs: dict[int, Any] = {}
        self.originals: dict[int, Handle] = {}  # if the outputs are arguments
        self.graph: Any = None
        self.late_views: list[tuple[Any, ...]] = []  # of weights that are yet to be filled
        self._built: dict[int, tuple[object, Any]] = {}
        self._blocks: dict[tuple[int, int], SharedBlock] = {}
        self._new_twins: list[Twin] = []
        self._copies: tuple[Any, ...] = ()
        self.twins: list[Twin] = []  # all that the message brings or names

    def read(self, has_copies: bool) -> Any:
        """Gives the message's kind, value and news. The value is not ready for use before `finish`."""
        _, kind, value, news = self.load()
        if self.outputs:
            self.graph = self.load()
        if has_copies:
            self._copies = self.load()
        if self._channel.descriptors:
            self._channel.close_descriptors()
        return kind, value, unrouted_loads(news) if type(news) is bytes else news

    def link(self, links: list[Any], are_arguments: bool) -> None:
        """Makes twins of the copies whose originals are still in use."""
        for value, link in zip(self._copies, links):
            if link is not None and value is None:
                self.twin_sync.refuse(link)
            elif link is not None:
                twin = _twin_class(value)(self.peer, [value])
                self.twin_sync.link_received(twin, link, are_arguments, self._blocks)
                self.twins.append(twin)
                self._new_twins.append(twin)

    def borrow(self, place: Any, size: int) -> Any:
        if type(place) is int:
            return None
        if place[0] >= len(self._channel.descriptors):
            raise CannotCross("a large value was lost, since too many files are open", hint="raise `ulimit -n`")
        block, buffer = self.peer.shared_blocks.borrow(self._channel.descriptors[place[0]], place[1], place[2], size)
        self._blocks[block.contents, size] = block
        return buffer

    def copy_out(self, offset: int, address: int, size: int) -> None:
        prefer_huge_pages(address, size)
        self._channel.arena.read(offset, address, size)

    def finish(self) -> None:
        """Raises what failed, fills new replicas, and joins results to their graph.

        That needs the channel again, and so must wait until all has been read from the arena.
        """
        if self.failure is not None:
            raise self.failure
        if self.unfilled:
            self.weight_sync.fill(self.unfilled)
        for tensor, *view in self.late_views:
            tensor.data = _build_view(self, *view)
        if self.outputs:
            self._join_graph()
        if self.outputs or self.late_views:
            for twin in self._new_twins:
                twin.note_graph()

    def _join_graph(self) -> None:
        from vendorbox.runtime.bridge.training import arguments, gradients

        places = sorted(self.outputs)
        if self.originals:
            arguments.take_in(self.weight_sync, [(self.outputs[at], self.originals[at]) for at in places], self.graph)
        else:
            gradients.attach(self.weight_sync, [self.outputs[place] for place in places], *self.graph)

    def persistent_load(self, description: Any) -> Any:
        if type(description) is int:
            return self.peer.held_objects.objects[description]
        known = self._built.get(id(description))
        if known is None:
            try:
                value = _BUILDERS[description[0]](self, *description[1:])
            except Exception as error:
                value = None
                self.failure = self.failure or _explain(error, self.peer)
            known = self._built[id(description)] = (description, value)
        return known[1]


def _twin_class(value: Any) -> type[Twin]:
    kind = containers.twin_class(type(value))
    if kind is not None:
        return kind
    if hasattr(value, "grad_fn"):
        from vendorbox.runtime.bridge.twins.tensor_twins import TensorTwin

        return TensorTwin
    if hasattr(value, "manual_seed"):
        from vendorbox.runtime.bridge.twins.generator_twins import GeneratorTwin

        return GeneratorTwin
    from vendorbox.runtime.bridge.twins.array_twins import ArrayTwin

    return ArrayTwin


def _explain(error: Exception, peer: BasePeer) -> Exception:
    if isinstance(error, ModuleNotFoundError):
        command = f"add it to boxes.{peer.box}.requires" if not peer.is_lab else "`vendorbox add --package` installs it"
        return CannotCross(f"a value from {peer.other} needs {error.name}, which is not installed", hint=command)
    if isinstance(error, AttributeError):
        return CannotCross(f"a value from {peer.other} does not exist here: {error}", hint="convert it first")
    return error


def _build_proxy(reader: Reader, key: int, name: str, abilities: int) -> Any:
    handle = Handle(reader.peer, key)
    known = reader.peer.proxies
    proxy = known.get(key)
    return known.setdefault(key, proxies.make(handle, name, abilities)) if proxy is None else proxy


def _build_tensor(reader: Reader, description: tuple[Any, ...]) -> Any:
    from vendorbox.runtime.bridge.values import tensors

    return tensors.build(reader, *description)


def _build_output(reader: Reader, description: tuple[Any, ...], place: int) -> Any:
    reader.outputs[place] = None  # the graph follows, even if the tensor fails
    tensor = reader.outputs[place] = _build_tensor(reader, description)
    return tensor


def _build_argument(reader: Reader, description: tuple[Any, ...], original: Handle, place: int) -> Any:
    reader.originals[place] = original
    return _build_output(reader, description, place)


def _build_twin(reader: Reader, number: int) -> Any:
    twin = reader.twin_sync.named(number)
    reader.twins.append(twin)
    return twin.local


def _add_attributes(reader: Reader, tensor: Any, attributes: tuple[tuple[str, Any], ...]) -> Any:
    if tensor is not None:
        vars(tensor).update(attributes)
    return tensor


def _build_leaf(reader: Reader, description: tuple[Any, ...], requires_grad: bool, gradient: Any) -> Any:
    tensor = _build_tensor(reader, description)
    if requires_grad:
        tensor.requires_grad = True
    if gradient is not None:
        tensor.grad = gradient
    return tensor


def _build_view(reader: Reader, base: Any, *geometry: Any) -> Any:
    from vendorbox.runtime.bridge.training.torch_replicas import empty_tensor
    from vendorbox.runtime.bridge.values import tensors

    replica = reader.weight_sync.by_id.get(id(base))
    if replica is None or replica.is_filled:
        return tensors.view_of(base, *geometry)
    reader.late_views.append((empty_tensor(False), base, *geometry))
    return reader.late_views[-1][0]


def _build_replica(reader: Reader, key: int, description: Any) -> Any:
    handle = Handle(reader.peer, key)
    from vendorbox.runtime.bridge.training import module_proxies, torch_replicas

    def make() -> Replica:
        if type(description) is bool:
            local = torch_replicas.empty_tensor(description)
        else:
            local = module_proxies.make(handle, description)
        return torch_replicas.replica_for(reader.peer, local, handle)

    replica, local = reader.weight_sync.copy_of(handle, make)
    if not replica.is_filled:
        reader.unfilled.append(replica)
    return local


def _build_array(reader: Reader, *description: Any) -> Any:
    from vendorbox.runtime.bridge.values import arrays

    return arrays.build(reader, *description)


def _build_generator(reader: Reader, state: bytes) -> Any:
    from vendorbox.runtime.bridge.twins import generator_twins

    return generator_twins.build(state)


def _build_device(reader: Reader, device: str) -> Any:
    is_redirected = reader.peer.is_cpu_only and not reader.peer.is_lab and device.startswith("cuda")
    return plain.named("torch", "device")("cpu" if is_redirected else device)


def _without_reader(build: Callable[..., Any]) -> Callable[..., Any]:
    return lambda reader, *parts: build(*parts)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "proxy": _build_proxy,
    "handle": lambda reader, key: Handle(reader.peer, key),
    "tensor": _build_tensor,
    "with attributes": _add_attributes,
    "leaf": _build_leaf,
    "view": _build_view,
    "twin": _build_twin,
    "twin itself": lambda reader, number: reader.twin_sync.named(number),
    "output": _build_output,
    "argument": _build_argument,
    "weight": _build_replica,
    "module": _build_replica,
    "array": _build_array,
    "generator": _build_generator,
    "device": _build_device,
    "made": _without_reader(plain.make),
    "named": _without_reader(plain.named),
    "record": _without_reader(records.build),
    "builtin": _without_reader(exceptions.builtin_class),
    "error": _without_reader(exceptions.build),
    "error class": _without_reader(exceptions.build_class),
}
