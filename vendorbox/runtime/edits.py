"""How an unpacked release or an overlay differs from what vendorbox put there. For a checkout, git knows."""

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


class Inventory:
    """The list of what vendorbox put into an unpacked release or an overlay, which tells its files from the user's."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._fields = fields
        self.files: dict[str, Any] = fields.get("files", {})  # by name, as `describe` gives each
        self.archive_sha256: str | None = fields.get("sha256")  # of the file that a release was unpacked from
        self.commits: dict[str, str] = fields.get("commits", {})  # of a git box with no history, by submodule's path
        # An overlay's checkout as it was copied, by name: None for a folder, and False for what is only linked.
        self.sources: dict[str, Any] = fields.get("sources", {})
        # The hashes that an update of an overlay was about to give each file, if that update was cut off.
        self.on_the_way: dict[str, list[str]] = fields.get("on-the-way", {})

    @classmethod
    def read(cls, folder: str) -> Inventory:
        """The inventory of a folder. It is empty if the folder has none."""
        return cls(read_json(inventory_path(folder)) or {})

    @classmethod
    def of_release(cls, archive_sha256: str, files: dict[str, Any]) -> Inventory:
        """The inventory of a release that has just been unpacked."""
        return cls({"sha256": archive_sha256, "files": files})

    @classmethod
    def of_copy(cls, commits: dict[str, str], files: dict[str, Any]) -> Inventory:
        """The inventory of a git box with no history, whose files have been shown to be these commits'."""
        return cls({"commits": commits, "files": files})

    @classmethod
    def of_overlay(cls, files: dict[str, Any], sources: dict[str, Any]) -> Inventory:
        """The inventory of an overlay that is complete."""
        return cls({"files": files, "sources": sources})

    def during_update(self, coming: dict[str, str]) -> Inventory:
        """The inventory to store before an overlay's files get the hashes in `coming`. Old and new then both count."""
        on_the_way = {name: [*self.on_the_way.get(name, ()), digest] for name, digest in coming.items()}
        return Inventory({"files": self.files, "on-the-way": {**self.on_the_way, **on_the_way}})

    def hashes_of(self, name: str) -> list[str]:
        """The hashes with which a file is vendorbox's own, and not the user's work."""
        hashes = list(self.on_the_way.get(name, ()))
        if name in self.files:
            hashes.append(self.files[name]["sha256"])
        return hashes

    def as_json(self) -> dict[str, Any]:
        """The fields to store, with any changes that were made inside `files` and `sources`."""
        return self._fields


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
    return _changed_since(folder, Inventory.read(folder))


def changed_in_copy(folder: str, inventory: Inventory) -> list[str]:
    """As `changed_files`, for a git box with no history."""
    return [name for name in _changed_since(folder, inventory) if not is_gits(name)]


def is_gits(name: str) -> bool:
    """Whether a path is a `.git`, or lies in one. No commit has such a file."""
    return ".git" in name.split("/")


def _changed_since(folder: str, inventory: Inventory) -> list[str]:
    unpacked = dict(inventory.files)
    changed = []
    for name in files_in(folder):
        path = os.path.join(folder, name)
        before = unpacked.pop(name, None)
        if before is None or differs(path, before):
            changed.append(name)
    return sorted([*changed, *unpacked])
