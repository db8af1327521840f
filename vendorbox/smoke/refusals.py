"""Finds a refused write in a program's own words. Compiled code and children leave no other trace of one."""

import re
from collections.abc import Iterable

from vendorbox.runtime.checks import protocol

# Older releases of torch, and SQLite, give no reason.
_WITHOUT_REASON = r"File \S.* cannot be opened|attempt to write a readonly database"
# The second is what an overlay says of another user's file.
_BY_MOUNTS = f"Read-only file system|Value too large for defined data type|{_WITHOUT_REASON}"
_BY_KERNEL = {
    protocol.OVERLAY: re.compile(_BY_MOUNTS, re.IGNORECASE),
    protocol.READ_ONLY: re.compile(_BY_MOUNTS, re.IGNORECASE),
    protocol.LANDLOCK: re.compile(f"Permission denied|{_WITHOUT_REASON}", re.IGNORECASE),
}
# Python's own writes are refused in other words, before the kernel sees them.
_NO_WRITE = re.compile(r"\[Errno 13\] Permission denied: ['\"]|for reading|cannot (access|stat|execute)|^cat: ")


def refusal_in(lines: Iterable[str], confinement: str | None) -> str | None:
    """The first line that tells of a write that was refused under this kind of confinement."""
    by_kernel = _BY_KERNEL.get(confinement or "")
    for line in lines:
        if protocol.WRITE_REFUSAL in line or (by_kernel and by_kernel.search(line) and not _NO_WRITE.search(line)):
            return line.strip()
    return None
