"""Raw memory, through the C library. Python 3.7 and old torch have no other way to it."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
import tempfile
from ctypes import c_int, c_int64, c_size_t, c_void_p

_libc = ctypes.CDLL(None, use_errno=True)
_libc.memcmp.argtypes = (c_void_p, c_void_p, c_size_t)
_libc.madvise.argtypes = (c_void_p, c_size_t, c_int)
_libc.mmap.argtypes = (c_void_p, c_size_t, c_int, c_int, c_int, c_int64)
_libc.mmap.restype = c_void_p
_libc.munmap.argtypes = (c_void_p, c_size_t)

_MAP_FAILED = c_void_p(-1).value
_MAP_FIXED = 0x10
_MAP_POPULATE = 0x8000 if sys.platform == "linux" else 0
_MFD_CLOEXEC = 1
_MADV_HUGEPAGE = 14
_HUGE_PAGE = 2 << 20

unmap = _libc.munmap


def nameless_file(size: int = 0) -> int:
    """Opens a new file in memory.

    With no name, nobody else can open it, and it goes with the last process that holds it.
    """
    descriptor: int = _libc.memfd_create(b"vendorbox", _MFD_CLOEXEC) if hasattr(_libc, "memfd_create") else -1
    if descriptor < 0:
        with tempfile.TemporaryFile(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as file:
            descriptor = os.dup(file.fileno())
    try:
        grow_file(descriptor, size)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def grow_file(descriptor: int, size: int) -> None:
    """Makes a file at least this large."""
    present = os.fstat(descriptor).st_size
    if size > present and sys.platform == "linux":
        os.posix_fallocate(descriptor, present, size - present)  # a lack of room then raises, and is no SIGBUS
    elif size > present:
        os.ftruncate(descriptor, size)


def map_shared(descriptor: int, size: int) -> int:
    """Maps a file so that other processes see what is written, and gives its address."""
    return _map(None, size, mmap.MAP_SHARED | _MAP_POPULATE, descriptor)


def make_private(descriptor: int, address: int, size: int) -> None:
    """Maps a file anew, so that what is written at the address stays in this process from now on."""
    _map(address, size, mmap.MAP_PRIVATE | _MAP_FIXED, descriptor)


def _map(address: int | None, size: int, flags: int, descriptor: int) -> int:
    mapped: int = _libc.mmap(address, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, descriptor, 0)
    if mapped == _MAP_FAILED:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return mapped


def same_bytes(first: int, second: int, size: int) -> bool:
    """Whether the memory at two addresses is equal."""
    return not size or not _libc.memcmp(first, second, size)


def prefer_huge_pages(address: int, size: int) -> None:
    """Asks for huge pages for memory that is about to be filled. Faulting in small ones outlasts the copy."""
    if size >= 2 * _HUGE_PAGE and sys.platform == "linux":
        skipped = -address % _HUGE_PAGE
        _libc.madvise(address + skipped, (size - skipped) // _HUGE_PAGE * _HUGE_PAGE, _MADV_HUGEPAGE)
