"""The messages that a process and its workers have shown. A loader starts new workers for every epoch.

They share a file with no name, reached through /proc. Where that fails, a worker knows only what its parent had shown.
"""

from __future__ import annotations

import os

_MOST_BYTES = 1 << 20  # a message with a step's number in it is new every time

_messages: set[str] = set()
_shared: list[tuple[str, int, int]] = []  # the file's path, device and inode


def is_first(message: str) -> bool:
    """Notes a message, and tells whether it is new."""
    if message in _messages:
        return False
    _messages.add(message)
    try:
        return not _shared or _is_first_in_file(f"\n{message!a}\n".encode(), *_shared[0])
    except OSError:
        return True


def _is_first_in_file(line: bytes, path: str, device: int, inode: int) -> bool:
    found = os.stat(path)
    # If its owner has ended or closed it, the path may lead to somebody's real file.
    if (found.st_dev, found.st_ino) != (device, inode) or found.st_nlink or found.st_size > _MOST_BYTES:
        return True
    with open(path, "ab+", buffering=0) as file:
        file.seek(0)
        if line in file.read():
            return False
        file.write(line)
        place = file.tell() - len(line)
        file.seek(0)
        return file.read().find(line) == place  # workers get here at the same moment


def share_with_forks() -> None:
    """Has the file made before the first fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_share)


def _share() -> None:
    if _shared or not os.path.isdir("/proc/self/fd"):
        return
    name = f"/dev/shm/vendorbox-{os.urandom(8).hex()}"  # conda's Pythons may lack `memfd_create`
    try:
        descriptor = os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        os.unlink(name)
        made = os.fstat(descriptor)
    except OSError:
        return
    _shared.append((f"/proc/{os.getpid()}/fd/{descriptor}", made.st_dev, made.st_ino))


def for_child() -> tuple[list[str], list[tuple[str, int, int]]]:
    """The arguments of `take_over` for a process that is spawned."""
    _share()
    return list(_messages), _shared


def take_over(messages: list[str], shared: list[tuple[str, int, int]]) -> None:
    """Goes on from what the parent has shown."""
    _messages.update(messages)
    _shared[:] = shared
