"""File locks, which let processes take turns."""

import errno
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.support.user_folders import cache_folder, data_folder

log = logging.getLogger(__name__)


@contextmanager
def exclusively(lock_file: Path, what: str) -> Iterator[None]:
    """Holds a lock file for the length of a block. `what` names the guarded thing to a user who has to wait."""
    from filelock import FileLock, Timeout

    # A lock that is only a file would outlive a kill, and two machines could both make it.
    lock = FileLock(lock_file, fallback_to_soft=False)
    try:
        try:
            lock.acquire(timeout=1)
        except Timeout:
            log.info("Waiting for another vendorbox to finish with %s", what)
            lock.acquire()
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        variables = {cache_folder(): "VENDORBOX_CACHE_DIR", data_folder(): "VENDORBOX_DATA_DIR"}
        holder = next(filter(lock_file.is_relative_to, variables), None)
        variable = variables[holder] if holder else "VENDORBOX_STATE_DIR"
        raise VendorboxError(
            f"the file system of {lock_file.parent} cannot lock, so two commands could damage each other's work",
            hint=f"set {variable} to a folder on one that can, or have it mounted with `flock`",
        ) from error
    try:
        yield
    finally:
        lock.release()
