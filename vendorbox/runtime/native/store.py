"""The build cache. An entry is a folder, named by a hash of all that went into it, that appears in one rename."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from vendorbox.runtime import edits

BUCKET = "builds-v1"
ABOUT = ".entry.json"


def key_of(*parts: object) -> str:
    """The name of the entry that is built from these parts, which must suit JSON."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:40]


def writable_cache(cache: str) -> str:
    """The cache folder; or a temporary one of this user's alone, as for a user with no home in a container."""
    nearest = os.path.join(cache, BUCKET)
    while not os.path.exists(nearest) and nearest != os.path.dirname(nearest):
        nearest = os.path.dirname(nearest)
    if os.access(nearest, os.W_OK) or not hasattr(os, "getuid"):
        return cache
    folder = os.path.join(tempfile.gettempdir(), f"vendorbox-cache-{os.getuid()}")
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    status = os.lstat(folder)
    is_private = status.st_uid == os.getuid() and not status.st_mode & 0o077  # what lies there is loaded as code
    return folder if is_private else tempfile.mkdtemp(prefix="vendorbox-cache-")


class Store:
    """The cache of objects, libraries and whole builds. Several processes and users may share it."""

    def __init__(self, cache: str) -> None:
        self.entries = os.path.join(cache, BUCKET, "entries")
        self.notes = os.path.join(cache, BUCKET, "notes")
        self.locks = os.path.join(cache, BUCKET, "locks")
        self.staging = os.path.join(cache, BUCKET, "staging")
        for folder in (self.entries, self.notes, self.locks, self.staging):
            os.makedirs(folder, exist_ok=True)

    def find(self, key: str) -> str | None:
        """The folder of an entry, if it is there and whole. One that was damaged is thrown away."""
        entry = os.path.join(self.entries, key)
        if not os.path.isdir(entry):
            return None
        with suppress(OSError, ValueError, KeyError):
            if about(entry)["files"] == _hashes(entry):
                with suppress(OSError):  # it may be a colleague's
                    os.utime(entry)  # `vendorbox cache prune` goes by this
                return entry
        self.discard(entry)
        return None

    def discard(self, entry: str) -> None:
        """Removes an entry in one rename, so that nobody finds a part of it."""
        with self.scratch() as scratch, suppress(FileNotFoundError):
            os.rename(entry, os.path.join(scratch, "gone"))

    @contextmanager
    def scratch(self) -> Iterator[str]:
        """An empty folder, which `commit` can take."""
        with tempfile.TemporaryDirectory(dir=self.staging) as parent:
            os.mkdir(os.path.join(parent, "new"))  # with the user's umask, as a lab may share the cache
            yield os.path.join(parent, "new")

    def commit(self, folder: str, key: str, description: dict[str, Any]) -> str:
        """Makes a folder from `scratch` the entry for a key, unless there is one, and gives the entry's folder."""
        entry = os.path.join(self.entries, key)
        with open(os.path.join(folder, ABOUT), "w", encoding="utf-8") as file:
            json.dump({**description, "files": _hashes(folder)}, file)
        if self.find(key) is None:
            try:
                os.rename(folder, entry)
            except OSError:
                if self.find(key) is None:  # and not that another process was quicker
                    raise
        return entry

    @contextmanager
    def locked(self, key: str) -> Iterator[None]:
        """Holds a key's lock, which spares a second process the same work.

        Entries are safe without it, as where locks are not supported.
        """
        import fcntl

        with open(os.path.join(self.locks, key), "a") as lock:
            with suppress(OSError):
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def note(self, key: str) -> Any:
        """A hint for finding an entry. It is never trusted."""
        with suppress(OSError, ValueError), open(os.path.join(self.notes, key), encoding="utf-8") as file:
            os.utime(file.name)
            return json.load(file)

    def write_note(self, key: str, value: object) -> None:
        """Keeps a hint for `note` to give."""
        with self.scratch() as scratch:
            with open(os.path.join(scratch, key), "w", encoding="utf-8") as file:
                json.dump(value, file)
            shutil.move(file.name, os.path.join(self.notes, key))


def about(entry: str) -> dict[str, Any]:
    """The description that an entry was committed with, and the hashes of its files."""
    with open(os.path.join(entry, ABOUT), encoding="utf-8") as file:
        return dict(json.load(file))


def _hashes(folder: str) -> dict[str, str]:
    return {name: edits.content_hash(os.path.join(folder, name)) for name in edits.files_in(folder) if name != ABOUT}
