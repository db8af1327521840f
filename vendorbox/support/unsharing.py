"""A script that turns the hard links in a new folder into copies: `unsharing.py FOLDER PART PARTS`.

Several run at once, each on its part of the subfolders. Threads would take longer than one alone, since they hand the
interpreter's lock over at each system call. A file is gone for a moment, which halves the time of a copy and a rename.
"""

import os
import stat
import sys
import zlib

LARGEST_COPY = 1 << 20
_START = 8000


def is_large_binary(file: str) -> bool:
    """Whether a file may stay a link."""
    if os.path.getsize(file) <= LARGEST_COPY:
        return False
    with open(file, "rb") as opened:
        return b"\0" in opened.read(_START)  # as git tells one


def _unshare(top: str, part: int, parts: int) -> None:
    for parent, _, names, folder in os.fwalk(top):
        if zlib.crc32(os.fsencode(parent)) % parts != part:
            continue
        for name in names:
            status = os.lstat(name, dir_fd=folder)
            is_shared = stat.S_ISREG(status.st_mode) and status.st_nlink > 1
            if is_shared and (status.st_size <= LARGEST_COPY or not is_large_binary(os.path.join(parent, name))):
                _copy_in_place(name, folder, status)


def _copy_in_place(name: str, folder: int, status: os.stat_result) -> None:
    source = os.open(name, os.O_RDONLY, dir_fd=folder)
    os.unlink(name, dir_fd=folder)
    copy = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, status.st_mode & 0o777, dir_fd=folder)
    done = 0
    while done < status.st_size and (data := os.pread(source, min(status.st_size, LARGEST_COPY), done)):
        done += os.write(copy, data)
    os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
    os.close(copy)
    os.close(source)


if __name__ == "__main__":
    os.umask(0)  # each copy gets the mode of its link
    try:
        _unshare(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    except OSError as error:
        sys.exit(error.errno)
