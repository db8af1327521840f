"""A mount namespace of the check's own. Nothing that is mounted in it shows to any other process."""

from __future__ import annotations

import os
import re
import struct
from contextlib import suppress
from typing import NamedTuple

from vendorbox.runtime.checks.enclosure.kernel import call

_CLONE_NEWNS = 0x20000
_CLONE_NEWUSER = 0x10000000
_RDONLY = 1
_REMOUNT = 0x20
_BIND = 0x1000
_REC = 0x4000
_SLAVE = 0x80000
_KEPT_FLAGS = {"nosuid": 2, "nodev": 4, "noexec": 8}  # a user namespace may not clear these
_MOUNT_SETATTR = 442
_AT_FDCWD = -100
_AT_RECURSIVE = 0x8000
_CAPABILITY_VERSION = 0x20080522


class Mount(NamedTuple):
    """One line of the kernel's table of mounts."""

    point: str
    options: list[str]
    kind: str  # of file system


def enter() -> bool:
    """Moves this process into a new mount namespace, and tells whether every user keeps their identity in it.

    Otherwise only this process's own user and group do.
    """
    user = os.geteuid()
    group = os.getegid()
    try:
        call("unshare", _CLONE_NEWNS)
        knows_everyone = user == 0
    except PermissionError:
        if user == 0:
            knows_everyone = _unshare_for_root()
        else:
            call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
            knows_everyone = False
        if not knows_everyone:
            _write("/proc/self/setgroups", "deny")
            _write("/proc/self/gid_map", f"{group} {group} 1")
            _write("/proc/self/uid_map", f"{user} {user} 1")
    call("mount", None, "/", None, _REC | _SLAVE, None)  # not private: an automounter's mounts must still arrive
    return knows_everyone


def _unshare_for_root() -> bool:
    """Enters a user namespace that maps every user, and tells whether that worked.

    A container's root reads other users' files only if they are mapped, and that must be done from outside.
    """
    wait, go = os.pipe()
    mapper = os.fork()
    if not mapper:
        try:
            os.close(go)
            os.read(wait, 1)
            for name in ("gid_map", "uid_map"):
                with open(f"/proc/self/{name}") as file:
                    ranges = [f"{first} {first} {count}" for first, _, count in map(str.split, file)]
                _write(f"/proc/{os.getppid()}/{name}", "\n".join(ranges))
            os._exit(0)
        finally:
            os._exit(1)
    try:
        call("unshare", _CLONE_NEWUSER | _CLONE_NEWNS)
    finally:
        os.close(wait)
        os.close(go)
        status = os.waitpid(mapper, 0)[1]
    return status == 0


def _write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)


def give_up_privileges() -> None:
    """Drops the capabilities that a new user namespace grants, with which a check could write where its user cannot."""
    if os.geteuid() != 0:
        call("capset", struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))


def mounts() -> dict[str, Mount]:
    """The uppermost mount at each mount point."""
    found = {}
    with open("/proc/self/mountinfo", "rb") as file:
        for line in file:
            fields = line.split(b" ")
            point = os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), fields[4]))
            found[point] = Mount(point, fields[5].decode().split(","), fields[fields.index(b"-") + 1].decode())
    return found


def bind(source: str, place: str) -> None:
    """Makes `source`, with the mounts inside it, show at `place`."""
    call("mount", source, place, None, _BIND | _REC, None)


def make_all_read_only() -> None:
    """Makes every mount of the namespace read-only, or raises OSError."""
    try:
        _set_attributes("/", _AT_RECURSIVE, added=_RDONLY)
    except OSError:  # Linux is older than 5.12
        for mount in mounts().values():
            # An automounter's holds no files, and what cannot be reached cannot be written to either.
            if mount.kind != "autofs" and os.path.exists(mount.point):
                with suppress(OSError):  # as for one that another hides
                    _remount(mount, _RDONLY)
                if not os.statvfs(mount.point).f_flag & os.ST_RDONLY:
                    raise OSError(f"{mount.point} cannot be made read-only") from None


def make_writable(point: str) -> None:
    """Makes one mount writable again, unless it is read-only outside the namespace too."""
    try:
        _set_attributes(point, 0, removed=_RDONLY)
    except OSError:
        with suppress(PermissionError):  # it was read-only before, too
            _remount(mounts()[point], 0)


def _set_attributes(point: str, flags: int, added: int = 0, removed: int = 0) -> None:
    attributes = struct.pack("4Q", added, removed, 0, 0)
    call("syscall", _MOUNT_SETATTR, _AT_FDCWD, point, flags, attributes, len(attributes))


def _remount(mount: Mount, flags: int) -> None:
    kept = sum(_KEPT_FLAGS.get(option, 0) for option in mount.options)
    call("mount", None, mount.point, None, _REMOUNT | _BIND | kept | flags, None)
