"""A scratch copy of a box, for where no overlay can be mounted on the box itself."""

from __future__ import annotations

import os
import shutil
import stat
import sys
from contextlib import suppress
from typing import Iterable

from vendorbox.runtime.checks.enclosure.contents import FILE, FOLDER, INNER_LINK, UNCOPIED, Entry
from vendorbox.runtime.checks.enclosure.kernel import call

_FICLONE = 0x40049409


def copy_with_links(entries: Iterable[Entry], top: str, copy: str) -> None:
    """Only for where the kernel guards what the links lead to."""
    for entry in _copy_what_is_small(entries, top, copy):
        os.symlink(entry.path, os.path.join(copy, entry.name))


def copy_without_links(entries: Iterable[Entry], top: str, copy: str) -> list[str]:
    """Nothing in it leads to a real file. Gives the names that are left out; such a folder is there, but empty."""
    left_out = []
    for entry in _copy_what_is_small(entries, top, copy):
        twin, mode = os.path.join(copy, entry.name), entry.status.st_mode if entry.status else 0
        if stat.S_ISDIR(mode):
            os.mkdir(twin)
            left_out.append(entry.name + "/")
        elif stat.S_ISCHR(mode):  # such as /dev/null
            os.symlink(entry.path, twin)
        elif entry.status and not (stat.S_ISREG(mode) and _clone(entry.path, twin)):
            left_out.append(entry.name)
    return sorted(left_out)


def _copy_what_is_small(entries: Iterable[Entry], top: str, copy: str) -> list[Entry]:
    """Gives the rest."""
    os.makedirs(copy)
    rest = []
    for entry in entries:
        twin = os.path.join(copy, entry.name)
        if entry.kind == FOLDER:
            os.mkdir(twin)
        elif entry.kind == FILE:
            shutil.copy(entry.path, twin)
        elif entry.kind == INNER_LINK:
            target = os.path.join(copy, os.path.relpath(entry.path, top))
            os.symlink(os.path.relpath(target, os.path.dirname(twin)), twin)
        elif entry.kind == UNCOPIED:
            rest.append(entry)
    return rest


def _clone(source: str, twin: str) -> bool:
    """A copy that shares its blocks until one side changes. XFS, Btrfs and APFS make one, within one file system."""
    with suppress(OSError):
        if sys.platform == "linux":
            import fcntl

            with open(source, "rb") as original, open(twin, "xb") as clone:
                fcntl.ioctl(clone, _FICLONE, original.fileno())
            shutil.copymode(source, twin)
            return True
        if sys.platform == "darwin":
            call("clonefile", source, twin, 0)
            return True
    with suppress(FileNotFoundError):
        os.unlink(twin)
    return False
