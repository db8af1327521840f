"""Keeps an object alive for as long as the other process holds a handle of it."""

from __future__ import annotations

import threading
from typing import Any


class HeldObjects:
    """This process's objects on which the other has a claim, by their `id`."""

    def __init__(self) -> None:
        self.objects: dict[int, Any] = {}
        self._claims: dict[int, int] = {}
        self.lock = threading.RLock()

    def add(self, value: object) -> int:
        """Counts one more claim on the object, and gives its key."""
        key = id(value)
        with self.lock:
            self.objects[key] = value
            self._claims[key] = self._claims.get(key, 0) + 1
        return key

    def release(self, keys: list[int]) -> list[Any]:
        """Drops one claim for each key. Gives the objects now free, so that their finalizers run outside the lock."""
        freed = []
        with self.lock:
            for key in keys:
                self._claims[key] -= 1
                if not self._claims[key]:
                    del self._claims[key]
                    freed.append(self.objects.pop(key))
        return freed
