"""Copies of files that share nothing with the original, so that a write into one leaves the other as it is."""

import os
import shutil
import stat
from contextlib import suppress
from io import FileIO
from pathlib import Path

STAGED = ".vendorbox-copying"
_AT_ONCE = 1 << 30
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


def copy_file(file: str | Path, copy: str | Path, *, owner_only: bool = False) -> None:
    """Copies a file to a path that is free.

    The copy keeps the mode and the time, by which bytecode and inventories know a file.
    """
    with open(file, "rb", buffering=0) as source:
        _write_copy(source, copy, 0o700 if owner_only else 0o777)


def replace_with_copy(file: str | Path, path: str | Path) -> None:
    """Puts a copy of `file` at `path` in one step, since a job may be reading there. The two may be the same file."""
    staged = os.path.join(os.path.dirname(path), STAGED)
    with suppress(FileNotFoundError):
        os.unlink(staged)  # left by a kill
    copy_file(file, staged)
    os.replace(staged, path)


def copy_in_place(file: str) -> None:
    """Turns a link into a copy, in half the time of `replace_with_copy`. But the file is gone for a moment."""
    with open(file, "rb", buffering=0) as source:
        os.unlink(file)
        _write_copy(source, file, 0o777)


def _write_copy(source: FileIO, copy: str | Path, allowed_mode: int) -> None:
    status = os.fstat(source.fileno())
    destination = os.open(copy, _NEW_FILE, 0o600)
    try:
        _copy_bytes(source, destination, status.st_size)
    except BaseException:
        os.unlink(copy)
        raise
    finally:
        os.close(destination)
    os.chmod(copy, stat.S_IMODE(status.st_mode) & allowed_mode)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


def _copy_bytes(source: FileIO, destination: int, size: int) -> None:
    """Copies a file's content, inside the kernel where that works.

    Btrfs, XFS and ZFS can clone a range, and an NFS server can copy one. shutil asks for that only from 3.14.
    """
    if hasattr(os, "copy_file_range"):
        with suppress(OSError):
            while copied := os.copy_file_range(source.fileno(), destination, _AT_ONCE):
                if copied == size < _AT_ONCE:
                    return
    with open(destination, "wb", closefd=False) as rest:
        shutil.copyfileobj(source, rest)  # from where that stopped
