"""Copies of files that share nothing with the original, so that a write into one leaves the other as it is."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

STAGED = ".vendorbox-copying"
_AT_ONCE = 1 << 30


def copy_file(file: str | Path, copy: str | Path, *, owner_only: bool = False) -> None:
    """Copies a file to a path that is free.

    The copy keeps the mode and the time, by which bytecode and inventories know a file.
    """
    status = os.stat(file)
    mode = stat.S_IMODE(status.st_mode) & (0o700 if owner_only else 0o777)
    with open(file, "rb") as source, open(copy, "xb", opener=_open_for_owner) as destination:
        try:
            _copy_bytes(source, destination)
        except BaseException:
            os.unlink(copy)
            raise
    os.chmod(copy, mode)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


def replace_with_copy(file: str | Path, path: str | Path) -> None:
    """Puts a copy of `file` at `path` in one step, since a job may be reading there. The two may be the same file."""
    staged = os.path.join(os.path.dirname(path), STAGED)
    with suppress(FileNotFoundError):
        os.unlink(staged)  # left by a kill
    copy_file(file, staged)
    os.replace(staged, path)


def _open_for_owner(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _copy_bytes(source: BinaryIO, destination: BinaryIO) -> None:
    """Copies a file's content, inside the kernel where that works.

    Btrfs, XFS and ZFS can clone a range, and an NFS server can copy one. shutil asks for that only from 3.14.
    """
    if hasattr(os, "copy_file_range"):
        with suppress(OSError):
            while os.copy_file_range(source.fileno(), destination.fileno(), _AT_ONCE):
                pass
    shutil.copyfileobj(source, destination)  # from where that stopped
    destination.flush()
