"""Calls into Linux's C library that `os` lacks."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import Any


class Unavailable(Exception):
    """The system does not allow this way of confining a check, so the next is tried."""


def call(function: str, *arguments: int | str | bytes | None) -> int:
    """A structure is passed as bytes. Raises OSError if the call fails."""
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
    try:
        import ctypes
    except ImportError as error:  # a Python that was built without libffi
        raise OSError("this Python has no ctypes") from error
    return ctypes, ctypes.CDLL(None, use_errno=True)


def handle_of(path: str) -> str:
    """A name for what is at `path` now. It holds whatever is mounted there later, and has no comma or colon."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def release(handle: str) -> None:
    os.close(int(os.path.basename(handle)))
