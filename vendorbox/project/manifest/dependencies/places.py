"""Where the paths in a pyproject.toml lead, in a project and in its snapshots."""

import os
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, unquote

from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime import layout
from vendorbox.support.files import read_text

IN_PROJECT = "file://${PROJECT_ROOT}/"  # uv fills it in
ORIGINAL = "original"  # a file that names the project of which this one is a snapshot


class Places:
    """Turns paths as they are written into files on this machine, and into the form that the lock keeps.

    A snapshot's pyproject.toml is its original's, so its paths start from the `origin` and are then led to the copies.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.copies = StateEntry.OUTSIDE.path_in(Path(layout.state_folder(str(root))))
        self.looked_at: set[Path] = set()  # every file and folder on which an answer has depended

    @cached_property
    def origin(self) -> Path:
        """The folder that the project's own paths start from."""
        note = self.copies / ORIGINAL
        return Path(os.fsdecode(note.read_bytes())) if note.is_file() else self.root

    def find(self, path: Path) -> Path:
        """Where an absolute path is to be read."""
        if path.is_relative_to(self.origin):
            found = self.root / path.relative_to(self.origin)
        else:
            found = path if self.origin == self.root else self.copy_of(path)
        self.looked_at.add(found)
        return found

    def locate(self, path: str) -> Path:
        """Where a path that the lock keeps is to be read."""
        return self.find(joined(self.origin, path))

    def copy_of(self, path: Path) -> Path:
        """Where a snapshot keeps a path that lies outside its original."""
        return self.copies / "files" / path.relative_to(path.anchor)

    def read(self, path: Path) -> str | None:
        """A file's text, or None if there is no such file."""
        file = self.find(path)
        return read_text(file) if file.is_file() else None

    def from_project(self, path: Path) -> str:
        """An absolute path as a path from the project."""
        return Path(os.path.relpath(path, self.origin)).as_posix()


def joined(folder: Path, path: str) -> Path:
    """A path from a folder, without `..`. As in uv, links are not followed."""
    return Path(os.path.normpath(folder / path))


def as_url(path: str) -> str:
    """The URL that the lock keeps for a path, which is absolute or starts from the project."""
    return Path(path).as_uri() if os.path.isabs(path) else IN_PROJECT + quote(path)


def path_in(url: str) -> str | None:
    """The path in a requirement's URL, such as `file:../tools` or `{root:uri}/tools`. None for any other URL."""
    address = url.partition("#")[0]
    for start in ("file:///${PROJECT_ROOT}", "file://${PROJECT_ROOT}", "${PROJECT_ROOT}", "{root:uri}"):
        if address.startswith(start):
            return "." + unquote(address.removeprefix(start))
    if "${" in address:  # another variable, which only uv expands
        return None
    if address.startswith("file:"):
        return unquote(address.removeprefix("file:").removeprefix("//localhost").removeprefix("//"))
    return None if ":" in address else address
