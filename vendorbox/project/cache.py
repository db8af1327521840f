"""The cache that a machine's projects share, and the locks that let processes take turns."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vendorbox.project.paths import cache_folder

log = logging.getLogger(__name__)


def cache_path(bucket: str, name: str) -> Path:
    """A bucket's name ends in the version of its layout."""
    folder = cache_folder() / bucket
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


@contextmanager
def exclusively(lock_file: Path, what: str) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(lock_file)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        log.info("Waiting for another vendorbox to finish with %s", what)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
