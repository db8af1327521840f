"""A scratch copy of a box, for where no overlay can be mounted on the box itself."""

from __future__ import annotations

import os
import shutil
import stat
import sys
from contextlib import suppress
from typing import Iterable

from vendorbox.runtime.checks.enclosure.contents import FILE, FOLDER, INNER_LINK, UNCOPIED, BoxEntry
from vendorbox.runtime.checks.enclosure.kernel import call

_FICLONE = 0x40049409


def copy_with_links(entries: Iterable[BoxEntry], top: str, copy: str) -> None:
    """Copies a box, with links to what is too large. It is only for where the kernel guards what they lead to."""
    for entry in _copy_what_is_small(entries, top, copy):
        os.symlink(entry.path, os.path.join(copy, entry.name))


def copy_without_links(entries: Iterable[BoxEntry], top: str, copy: str) -> list[str]:
    """Copies a box so that nothing leads to a real file, and gives the names that are left out.

    A folder that is left out is there, but empty.
    """
    left_out = []
    for entry in _copy_what_is_small(entries, top, copy):
        target = os.path.join(copy, entry.name)
        mode = entry.status.st_mode if entry.status else 0
        if stat.S_ISDIR(mode):
            os.mkdir(target)
            left_out.append(entry.name + "/")
        elif stat.S_ISCHR(mode):  # such as /dev/null
            os.symlink(entry.path, target)
        elif entry.status and not (stat.S_ISREG(mode) and _clone(entry.path, target)):
            left_out.append(entry.name)
    return sorted(left_out)


def _copy_what_is_small(entries: Iterable[BoxEntry], top: str, copy: str) -> list[BoxEntry]:
    """Copies the entries that are marked for that, and gives the rest."""
    os.makedirs(copy)
    rest = []
    for entry in entries:
        target = os.path.join(copy, entry.name)
        if entry.kind == FOLDER:
            os.mkdir(target)
        elif entry.kind == FILE:
            shutil.copy(entry.path, target)
        elif entry.kind == INNER_LINK:
            linked = os.path.join(copy, os.path.relpath(entry.path, top))
            os.symlink(os.path.relpath(linked, os.path.dirname(target)), target)
        elif entry.kind == UNCOPIED:
            rest.append(entry)
    return rest


def _clone(source: str, target: str) -> bool:
    """A copy that shares its blocks until one side changes. XFS, Btrfs and APFS make one, within one file system."""
    with suppress(OSError):
        if sys.platform == "linux":
            import fcntl

            with open(source, "rb") as original, open(target, "xb") as clone:
                fcntl.ioctl(clone, _FICLONE, original.fileno())
            shutil.copymode(source, target)
            return True
        if sys.platform == "darwin":
            call("clonefile", source, target, 0)
            return True
    with suppress(FileNotFoundError):
        os.unlink(target)
    return False
