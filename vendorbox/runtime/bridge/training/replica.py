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
    """Keeps one module or weight equal to its counterpart. `handle` is None in the process that made the object."""

    def __init__(self, peer: BasePeer, local: Any, handle: Handle | None) -> None:
        self.peer = peer
        self.local = local
        self.handle = handle
        self.is_filled = handle is None
        self.trainer = threading.current_thread()  # torch crashes if one thread reads a `.grad` as another resets it

    def is_unused(self) -> bool:
        """Whether nothing but this replica holds the object."""
        return sys.getrefcount(self.local) <= 2  # the replica's and the argument's

    def weights(self, replicas: list[Replica]) -> set[int]:
        """The ids of the weights whose values bear on a call of this object."""
        return {id(self.local)}

    def change(self, depth: int) -> Any:
        """What the other process lacks, or None. From now on it counts as sent."""
        raise NotImplementedError

    def forget(self) -> None:
        """Makes the next change hold everything."""
        raise NotImplementedError

    def apply(self, change: Any) -> None:
        """Takes on a change that the counterpart has sent."""
        raise NotImplementedError
