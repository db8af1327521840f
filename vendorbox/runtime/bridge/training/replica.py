"""What a replica is: a module or a weight that exists in both processes. This needs no torch."""

from __future__ import annotations

import sys
import threading
from typing import Any

from vendorbox.runtime.bridge.base_peer import BasePeer
from vendorbox.runtime.bridge.handles import Handle

# How closely to look at a replica: at its counters; at its values too; at its gradient too, if this thread trains it;
# and at that in any thread.
COUNTERS, VALUES, GRADIENTS, EVERYTHING = range(4)


class ByReplica:
    """Makes a tensor cross as a replica, and not as a value."""

    def __init__(self, value: object) -> None:
        self.value = value


class Replica:
    """`handle` is None in the process that made the object."""

    def __init__(self, peer: BasePeer, local: Any, handle: Handle | None) -> None:
        self.peer = peer
        self.local = local
        self.handle = handle
        self.is_filled = handle is None
        self.trainer = threading.current_thread()  # torch crashes if one thread reads a `.grad` as another resets it

    def is_unused(self) -> bool:
        return sys.getrefcount(self.local) <= 2  # the replica's and the argument's

    def weights(self, replicas: list[Replica]) -> set[int]:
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
