"""What the lower modules of the bridge need of a message and of a namespace, whose classes import them."""

from __future__ import annotations

from typing import Any

from vendorbox.runtime.bridge.base_peer import BasePeer


class OutgoingMessage:
    """A message that is being written, as a value that describes itself sees it."""

    peer: BasePeer
    device: str | None  # of the first tensor that is not on the CPU

    def put(self, address: int, size: int) -> Any:
        """Copies bytes into shared memory, and gives their place: an offset in the arena, or a block to borrow."""
        raise NotImplementedError


class IncomingMessage:
    """A message that is being read, as a value that is built from it sees it."""

    peer: BasePeer
    device: str | None  # where all its tensors go, whichever device they come from

    def borrow(self, place: Any, size: int) -> Any:
        """A buffer to build a large value on, or None for a small one."""
        raise NotImplementedError

    def copy_out(self, offset: int, address: int, size: int) -> None:
        """Copies a small value's bytes out of the arena."""
        raise NotImplementedError


class HasWorker:
    """The namespace of a box that runs in a process of its own."""

    def worker(self) -> BasePeer:
        """The box's worker, which is started if need be."""
        raise NotImplementedError
