"""Shared memory for one message's small tensors at a time. It is reused: fresh pages cost more than a copy."""

from __future__ import annotations

import ctypes
import mmap
import os

from vendorbox.runtime.bridge.errors import CannotCross
from vendorbox.runtime.bridge.transport.memory import grow_file

_ALIGNMENT = 64
_GROWTH = 1 << 20


class Arena:
    """One channel's file of shared memory, which grows as messages need."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._map: mmap.mmap | None = None
        self._address = self._size = 0

    def write(self, offset: int, address: int, size: int) -> int:
        """Copies bytes from an address into the arena, and gives the offset for the next write."""
        if size:
            if offset + size > self._size:
                self._grow(offset + size)
            ctypes.memmove(self._address + offset, address, size)
        return offset + size + -size % _ALIGNMENT

    def read(self, offset: int, address: int, size: int) -> None:
        """Copies bytes out of the arena to an address."""
        if size:
            if offset + size > self._size:
                self._map_whole_file()
            ctypes.memmove(address, self._address + offset, size)

    def close(self) -> None:
        """Lets go of the shared memory. A second call does nothing."""
        descriptor, self._descriptor = self._descriptor, -1
        self._size = 0
        self._map = None
        if descriptor >= 0:
            os.close(descriptor)

    def _grow(self, needed: int) -> None:
        size = needed + -needed % _GROWTH
        try:
            grow_file(self._descriptor, size)
        except OSError as error:
            raise CannotCross(
                f"there is no room for {size >> 20} MiB of shared memory: {error.strerror}",
                hint="send less in one call, or give the job more memory",
            ) from error
        self._map_whole_file()

    def _map_whole_file(self) -> None:
        self._map = mmap.mmap(self._descriptor, 0)
        self._address = ctypes.addressof(ctypes.c_char.from_buffer(self._map))
        self._size = len(self._map)
