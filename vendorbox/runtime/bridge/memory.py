"""Raw memory, through the C library. Old torch has no other way to the bytes of every dtype."""

from __future__ import annotations

import ctypes
import sys

_libc = ctypes.CDLL(None)
_libc.memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)
_libc.madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)

_MADV_HUGEPAGE = 14
_HUGE_PAGE = 2 << 20


def same_bytes(first: int, second: int, size: int) -> bool:
    return not size or not _libc.memcmp(first, second, size)


def prefer_huge_pages(address: int, size: int) -> None:
    """For memory that is about to be filled. Faulting it in by small pages takes longer than the copy."""
    if size >= 2 * _HUGE_PAGE and sys.platform == "linux":
        skipped = -address % _HUGE_PAGE
        _libc.madvise(address + skipped, (size - skipped) // _HUGE_PAGE * _HUGE_PAGE, _MADV_HUGEPAGE)
