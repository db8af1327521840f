"""Decides which installed files may be hard links.

Only the large binaries may: they are most of the bytes, and nobody edits one.
"""

import errno
import os
import re
import shutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from vendorbox import process
from vendorbox.support import unsharing
from vendorbox.support.copying import STAGED, copy_file, replace_with_copy
from vendorbox.support.logins import copy_without_logins
from vendorbox.support.unsharing import is_large_binary

_MOST_PROCESSES = 8
_IN_UVS_CACHE = re.compile(r"/archive-v\d+/")


def copy_packages(folder: Path, copy: Path) -> None:
    """Copies a folder of installed packages, with hard links for the large binaries."""
    shutil.copytree(folder, copy, symlinks=True, copy_function=_link_or_copy)
    unshare(copy)


def unshare(folder: Path) -> None:
    """Replaces the links in a folder of packages with copies, but for the large binaries.

    uv links all that it installs to its cache, through which an edit would reach every other environment.
    """
    for parent, _, names in os.walk(folder):
        for name in names:
            file = os.path.join(parent, name)
            if name != STAGED and _is_shared(file) and not is_large_binary(file):
                replace_with_copy(file, file)


def unshare_new(folder: Path) -> None:
    """As `unshare`, but much quicker, for a folder that nobody reads yet and that is made again after a failure."""
    if sys.platform == "win32":  # where an open file cannot be deleted
        unshare(folder)
        return
    parts = min(process.usable_cores(), _MOST_PROCESSES)
    script = [sys.executable, "-I", "-S", unsharing.__file__, str(folder.resolve())]
    with ThreadPoolExecutor(parts) as threads:
        ends = list(threads.map(process.run, ([*script, str(part), str(parts)] for part in range(parts))))
    for end in ends:
        if not end.ok:
            number = end.status if end.status > 0 else errno.EINTR  # or else a signal has ended it
            raise OSError(number, os.strerror(number), str(folder))


def _is_shared(file: str) -> bool:
    status = os.lstat(file)
    if stat.S_ISLNK(status.st_mode):  # by uv's `link-mode = "symlink"`, or else by the user
        return _IN_UVS_CACHE.search(os.readlink(file)) is not None and os.path.isfile(file)
    return stat.S_ISREG(status.st_mode) and status.st_nlink > 1


def _link_or_copy(file: str, copy: str) -> None:
    if is_large_binary(file):
        with suppress(OSError):
            os.link(file, copy)
            return
    if os.path.basename(file) == "direct_url.json":
        copy_without_logins(Path(file), Path(copy))
    else:
        copy_file(file, copy)
