"""Whether a project's copy of a pinned file is still that file, mostly without a hash of gigabytes."""

from __future__ import annotations

import os

from vendorbox.runtime import layout
from vendorbox.runtime.errors import BoxError

AS_FETCHED = 1_000_000_000  # the time that `sync` gives such a copy, so that a write into it shows
LFS_POINTER = b"version https://git-lfs"
# Beside the copy of an archive, or for a folder. No copy can have these names.
TREE = "+tree"
LISTING = "+listing"


def copy_at(state_folder: str, place: str, seen_at: str | None = None) -> PinnedCopy | PinnedTree:
    """What vouches for the file or the tree at a place in the state folder."""
    kind = PinnedTree if os.path.basename(place) == TREE else PinnedCopy
    return kind(state_folder, place, seen_at)


class PinnedCopy:
    """A pinned file: the project's copy, which lies in a folder named by its hash, and where it is read."""

    def __init__(self, state_folder: str, place: str, seen_at: str | None = None, sha256: str = "") -> None:
        self.seen_at = seen_at  # its `to`, in the folder that is imported
        self._state_folder = state_folder
        self.stored = os.path.join(state_folder, place)
        self.sha256 = sha256 or os.path.basename(os.path.dirname(place))
        self._hashed = ""

    def is_at(self, path: str) -> bool:
        """Whether the file at a path has the pinned bytes. One that was touched or copied is hashed, once."""
        try:
            found = os.stat(path)
            synced_at = layout.change_time(os.path.join(self._state_folder, layout.STATE))
            is_untouched = found.st_mtime == AS_FETCHED and layout.time_of(found) <= synced_at
            if is_untouched and os.path.exists(self.stored) and os.path.samestat(found, os.stat(self.stored)):
                return True
            stamp = _stamp(found)
            if stamp in (self._hashed, layout.text_of(self._note())):
                return True
            from vendorbox.runtime.edits import content_hash

            if content_hash(os.path.realpath(path)) != self.sha256:
                return False
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return False
        self._remember(stamp)
        return True

    def members(self) -> dict[str, PinnedCopy]:
        """Itself, under the empty name, as if it were a tree of one file."""
        return {"": self}

    def seen_as(self, path: str) -> PinnedCopy | None:
        """This file, if it is the one that is read at a path."""
        return self if path == self.seen_at else None

    def require_at(self, path: str, name: str, box: str | None) -> None:
        """Raises unless the file at a path has the pinned bytes. With no `box`, it is the lab's own."""
        if not os.path.isfile(path):
            raise BoxError(f"{title_of(name, box)} has not been fetched", hint="run `vendorbox sync`")
        if not self.is_at(path):
            raise BoxError(
                f"{title_of(name, box)} is no longer the pinned one: {path}",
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
            if file.read(len(LFS_POINTER)) != LFS_POINTER:
                raise BoxError(
                    f"box `{box}` is being edited, and would read {path} in place of its pinned file `{name}`",
                    hint=f"move that out of the box and run `vendorbox sync`, or end with `vendorbox patch {box}`",
                )

    def vouch(self) -> None:
        """Notes that the project's copy, as it is now, has the pinned bytes."""
        self._remember(_stamp(os.stat(self.stored)))

    def _note(self) -> str:
        name = f"{self.sha256}-{os.path.basename(self.stored)}"[:200]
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


class PinnedTree:
    """An unpacked archive or a pinned folder. Each of its files is held to a hash in its listing."""

    def __init__(self, state_folder: str, place: str, seen_at: str | None = None) -> None:
        self.seen_at = seen_at
        self.stored = os.path.join(state_folder, place)
        self.listing = os.path.join(os.path.dirname(self.stored), LISTING)
        self._state_folder = state_folder
        self._place = place
        self._members: dict[str, PinnedCopy] = {}

    def members(self) -> dict[str, PinnedCopy]:
        """Its files, by their paths in it. There are none until it has been fetched."""
        if not self._members:
            self._members = {
                name: PinnedCopy(
                    self._state_folder,
                    os.path.join(self._place, name),
                    self.seen_at and os.path.join(self.seen_at, name),
                    sha256,
                )
                for name, sha256 in read_listing(self.listing).items()
            }
        return self._members

    def is_at(self, folder: str) -> bool:
        """Whether a folder has each of the files, with the pinned bytes. It may have others too."""
        members = self.members()
        return bool(members) and all(copy.is_at(os.path.join(folder, name)) for name, copy in members.items())

    def seen_as(self, path: str) -> PinnedCopy | None:
        """The one of its files that is read at a path, if any."""
        if self.seen_at is None or not path.startswith(self.seen_at + os.sep):
            return None
        return self.members().get(path[len(self.seen_at) + 1 :].replace(os.sep, "/"))

    def require_at(self, folder: str, name: str, box: str | None) -> None:
        """Raises unless a folder has each of the files, with the pinned bytes."""
        if not self.members():
            raise BoxError(f"{title_of(name, box)} has not been fetched", hint="run `vendorbox sync`")
        for member, copy in self.members().items():
            copy.require_at(os.path.join(folder, member), f"{name}/{member}", box)

    def require_not_hidden(self, name: str, box: str) -> None:
        """Raises if a box that is being edited has other files in the place of these."""
        for member, copy in self.members().items():
            copy.require_not_hidden(f"{name}/{member}", box)


def title_of(name: str, box: str | None) -> str:
    """How a message names a pinned file."""
    return f"the file `{name}` of box `{box}`" if box else f"the lab's file `{name}`"


def format_listing(hashes: dict[str, str]) -> bytes:
    """The listing of a tree, in the form that `sha256sum` prints. Manifests hold its hash, so it cannot change."""
    lines = [f"{hashes[name]}  {name}\n" for name in sorted(hashes)]
    for line in lines:
        if line.count("\n") > 1:
            raise BoxError(f"{line[66:-1]!r} has a line break in its name", hint="pin a copy without that file")
    return "".join(lines).encode("utf-8", "surrogateescape")


def read_listing(path: str) -> dict[str, str]:
    """The hash of each file of a tree, by its path. Empty if there is no listing."""
    try:
        with open(path, encoding="utf-8", errors="surrogateescape", newline="\n") as file:
            return {line[66:-1]: line[:64] for line in file}
    except (FileNotFoundError, NotADirectoryError):
        return {}


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
