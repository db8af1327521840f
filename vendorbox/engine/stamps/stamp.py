"""Proof that nothing has changed since a `sync` found nothing to do. Checking it loads none of the rest of the tool."""

import os
import sys
import zlib

from vendorbox.runtime import layout
from vendorbox.runtime.native.protocol import COMPILER_VARIABLES

# What decides the target, the state's folder, and what git, the driver and the compilers say.
_VARIABLES = ("VENDORBOX_", "CUDA_", "NVIDIA_", "GIT_", "LD_", *COMPILER_VARIABLES)
_DRIVER = "/proc/driver/nvidia"
_CLOCK_TICK = 50_000_000  # nanoseconds by which a file's time may lag


def recall(root: str, arguments: list[str]) -> str | None:
    """What the last sync with these arguments printed, if nothing that it read has changed since. Otherwise None."""
    try:
        with open(_file(root, arguments), "rb") as file:
            said, seen, *paths = file.read().split(b"\0")
    except (OSError, ValueError):
        return None
    return os.fsdecode(said) if seen == _as_bytes(_stamps(paths)) else None


def remember(root: str, arguments: list[str], said: str, paths: list[str], started: int) -> None:
    """Records the state of `paths`, which are all that a sync read, with what that sync printed.

    Nothing is recorded if a path has changed since the sync `started`, since it may not have seen that.
    """
    from pathlib import Path

    from vendorbox.support.files import write_atomically

    names = list(map(os.fsencode, paths))
    stamps = _stamps(names)
    if all(stamp[0] < started - _CLOCK_TICK for stamp in stamps):
        write_atomically(Path(_file(root, arguments)), b"\0".join([os.fsencode(said), _as_bytes(stamps), *names]))


def _stamps(paths: list[bytes]) -> list[tuple[int, ...]]:
    """The change time, size and inode of each path.

    A folder's time moves when a name in it comes or goes. Unlike the other times, this one cannot be set back.
    """
    stamps: list[tuple[int, ...]] = []
    for path in paths:
        try:
            found = os.lstat(path)
            stamps.append((found.st_ctime_ns, found.st_size, found.st_ino))
        except OSError:
            stamps.append((0,))
    return stamps


def _as_bytes(stamps: list[tuple[int, ...]]) -> bytes:
    return repr(stamps).encode()


def _file(root: str, arguments: list[str]) -> str:
    settings = sorted(each for each in os.environ.items() if each[0].startswith(_VARIABLES))
    cards = []
    if os.path.isdir(f"{_DRIVER}/gpus"):
        cards = [layout.fingerprint(f"{_DRIVER}/version"), *os.listdir(f"{_DRIVER}/gpus")]
    machine = os.uname().nodename if hasattr(os, "uname") else ""
    key = ascii([root, arguments, settings, machine, cards, sys.prefix, __file__])
    return os.path.join(layout.state_folder(root), layout.MACHINES, f"unchanged-{zlib.crc32(key.encode()):08x}")
