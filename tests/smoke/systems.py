"""Runs a command on a poorer system than this one: `python systems.py LOSS,LOSS COMMAND…`. The losses are real."""

import ctypes
import errno
import os
import platform
import struct
import sys

LIBC = ctypes.CDLL(None, use_errno=True)
UNSHARE, MOUNT = {"x86_64": (272, 165), "aarch64": (97, 40)}.get(platform.machine(), (None, None))
REFUSED_CALLS = {
    "namespaces": (UNSHARE, errno.EPERM),  # as in Docker
    "mounts": (MOUNT, errno.EPERM),  # as under AppArmor, which grants a namespace and nothing in it
    "mount_setattr": (442, errno.ENOSYS),
    "landlock": (444, errno.ENOSYS),
}
NEWUSER, CAP_SYS_ADMIN = 0x10000000, 21


def prctl(*arguments):
    padded = [*arguments, 0, 0, 0, 0][:5]
    assert LIBC.prctl(*map(ctypes.c_ulong, padded)) == 0, os.strerror(ctypes.get_errno())


def refuse(number, error):
    """With a seccomp filter."""
    load_number, if_equal, answer, allow, fail = 0x20, 0x15, 0x06, 0x7FFF0000, 0x50000
    steps = [(load_number, 0, 0, 0), (if_equal, 0, 1, number), (answer, 0, 0, fail | error), (answer, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    prctl(38, 1)  # no new privileges
    prctl(22, 2, ctypes.addressof(program))


def become_ordinary_user():
    """One who owns this user's files, so that the interpreter can be read wherever it lies."""
    user, group = os.geteuid(), os.getegid()
    assert LIBC.unshare(NEWUSER) == 0
    for name, text in (("setgroups", "deny"), ("gid_map", f"1500 {group} 1"), ("uid_map", f"1500 {user} 1")):
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


if __name__ == "__main__":
    for loss in filter(None, sys.argv[1].split(",")):
        if loss == "root":
            become_ordinary_user()
        elif loss == "admin":
            prctl(24, CAP_SYS_ADMIN)  # from the bounding set
        else:
            refuse(*REFUSED_CALLS[loss])
    os.execvp(sys.argv[2], sys.argv[2:])
