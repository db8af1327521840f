"""Calls into Linux's C library that `os` lacks."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import Any


class Unavailable(Exception):
    """The system does not allow this way of confining a check, so the next is tried."""


def call(function: str, *arguments: int | str | bytes | None) -> int:
    """Calls a function of the C library, and raises OSError if it fails. A structure is passed as bytes."""
    ctypes, library = c_library()
    converted = [
        ctypes.c_long(each) if isinstance(each, int) else os.fsencode(each) if isinstance(each, str) else each
        for each in arguments
    ]
    result: int = getattr(library, function)(*converted)
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")
    return result


@lru_cache(maxsize=None)
def c_library() -> tuple[Any, Any]:
    """The module `ctypes` and the C library, both loaded on first use."""
    try:
        import ctypes
    except ImportError as error:  # a Python that was built without libffi
        raise OSError("this Python has no ctypes") from error
    return ctypes, ctypes.CDLL(None, use_errno=True)


def handle_of(path: str) -> str:
    """A name for what is at `path` now. It holds whatever is mounted there later, and has no comma or colon."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def release(handle: str) -> None:
    """Closes what `handle_of` has opened."""
    os.close(int(os.path.basename(handle)))
