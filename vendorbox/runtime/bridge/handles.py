"""Claims on the other process's objects. Every sending of an object is matched by one release."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.base_peer import BasePeer


class Handle:
    """One claim on an object of the other process."""

    __slots__ = ("key", "peer")

    def __init__(self, peer: BasePeer, key: int) -> None:
        self.peer = peer
        self.key = key

    def __del__(self) -> None:
        try:
            self.peer.releases.append(self.key)  # the collector may run anywhere, so the next message carries it
        except AttributeError:
            pass  # Ctrl-C came before `__init__` had run


class ByHandle:
    """Makes a value stay where it is. The other process gets a bare handle."""

    def __init__(self, value: object) -> None:
        self.value = value


class ByValue:
    """Makes a tensor or an array cross as a bare copy, which gets no twin."""

    def __init__(self, value: object) -> None:
        self.value = value
