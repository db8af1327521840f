"""The values in one message that have a twin, or are to get one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Tuple

from vendorbox.runtime.bridge.base_peer import BasePeer
from vendorbox.runtime.bridge.training.weight_sync import WeightSync
from vendorbox.runtime.bridge.twins.twin import BulkTwin, Twin
from vendorbox.runtime.bridge.twins.twin_sync import TwinSync

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.transport.shared_blocks import SharedBlock

Syncs = Tuple[BasePeer, WeightSync, TwinSync]
_MOST_IN_ONE_MEMORY = 16


class Copies:
    """Collects them as the message is written. Nothing is linked or counted until it is sure to be sent."""

    def __init__(self, twin_sync: TwinSync, weight_sync: WeightSync) -> None:
        self._twin_sync = twin_sync
        self._weight_sync = weight_sync
        self.new: list[tuple[type[Twin], list[Any], bool]] = []
        self.blocks: dict[tuple[int, int], SharedBlock] = {}  # by the address and size of what each was filled from
        self.late_wholes: list[Any] = []  # those that were met after a view of them
        self._named: list[Twin] = []
        self._by_memory: dict[Any, list[Any]] = {}
        self._weights: dict[Any, list[Any]] | None = None

    def add(self, kind: type[Twin], value: object, is_view: bool) -> None:
        """Adds a value that is being copied, or described as a view."""
        self.new.append((kind, [value], is_view))

    def name(self, twin: Twin) -> int:
        """Gives the number by which the message names a twin."""
        self._twin_sync.require_current(twin)
        self._named.append(twin)
        return twin.number

    def values(self) -> tuple[Any, ...]:
        """The values that are being copied."""
        return tuple(holder[0] for _, holder, _ in self.new)

    def as_view(self, kind: type[BulkTwin], value: Any) -> tuple[Any, ...] | None:
        """Describes a value as a view of one that the other process has or is getting, if it lies in such a one."""
        memory = kind.memory_of(value)
        if memory is None:
            return None
        earlier = self._by_memory.setdefault(memory, [])
        twins = [twin.local for twin in self._twin_sync.overlaps.within(memory)]
        for base in (*self._weights_in(kind, memory), *twins, *earlier):
            view = kind.as_view(value, base)
            if view is not None:
                return view
        if any(kind.as_view(each, value) is not None for each in earlier):
            self.late_wholes.insert(0, value)
        if len(earlier) < _MOST_IN_ONE_MEMORY:
            earlier.append(value)
        return None

    def _weights_in(self, kind: type[BulkTwin], memory: Any) -> list[Any]:
        if type(memory) is not int:
            return []
        if self._weights is None:
            self._weights = {}
            for weight in self._weight_sync.tensors():
                self._weights.setdefault(kind.memory_of(weight), []).append(weight)
        return self._weights.get(memory, [])

    def link(self, peer: BasePeer, are_arguments: bool) -> list[Any]:
        """Links the values that something here still holds, and gives the link of each, or None."""
        self._by_memory, self.late_wholes, self._weights = {}, [], None
        for twin in self._named:
            self._twin_sync.count_sent(twin)
        links = []
        self.new.reverse()
        while self.new:  # a container goes before its items, which may then be free
            kind, holder, is_view = self.new.pop()
            twin = kind(peer, holder)
            twin.is_view = is_view
            links.append(self._twin_sync.link_sent(twin, are_arguments, self.blocks))
            del twin, holder
        return links
