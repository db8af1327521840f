"""The copy of a box in its outputs folder. It is updated in place, since jobs may be running and writing there.

Links would not do: a write goes through one, and so does `Path(__file__).resolve()`.
"""

from __future__ import annotations

import os
import time

from vendorbox.runtime import edits, layout, trees
from vendorbox.runtime.outputs.data import link_text, replace_with_link
from vendorbox.runtime.stored_json import STATE_VERSION, read_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vendorbox.runtime.outputs.contents import Contents

_AN_HOUR = 3600 * 10**9
_SMALL_FILE = 4 << 20
_MOST_BYTES = 2 << 30  # of files that do not come with the box's pin


class BoxCopy:
    """Places, replaces and removes the box's files in one outputs folder. What a run has written is never lost."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._staged = os.path.join(folder, layout.COPY_RECORDS, f"staged-{os.getpid()}")
        self._record_file = os.path.join(folder, layout.COPY_RECORDS, layout.COPY_RECORD)
        self._record = read_json(self._record_file) or {}
        # Each file's `sha256` in the box, what tells a change in its `source`, the `stamp` of its copy, and `is_own`.
        self.files: dict[str, dict[str, Any]] = dict(self._record.get("files", {}))
        self.links: dict[str, str] = dict(self._record.get("links", {}))
        self.source: str | None = self._record.get("source")
        self.set_aside: dict[str, str] = {}  # the new name of each
        self.left_behind: list[str] = []  # files that the box no longer has, and that may exist nowhere else
        self.newly_linked: list[str] = []  # for their size

    def update(self, contents: Contents, source: str) -> None:
        """Makes the copy equal to the box, but for what runs have written. The record comes last."""
        self._remove_leftovers()
        self._link_what_is_too_much(contents)
        self.newly_linked = [name for name in contents.too_large if name not in self.links]
        folders = {"", *contents.folders}
        for name in [name for name in self.links if name not in contents.links]:
            if self._is_reached(name) and link_text(self._path(name)) == self.links[name]:
                os.unlink(self._path(name))
            del self.links[name]
        for name in [name for name in self.files if name not in contents.files]:
            self._withdraw(name, folder_stays=os.path.dirname(name) in folders)
        for name in reversed(self._record.get("folders", ())):
            if name not in folders and self._is_reached(name) and _is_empty_folder(self._path(name)):
                os.rmdir(self._path(name))  # Python would import it as a namespace package
        for name in contents.folders:
            self._make_folder(name)
        for name in contents.files:
            self._place_file(name, contents)
        for name, text in contents.links.items():
            self._place_link(name, text, is_firm=name in contents.firm)
        self._save({"source": source, "files": self.files, "links": self.links, "folders": sorted(contents.folders)})

    def is_untouched(self, name: str) -> bool:
        """Whether the file or link at a name is the box's, as it was placed."""
        path = self._path(name)
        if os.path.islink(path):
            return link_text(path) == self.links.get(name)
        return name in self.files and os.path.isfile(path) and not edits.differs(path, self.files[name])

    def _path(self, name: str) -> str:
        return f"{self._folder}{os.sep}{name}"

    def _is_reached(self, name: str) -> bool:
        """Whether no link lies on the way to a name. Behind one are the user's own files."""
        parent = os.path.dirname(self._path(name))
        return os.path.realpath(parent) == os.path.normpath(parent)

    def _remove_leftovers(self) -> None:
        """Deletes what a killed update was copying. With no locks, another job may still be at work on a newer file."""
        records = os.path.dirname(self._staged)
        for path in (os.path.join(records, name) for name in os.listdir(records) if name.startswith("staged-")):
            if path == self._staged or layout.change_time(path) < time.time_ns() - _AN_HOUR:
                os.unlink(path)

    def _link_what_is_too_much(self, contents: Contents) -> None:
        """Turns files that someone has put into the box into links, once there are too many bytes of them."""

        def worth(name: str) -> tuple[bool, int]:
            size, written, _ = contents.files[name][1]
            return size > _SMALL_FILE, -written  # the newest is the likeliest to be written again

        total = 0
        for name in sorted((name for name in contents.files if name not in self.files), key=worth):
            path, (size, _, _) = contents.files[name]
            if name.endswith(trees.CODE_SUFFIXES):
                continue
            if self.links.get(name) != path and (total + size <= _MOST_BYTES or contents.is_own(name)):
                total += 0 if contents.is_own(name) else size
                continue
            del contents.files[name]
            contents.links[name] = path
            contents.too_large.append(name)

    def _withdraw(self, name: str, *, folder_stays: bool) -> None:
        path = self._path(name)
        if self._is_reached(name) and os.path.isfile(path) and not os.path.islink(path):
            is_source = folder_stays and trees.has_code([name])
            if (self.files[name]["is_own"] or is_source) and self.is_untouched(name):
                os.unlink(path)
            elif name.endswith(".py"):  # which would still be imported
                self._move_aside(name)
            elif self.is_untouched(name):
                self.left_behind.append(name)
        del self.files[name]

    def _make_folder(self, name: str) -> None:
        path = self._path(name)
        if not (os.path.isdir(path) or os.path.islink(path)) and self._is_reached(name):
            self._move_aside(name)
            os.makedirs(path, exist_ok=True)

    def _place_file(self, name: str, contents: Contents) -> None:
        source, described = contents.files[name]
        path = self._path(name)
        placed = self.files.get(name)
        is_code = name.endswith(trees.CODE_SUFFIXES)  # which must be the box's, whatever was done to its copy
        try:
            stamp = edits.stamp(path)
        except FileNotFoundError:
            stamp = None
        if stamp and placed and placed["source"] == described and (stamp == placed["stamp"] or not is_code):
            return
        digest = edits.content_hash(source)
        mode = os.stat(source).st_mode & 0o777 | 0o200  # the project may be read-only
        if self.is_untouched(name) and not os.path.islink(path) and os.stat(path).st_mode & 0o777 != mode:
            os.chmod(path, mode)
        if stamp and placed and placed["sha256"] == digest and not is_code:
            self.files[name] = {**placed, "source": described}
            return
        if not (stamp and os.path.isfile(path) and edits.content_hash(path) == digest):
            import shutil

            shutil.copy2(source, self._staged)
            os.chmod(self._staged, mode)
            if not self.is_untouched(name):
                self._move_aside(name)
            os.replace(self._staged, path)
        is_own = contents.is_own(name)
        self.files[name] = {"sha256": digest, "source": described, "stamp": edits.stamp(path), "is_own": is_own}

    def _place_link(self, name: str, text: str, *, is_firm: bool) -> None:
        path = self._path(name)
        if link_text(path) != text and self._is_reached(name):
            if os.path.lexists(path) and not self.is_untouched(name):
                if not is_firm:
                    return  # a run has put something else there
                self._move_aside(name)
            replace_with_link(path, text, self._staged)
        self.links[name] = text

    def _move_aside(self, name: str) -> None:
        path = self._path(name)
        if _is_empty_folder(path):
            os.rmdir(path)
        elif os.path.lexists(path):
            number = 1
            while os.path.lexists(f"{path}.kept-{number}"):
                number += 1
            os.rename(path, f"{path}.kept-{number}")
            self.set_aside[name] = f"{name}.kept-{number}"

    def _save(self, fields: dict[str, Any]) -> None:
        record = {"version": STATE_VERSION, **fields}
        if record != self._record:
            import json

            with open(self._staged, "w", encoding="utf-8") as file:
                file.write(json.dumps(record))
            os.replace(self._staged, self._record_file)


def _is_empty_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path) and not os.listdir(path)
