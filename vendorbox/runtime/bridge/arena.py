"""Shared memory that carries one message's tensors at a time. It is reused, since fresh pages cost more than a copy."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
import tempfile

from vendorbox.runtime.bridge.errors import CannotCross

_ALIGNMENT = 64
_GROWTH = 1 << 20


def nameless_file() -> int:
    """With no name, nobody else can open it, and it goes with the last process that holds it."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("vendorbox-arena")
    with tempfile.TemporaryFile(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as file:
        return os.dup(file.fileno())


class Arena:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._map: mmap.mmap | None = None
        self._address = self._size = 0

    def write(self, offset: int, address: int, size: int) -> int:
        """Gives the offset for the next write."""
        if size:
            if offset + size > self._size:
                self._grow(offset + size)
            ctypes.memmove(self._address + offset, address, size)
        return offset + size + -size % _ALIGNMENT

    def read(self, offset: int, address: int, size: int) -> None:
        if size:
            if offset + size > self._size:
                self._map_whole_file()
            ctypes.memmove(address, self._address + offset, size)

    def close(self) -> None:
        descriptor, self._descriptor, self._size, self._map = self._descriptor, -1, 0, None
        if descriptor >= 0:
            os.close(descriptor)

    def _grow(self, needed: int) -> None:
        present, size = os.fstat(self._descriptor).st_size, needed + -needed % _GROWTH
        try:
            if size > present and sys.platform == "linux":
                os.posix_fallocate(self._descriptor, present, size - present)  # a lack then raises, and is no SIGBUS
            elif size > present:
                os.ftruncate(self._descriptor, size)
        except OSError as error:
            raise CannotCross(
                f"there is no room for {size >> 20} MiB of shared memory: {error.strerror}",
                hint="send less in one call, or give the job more memory",
            ) from error
        self._map_whole_file()

    def _map_whole_file(self) -> None:
        self._map = mmap.mmap(self._descriptor, 0)
        self._address, self._size = ctypes.addressof(ctypes.c_char.from_buffer(self._map)), len(self._map)
