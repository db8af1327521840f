"""What a box's outputs folder must hold, for a script to find there all that it would find in the box."""

from __future__ import annotations

import os
import stat

from vendorbox.runtime import edits, layout, trees
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.outputs.place import is_outputs_folder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping

    from vendorbox.runtime.boxes import Box

_MOST_ENTRIES = 10_000  # in a folder of data that is still copied
_NOT_COPIED = (*trees.LEFT_OUT, layout.COPY_RECORDS, layout.MANIFEST)  # with a manifest, the copy would be a project


class Contents:
    """A box's entries, by their paths from its top. Each folder comes before what it holds."""

    def __init__(self, box: Box, copy: str, data: Mapping[str, str], linked_before: Collection[str]) -> None:
        self.folders: list[str] = []
        self.files: dict[str, tuple[str, list[int]]] = {}  # the path of each, and what tells when it changes
        self.links: dict[str, str] = dict(data)  # the text of each
        self.firm = set(data)  # links that nothing may stand in for: data, pinned files and binaries
        self.too_large: list[str] = []  # links that stand for what is only too much to copy
        self._box = box
        self._copy = copy
        self._linked_before = linked_before
        self._own: set[str] | None = None
        self._pinned = {each.seen_at for copy in box.pinned_copies.values() for each in copy.members().values()}
        extensions = box.overlay and box.overlay.extensions
        self._built = {name for name in extensions.outputs if not name.endswith(".py")} if extensions else set()
        self._add_entries_of(box.folder, "")
        for name in data:
            parts = name.split("/")
            ways = ("/".join(parts[:depth]) for depth in range(1, len(parts)))
            self.folders += [way for way in ways if way not in self.folders]

    def is_own(self, name: str) -> bool:
        """Whether a file comes with the box's pin or its patches, and so is nobody's only copy."""
        return name in self._own_names()

    def _own_names(self) -> set[str]:
        if self._own is None:
            box = self._box
            self._own = set(_pinned_names(box))
            if box.overlay:
                inventory = edits.Inventory.read(box.overlay.folder)
                self._own.update(inventory.files.keys() - inventory.sources.keys())
        return self._own

    def _add_entries_of(self, folder: str, prefix: str) -> None:
        with os.scandir(folder) as listing:
            entries = list(listing)
        for entry in entries:
            name = prefix + entry.name
            if entry.name in _NOT_COPIED or name == layout.GIT_IGNORE or name in self.links:
                continue
            try:
                if name in self._built or entry.path in self._pinned:
                    self.firm.add(name)
                    self.links[name] = os.path.realpath(entry.path)
                elif entry.is_symlink():
                    self._add_link(name, entry.path)
                else:
                    self._add(name, entry.path)
            except FileNotFoundError:
                pass  # it has gone since the listing

    def _add_link(self, name: str, path: str) -> None:
        real = os.path.realpath(path)
        top = next((top for top in (self._box.folder, self._box.checkout) if layout.is_inside(real, top)), None)
        is_only_in_overlay = not os.path.lexists(os.path.join(self._box.checkout, name))
        if layout.is_inside(real, self._copy) or (is_only_in_overlay and _is_moved_output(real)):
            return
        if top is None:
            self.links[name] = real
        elif real == os.path.join(self._box.checkout, name):  # an overlay only links what is large or new
            self._add(name, real)
        else:
            self.links[name] = os.path.relpath(os.path.relpath(real, top), os.path.dirname(name) or ".")

    def _add(self, name: str, path: str) -> None:
        status = os.stat(path)
        is_folder = stat.S_ISDIR(status.st_mode)
        if not (is_folder or stat.S_ISREG(status.st_mode)) or not os.access(path, os.R_OK):
            self.links[name] = path
        elif not is_folder:
            self.files[name] = (path, [status.st_size, status.st_mtime_ns, status.st_ctime_ns])
        elif path in (self._copy, os.path.dirname(self._copy)) or is_outputs_folder(path):
            return  # the box holds the project
        elif self._is_too_large(name, path):
            self.links[name] = path
            self.too_large.append(name)
        else:
            self.folders.append(name)
            in_copy = os.path.join(self._copy, name)
            if name in self._linked_before or not os.path.islink(in_copy):  # a link of the user's leads to their files
                self._add_entries_of(path, name + "/")

    def _is_too_large(self, name: str, folder: str) -> bool:
        in_copy = os.path.join(self._copy, name)
        if os.path.isdir(in_copy) and not os.path.islink(in_copy):
            return False
        if name in self._linked_before and os.path.realpath(in_copy) == folder:
            return True
        if os.path.exists(os.path.join(folder, "pyvenv.cfg")):
            return True
        if not is_large_data_set(folder):
            return False
        return sum(each.startswith(name + "/") for each in self._own_names()) < _MOST_ENTRIES // 2


def _is_moved_output(path: str) -> bool:
    """Whether a link's target has gone, or lies among outputs, which may be those of a snapshot's original."""
    parts = path.split(os.sep)
    folders = (os.sep.join(parts[:depth]) for depth in range(2, len(parts)))
    return not os.path.exists(path) or any(map(is_outputs_folder, folders))


def is_large_data_set(folder: str) -> bool:
    """Whether a folder holds data, in too many files to copy."""
    if not (os.path.isdir(folder) and trees.is_data(folder)):
        return False
    count = 0
    for _, folders, files in os.walk(folder):
        count += len(folders) + len(files)
        if count > _MOST_ENTRIES:
            return True
    return False


def _pinned_names(box: Box) -> Collection[str]:
    """The files of a box's pin. A `path` box has none, nor has one that git cannot read, so none is taken for spare."""
    from vendorbox.runtime.pins.git_command import ask_git
    from vendorbox.runtime.pins.moves import inventory_of_copy

    if box.kind != "git":
        return edits.Inventory.read(box.checkout).files
    try:
        return ask_git(box.checkout, "--git-dir=.git", "ls-files", "-z", "--recurse-submodules").split("\0")
    except BoxError:
        return inventory_of_copy(box).files
