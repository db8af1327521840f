"""Decides which installed files may be hard links.

Only the large binaries may: they are most of the bytes, and nobody edits one.
"""

import os
import re
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from vendorbox.process import usable_cores
from vendorbox.support.copying import STAGED, copy_file, copy_in_place, replace_with_copy
from vendorbox.support.logins import copy_without_logins

_LARGEST_COPY = 1 << 20
_THREADS = 4  # more would wait for the interpreter's lock
_IN_UVS_CACHE = re.compile(r"/archive-v\d+/")


def copy_packages(folder: Path, copy: Path) -> None:
    """Copies a folder of installed packages, with hard links for the large binaries."""
    shutil.copytree(folder, copy, symlinks=True, copy_function=_link_or_copy)
    unshare(copy)


def unshare(folder: Path, *, is_new: bool = False) -> None:
    """Replaces the links in a folder of packages with copies, but for the large binaries.

    uv links all that it installs to its cache, through which an edit would reach every other environment. It is quicker
    for a folder that `is_new`: one that nobody reads yet, and that is made again if this is interrupted.
    """
    with ThreadPoolExecutor(min(usable_cores(), _THREADS)) as threads:
        try:
            jobs = [threads.submit(_unshare_files, parent, names, is_new) for parent, _, names in os.walk(folder)]
            for job in jobs:
                job.result()
        finally:
            threads.shutdown(cancel_futures=True)


def _unshare_files(folder: str, names: list[str], is_new: bool) -> None:
    for name in names:
        file = os.path.join(folder, name)
        if name == STAGED or not _must_be_copied(file):
            continue
        if is_new:
            copy_in_place(file)
        else:
            replace_with_copy(file, file)


def _must_be_copied(file: str) -> bool:
    status = os.lstat(file)
    if stat.S_ISLNK(status.st_mode):  # by uv's `link-mode = "symlink"`, or else by the user
        return bool(_IN_UVS_CACHE.search(os.readlink(file))) and os.path.isfile(file) and not _is_large_binary(file)
    is_shared = stat.S_ISREG(status.st_mode) and status.st_nlink > 1
    return is_shared and (status.st_size <= _LARGEST_COPY or not _is_large_binary(file))


def _link_or_copy(file: str, copy: str) -> None:
    if _is_large_binary(file):
        with suppress(OSError):
            os.link(file, copy)
            return
    if os.path.basename(file) == "direct_url.json":
        copy_without_logins(Path(file), Path(copy))
    else:
        copy_file(file, copy)


def _is_large_binary(file: str) -> bool:
    if os.path.getsize(file) <= _LARGEST_COPY:
        return False
    with open(file, "rb") as opened:
        return b"\0" in opened.read(8000)  # as git tells one
