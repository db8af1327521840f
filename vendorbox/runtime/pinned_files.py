"""Whether a project's copy of a pinned file is still that file, mostly without a hash of gigabytes."""

from __future__ import annotations

import os

from vendorbox.runtime import layout
from vendorbox.runtime.errors import BoxError

AS_FETCHED = 1_000_000_000  # the time that `sync` gives such a copy, so that a write into it shows
_LFS_POINTER = b"version https://git-lfs"


class PinnedCopy:
    """A pinned file of a box: the project's copy, which lies in a folder named by its hash, and where it is read."""

    def __init__(self, state_folder: str, place: str, seen_at: str | None = None) -> None:
        self.seen_at = seen_at  # its `to`, in the folder that is imported
        self._state_folder = state_folder
        self._stored = os.path.join(state_folder, place)
        self._sha256 = os.path.basename(os.path.dirname(place))
        self._hashed = ""

    def is_at(self, path: str) -> bool:
        """Whether the file at a path has the pinned bytes. One that was touched or copied is hashed, once."""
        try:
            found = os.stat(path)
            synced_at = layout.change_time(os.path.join(self._state_folder, layout.STATE))
            is_untouched = found.st_mtime == AS_FETCHED and layout.time_of(found) <= synced_at
            if is_untouched and os.path.exists(self._stored) and os.path.samestat(found, os.stat(self._stored)):
                return True
            stamp = _stamp(found)
            if stamp in (self._hashed, layout.text_of(self._note())):
                return True
            from vendorbox.runtime.edits import content_hash

            if content_hash(os.path.realpath(path)) != self._sha256:
                return False
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return False
        self._remember(stamp)
        return True

    def require_at(self, path: str, name: str, box: str) -> None:
        """Raises unless the file at a path has the pinned bytes."""
        if not os.path.isfile(path):
            raise BoxError(f"the file `{name}` of box `{box}` has not been fetched", hint="run `vendorbox sync`")
        if not self.is_at(path):
            raise BoxError(
                f"the file `{name}` of box `{box}` is no longer the pinned one: {path}",
                hint="run `vendorbox sync`, which puts it back and keeps what was written there; then start again",
            )

    def require_not_hidden(self, name: str, box: str) -> None:
        """Raises if a box that is being edited has other weights in this file's place.

        A Git LFS pointer may stay there, since nothing can load one in silence.
        """
        path = str(self.seen_at)
        if not os.path.isfile(path) or self.is_at(path):
            return
        with open(path, "rb") as file:
            if file.read(len(_LFS_POINTER)) != _LFS_POINTER:
                raise BoxError(
                    f"box `{box}` is being edited, and would read {path} in place of its pinned file `{name}`",
                    hint=f"move that out of the box and run `vendorbox sync`, or end with `vendorbox patch {box}`",
                )

    def vouch(self) -> None:
        """Notes that the project's copy, as it is now, has the pinned bytes."""
        self._remember(_stamp(os.stat(self._stored)))

    def _note(self) -> str:
        name = f"{self._sha256}-{os.path.basename(self._stored)}"[:200]
        return os.path.join(self._state_folder, layout.BYTECODE, "+files", name)  # no box can have that name

    def _remember(self, stamp: str) -> None:
        self._hashed = stamp
        if os.environ.get(layout.CHECK_VARIABLE):
            return
        try:
            os.makedirs(os.path.dirname(self._note()), exist_ok=True)
            with open(self._note(), "w") as note:
                note.write(stamp)
        except OSError:
            pass  # in a read-only project, each process hashes it


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
