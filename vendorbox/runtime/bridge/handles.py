"""Who holds whose objects. Every sending of an object is matched by one release."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.peer import Peer


class Handle:
    """One claim on an object of the other process."""

    __slots__ = ("key", "peer")

    def __init__(self, peer: Peer, key: int) -> None:
        self.peer, self.key = peer, key

    def __del__(self) -> None:
        try:
            self.peer.releases.append(self.key)  # the collector may run anywhere, so the next message carries it
        except AttributeError:
            pass  # Ctrl-C came before `__init__` had run


class ByHandle:
    """Makes a value stay where it is. The other process gets a bare handle."""

    def __init__(self, value: object) -> None:
        self.value = value


class Exports:
    """This process's objects on which the other has a claim, by their `id`."""

    def __init__(self) -> None:
        self.objects: dict[int, Any] = {}
        self._claims: dict[int, int] = {}
        self.lock = threading.RLock()

    def add(self, value: object) -> int:
        key = id(value)
        with self.lock:
            self.objects[key] = value
            self._claims[key] = self._claims.get(key, 0) + 1
        return key

    def release(self, keys: list[int]) -> list[Any]:
        """Gives those that are now free, so that their finalizers run outside the lock."""
        freed = []
        with self.lock:
            for key in keys:
                self._claims[key] -= 1
                if not self._claims[key]:
                    del self._claims[key]
                    freed.append(self.objects.pop(key))
        return freed
