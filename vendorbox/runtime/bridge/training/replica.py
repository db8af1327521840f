"""What a replica is: a module or a weight that exists in both processes. This needs no torch."""

from __future__ import annotations

import sys
import threading
from typing import Any

from vendorbox.runtime.bridge.base_peer import BasePeer
from vendorbox.runtime.bridge.handles import Handle
from vendorbox.runtime.bridge.transport import channel

# How closely to look at a replica: at its counters; at its values too; at its gradient too, if this thread trains it;
# and at that in any thread.
COUNTERS, VALUES, GRADIENTS, EVERYTHING = range(4)


# A thread whose innermost Python frame is in one of these is waiting.
_WAITING_IN = (
    "threading",
    "queue",
    "selectors",
    "concurrent.futures.thread",
    channel.__name__,
)


def may_read_gradients(trainer: Any) -> bool:
    """Whether this thread may read a `.grad` that a thread trains. torch crashes if that one is resetting it."""
    if trainer is threading.current_thread() or not trainer.is_alive():
        return True
    frame = sys._current_frames().get(trainer.ident)
    return frame is None or frame.f_globals.get("__name__") in _WAITING_IN


class ByReplica:
    """Makes a tensor cross as a replica, and not as a value."""

    def __init__(self, value: object) -> None:
        self.value = value


class Replica:
    """Keeps one module or weight equal to its counterpart. `handle` is None in the process that made the object."""

    is_tensor = False

    def __init__(self, peer: BasePeer, local: Any, handle: Handle | None) -> None:
        self.peer = peer
        self.local = local
        self.handle = handle
        self.is_filled = handle is None
        self.trainer = threading.current_thread()

    def is_unused(self) -> bool:
        """Whether nothing but this replica holds the object."""
        return sys.getrefcount(self.local) <= 2  # the replica's and the argument's

    def weights(self, replicas: dict[int, Replica], depth: int) -> set[int] | None:
        """The ids of the weights whose values bear on a call of this object, or None if any may."""
        return None

    def change(self, depth: int) -> Any:
        """What the other process lacks, or None. From now on it counts as sent."""
        raise NotImplementedError

    def forget(self) -> None:
        """Makes the next change hold everything."""
        raise NotImplementedError

    def apply(self, change: Any) -> None:
        """Takes on a change that the counterpart has sent."""
        raise NotImplementedError
