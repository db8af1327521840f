"""Modules and weights exist in both processes. Before either hands over, it sends what it has changed."""

from __future__ import annotations

import sys
import threading
from typing import TYPE_CHECKING, Any, Callable

from vendorbox.runtime.bridge.handles import Handle

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.peer import Peer

# How closely to look at a twin: at its counters; at its values too; at its gradient too, if this thread trains it;
# and at that in any thread.
COUNTERS, VALUES, GRADIENTS, EVERYTHING = range(4)


class Shared:
    """Makes a tensor cross as a twin, and not as a value."""

    def __init__(self, value: object) -> None:
        self.value = value


class Twin:
    """`handle` is None in the process that made the object."""

    def __init__(self, peer: Peer, local: Any, handle: Handle | None) -> None:
        self.peer, self.local, self.handle = peer, local, handle
        self.is_filled = handle is None
        self.trainer = threading.current_thread()  # torch crashes if one thread reads a `.grad` as another resets it

    def is_unused(self) -> bool:
        return sys.getrefcount(self.local) <= 2  # the twin's and the argument's

    def weights(self, twins: list[Twin]) -> set[int]:
        """The ids of those whose values bear on a call of this one."""
        return {id(self.local)}

    def change(self, depth: int) -> Any:
        """What the other process lacks, or None. From now on it counts as sent."""
        raise NotImplementedError

    def forget(self) -> None:
        """The next change is to hold everything."""
        raise NotImplementedError

    def apply(self, change: Any) -> None:
        raise NotImplementedError


class Twins:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self.by_id: dict[int, Twin] = {}
        self.copies: dict[int, Twin] = {}  # by the other process's key
        self.renew_locks()

    def renew_locks(self) -> None:
        self._sending = threading.RLock()  # held until a change has arrived, so that no call overtakes it
        self._changing = threading.RLock()

    def copy_of(self, handle: Handle, make: Callable[[], Twin]) -> tuple[Twin, Any]:
        """With its object, which nothing can drop once the caller holds it."""
        with self._changing:
            twin = self.copies.get(handle.key)
            if twin is None:
                twin = self.copies[handle.key] = make()
                self.by_id[id(twin.local)] = twin
            return twin, twin.local

    def train_in_this_thread(self, tensors: list[Any]) -> None:
        thread = threading.current_thread()
        for twin in filter(None, map(self.by_id.get, map(id, tensors))):
            twin.trainer = thread

    def fill(self, empty: list[Twin]) -> None:
        """Only the receiver knows whether it still has a copy, so it is the one to ask."""
        changes = self._peer.request("fetch", ([twin.handle for twin in empty],))
        with self._changing:
            for twin, change in zip(empty, changes):
                if not twin.is_filled:
                    twin.apply(change)
                    twin.is_filled = True

    def fetch(self, originals: list[Any]) -> list[Any]:
        from vendorbox.runtime.bridge.training.replicas import twin_for

        with self._changing:
            twins = [self.by_id.setdefault(id(each), twin_for(self._peer, each, None)) for each in originals]
            for twin in twins:
                twin.forget()
            return [twin.change(EVERYTHING) for twin in twins]

    def update(self, changes: list[tuple[Any, Any]]) -> None:
        with self._changing:
            for local, change in changes:
                self.by_id[id(local)].apply(change)

    def send_changes(self, depth: int, called: Any) -> None:
        """A call of a module looks at the values of its own weights alone, so that a walk over layers stays cheap."""
        with self._sending:
            twins = list(self.by_id.values())
            if id(called) in self.by_id:
                close = self.by_id[id(called)].weights(twins)
                self._send([(twin, VALUES if id(twin.local) in close else COUNTERS) for twin in twins])
            else:
                self._send([(twin, depth) for twin in twins])
            self.drop_unused_copies()

    def _send(self, looks: list[tuple[Twin, int]]) -> None:
        changed: list[tuple[Twin, Any]] = []
        twin: Twin | None = None
        try:
            with self._changing:
                for twin, depth in looks:
                    change = twin.change(depth) if twin.is_filled else None
                    if change is not None:
                        changed.append((twin, change))
            twin = None
            if changed:
                self._peer.request("update", ([(Shared(each.local), change) for each, change in changed],))
        except BaseException:
            for each in [twin, *(each for each, _ in changed)]:
                if each is not None:
                    each.forget()
            raise

    def unused_copies(self) -> list[Twin]:
        return [twin for twin in list(self.copies.values()) if twin.is_unused()]

    def drop_unused_copies(self) -> None:
        """No weak reference will do: `remote.weight.data.zero_()` must be sent after its tensor has lost all users."""
        with self._sending:
            for unused in iter(self.unused_copies, []):  # again, once a module has let go of its parts
                self._send([(twin, EVERYTHING) for twin in unused])
                with self._changing:
                    for twin in unused:
                        if twin.handle is not None and twin.is_unused():
                            del self.copies[twin.handle.key], self.by_id[id(twin.local)]
                            twin.local, twin.handle, twin.is_filled = None, None, False

    def drop_originals(self, freed: list[Any]) -> None:
        with self._changing:
            for original in freed:
                twin = self.by_id.get(id(original))
                if twin and twin.handle is None and id(original) not in self._peer.exports.objects:
                    del self.by_id[id(original)]
