"""How an unpacked release differs from what was unpacked. For a checkout, git knows."""

from __future__ import annotations

import os

from vendorbox.runtime.stored_json import read_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def inventory_path(folder: str) -> str:
    """The file beside a folder that lists what vendorbox put into the folder."""
    return os.path.join(os.path.dirname(folder), "." + os.path.basename(folder) + ".json")


def is_bytecode(path: str) -> bool:
    """Whether a path is Python's cache, which appears wherever Python runs and is nobody's work."""
    parts = path.rstrip("/").split("/")
    return parts[-1] == "__pycache__" or (parts[-2:-1] == ["__pycache__"] and path.endswith(".pyc"))


def content_hash(path: str) -> str:
    """The SHA-256 of a file's bytes, or of where a link points."""
    import hashlib  # slow to load, and `use` mostly gets by with stamps

    if os.path.islink(path):
        return hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        for chunk in iter(lambda: file.read(1 << 20), b""):
            digest.update(chunk)
    return digest.hexdigest()


def files_in(folder: str) -> Iterator[str]:
    """The files and links below a folder, but for bytecode, as relative paths with forward slashes."""
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        prefix = "" if parent == folder else os.path.relpath(parent, folder).replace(os.sep, "/") + "/"
        yield from (prefix + name for name in files + links if not is_bytecode(prefix + name))


def stamp(path: str) -> list[int]:
    """A file's size and time. While those stay the same, it need not be hashed again."""
    status = os.lstat(path)
    return [status.st_size, status.st_mtime_ns]


def describe(path: str) -> dict[str, Any]:
    """A file's line in an inventory."""
    return {"stamp": stamp(path), "sha256": content_hash(path)}


def differs(path: str, before: dict[str, Any]) -> bool:
    """Whether a file's content is no longer what its line in an inventory describes."""
    return bool(stamp(path) != before["stamp"] and content_hash(path) != before["sha256"])


def changed_files(folder: str) -> list[str]:
    """Files that were edited, added or deleted. With no inventory, every file may be the user's."""
    unpacked = dict((read_json(inventory_path(folder)) or {}).get("files", {}))
    changed = []
    for name in files_in(folder):
        path = os.path.join(folder, name)
        before = unpacked.pop(name, None)
        if before is None or differs(path, before):
            changed.append(name)
    return sorted([*changed, *unpacked])
