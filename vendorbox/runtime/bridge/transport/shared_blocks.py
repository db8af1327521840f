"""Large values are written into a block of shared memory, which the receiver borrows as their storage.

That saves a copy, and the page faults of fresh memory. The block's first byte tells its owner when it is free again.
"""

from __future__ import annotations

import ctypes
import itertools
import os
import threading
import time
import weakref
from typing import Any

from vendorbox.runtime.bridge.transport import memory

SMALLEST = 1 << 20  # below it, a copy through the arena is as quick
_MOST_BLOCKS = 32  # each holds a file open in both processes
_LENDINGS_KEPT = 256  # after so many, a block that has stayed idle or stayed out is given up
_IDLE_SECONDS = 10  # with nothing lent or borrowed, after which all spare memory goes back to the system
_HEADER = 64
_FREE, _LENT, _KEPT = range(3)

_numbers = itertools.count()


class SharedBlock:
    """One mapped file that holds a large value. It owns the descriptor."""

    address = 0
    is_pinned = False  # then its owner has yet to read what the borrower wrote

    def __init__(self, descriptor: int, size: int, number: int) -> None:
        self.descriptor = descriptor
        self.size = size
        self.number = number
        self.address = memory.map_shared(descriptor, size)
        self.contents = self.address + _HEADER
        self.state = ctypes.c_uint8.from_address(self.address)
        self.last_lent = 0
        self.is_borrowed = False

    def free(self, free: int = _FREE) -> None:
        """Tells the block's owner that it may be written again."""
        self.is_borrowed = False
        self.state.value = free

    def keep(self) -> None:
        """Turns a borrowed block into ordinary memory of this process, which its owner never writes again."""
        self.state.value = _KEPT
        memory.make_private(self.descriptor, self.address, self.size)
        self._close()

    def _close(self, close: Any = os.close) -> None:
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            close(descriptor)

    def __del__(self, unmap: Any = memory.unmap) -> None:  # globals may be gone as Python exits
        self._close()
        if self.address:
            unmap(self.address, self.size)


class _InUse:
    def __init__(self, block: SharedBlock) -> None:
        self._block = block
        block.is_borrowed = True

    def __del__(self) -> None:
        self._block.free()


class SharedBlocks:
    """The blocks that this process lends to one other, and those that it borrows from that one."""

    def __init__(self) -> None:
        self._own: list[SharedBlock] = []
        self._borrowed: dict[int, SharedBlock] = {}
        self._clock = 0
        self._last_use = 0.0
        self._lock = threading.RLock()
        _all.add(self)

    def lend(self, address: int, size: int) -> tuple[SharedBlock, tuple[int, ...]] | None:
        """A block that holds these bytes, and the numbers of all that may be lent again. None if there is no room."""
        with self._lock:
            self._clock += 1
            self._last_use = time.monotonic()
            since = self._clock - _LENDINGS_KEPT
            self._own = [block for block in self._own if block.state.value != _KEPT and block.last_lent > since]
            block = self._free_block(_HEADER + size) or self._new_block(_HEADER + size)
            if block is None:
                return None
            block.state.value = _LENT
            block.last_lent = self._clock
            numbers = tuple(each.number for each in self._own)
        ctypes.memmove(block.contents, address, size)
        return block, numbers

    def _free_block(self, size: int) -> SharedBlock | None:
        free = (block for block in self._own if block.state.value == _FREE and not block.is_pinned)
        return next((block for block in free if size <= block.size <= 2 * size), None)

    def _new_block(self, size: int) -> SharedBlock | None:
        if len(self._own) >= _MOST_BLOCKS:
            return None
        size += -size % (1 << size.bit_length() - 3)  # so that sizes which vary a little share a block
        try:
            self._own.append(SharedBlock(memory.nameless_file(size), size, next(_numbers)))
        except OSError:
            return None
        return self._own[-1]

    def borrow(self, descriptor: int, number: int, numbers: tuple[int, ...], size: int) -> tuple[SharedBlock, Any]:
        """A block of the other process's, and a buffer on it. The block is free again when the buffer goes."""
        with self._lock:
            self._last_use = time.monotonic()
            self._let_go_of([each for each in self._borrowed if each not in numbers])
            block = self._borrowed.get(number)
            if block is None:
                block = self._borrowed[number] = SharedBlock(os.dup(descriptor), os.fstat(descriptor).st_size, number)
            buffer: Any = (ctypes.c_char * (block.size - _HEADER)).from_address(block.contents)
            buffer.in_use = _InUse(block)
        return block, memoryview(buffer).cast("B")[:size]

    def _let_go_of(self, numbers: list[int]) -> None:
        for block in map(self._borrowed.pop, numbers):
            if block.is_borrowed:
                block.keep()

    def has_idle_blocks(self) -> bool:
        """Whether there are spare blocks, and none has been lent or borrowed for a while."""
        has_spare = bool(self._own) or any(not block.is_borrowed for block in list(self._borrowed.values()))
        return has_spare and time.monotonic() - self._last_use > _IDLE_SECONDS

    def drop_spare_blocks(self) -> None:
        """Gives back the memory of every block that no value of this process lies in."""
        with self._lock:
            self._own = []
            self._let_go_of([number for number, block in self._borrowed.items() if not block.is_borrowed])

    def clear(self) -> None:
        """Lets go of every block. A value that lies in one keeps it as private memory."""
        with self._lock:
            self._own = []
            self._let_go_of(list(self._borrowed))

    def before_fork(self) -> None:
        """Makes the blocks in use private, since parent and child must each have their own values."""
        with self._lock:
            self._let_go_of([number for number, block in self._borrowed.items() if block.is_borrowed])

    def after_fork_in_child(self) -> None:
        """Forgets every block, so that the child never frees or writes one of its parent's."""
        self._lock = threading.RLock()
        self._own = []
        for block in self._borrowed.values():
            block.state = ctypes.c_uint8()  # another thread of the parent may have borrowed it just now
        self._borrowed = {}


_all: weakref.WeakSet[SharedBlocks] = weakref.WeakSet()


def _before_fork() -> None:
    for blocks in list(_all):
        blocks.before_fork()


def _after_fork_in_child() -> None:
    for blocks in list(_all):
        blocks.after_fork_in_child()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork_in_child)
