"""The other process, as handles, proxies and messages know it. `peer` has the conversation itself."""

from __future__ import annotations

import collections
import weakref
from typing import Any

from vendorbox.runtime.bridge.held_objects import HeldObjects
from vendorbox.runtime.bridge.transport.shared_blocks import SharedBlocks


class BasePeer:
    """What this process keeps about the other, and the ways to reach it."""

    is_lab: bool  # whether this process is the lab's, so that the other is a worker
    other: str  # what error messages call the other process

    def __init__(self, box: str, *, is_cpu_only: bool) -> None:
        self.box = box
        self.is_cpu_only = is_cpu_only
        self.has_ended = self.is_forked = False
        self.held_objects = HeldObjects()
        self.shared_blocks = SharedBlocks()
        self.releases: collections.deque[int] = collections.deque()  # the keys of handles that have been dropped
        self.proxies: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.classes: dict[int, Any] = {}  # made here for its errors and named tuples
        # The handle of each argument that needs a gradient, by the id of the leaf that stands for it.
        self.originals: dict[int, tuple[Any, object]] = {}
        self.collected_leaves: list[int] = []  # the ids of those whose gradients the other process is waiting for

    def request(self, operation: str, arguments: tuple[Any, ...]) -> Any:
        """Has the other process run an operation, and gives its result or raises its error."""
        raise NotImplementedError

    def has_counterpart(self, value: object) -> bool:
        """Whether the value is a replica or a twin."""
        raise NotImplementedError

    def twin_in_place_of(self, weight: Any) -> Any:
        """The twin of a tensor that has the very memory and form of the weight, or None."""
        raise NotImplementedError

    def dissolve(self, twin: Any) -> None:
        """Ends the link of a twin, whose memory a replica has taken over."""
        raise NotImplementedError

    def news(self, modes: Any) -> Any:
        """What rides along with every message: the thread's modes, and mostly nothing else."""
        raise NotImplementedError

    def take_back(self, news: Any) -> None:
        """Keeps the news of a message that was never sent for the next one."""
        raise NotImplementedError

    def catch_up(self) -> None:
        """Fetches what an interrupted call did to the weights, which that call could not tell."""
        raise NotImplementedError
