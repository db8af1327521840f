"""Landlock: Linux refuses this process and its descendants any write outside some folders. It needs no privilege."""

from __future__ import annotations

import os
import stat
import struct
from typing import Iterable

from vendorbox.runtime.checks.enclosure.kernel import call

_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446
_ASK_VERSION = 1
_PATH_BENEATH = 1
_PR_SET_NO_NEW_PRIVS = 38

_WRITE_FILE = 1 << 1
_REFER = 1 << 13
_TRUNCATE = 1 << 14
_REMOVE_AND_MAKE = sum(1 << bit for bit in range(4, 13))
MOVES_FILES = 2  # the first version under which a file can be moved to another folder
_KNOWS_TRUNCATE = 3


def version() -> int:
    """The version of the kernel's Landlock, or 0 where there is none."""
    try:
        return call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def restrict(writable: Iterable[str], abi: int) -> None:
    """Forbids this process and its descendants, for good, to write anywhere but below these paths."""
    on_files = _WRITE_FILE | (_TRUNCATE if abi >= _KNOWS_TRUNCATE else 0)
    on_folders = on_files | _REMOVE_AND_MAKE | (_REFER if abi >= MOVES_FILES else 0)
    ruleset = call("syscall", _CREATE_RULESET, struct.pack("Q", on_folders), 8, 0)
    try:
        for path in writable:
            try:
                place = os.open(path, os.O_PATH)
            except OSError:  # a device that has gone
                continue
            try:
                rights = on_folders if stat.S_ISDIR(os.fstat(place).st_mode) else on_files
                call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, place), 0)
            finally:
                os.close(place)
        call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        call("syscall", _RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)
