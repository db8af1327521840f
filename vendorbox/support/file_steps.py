"""The steps of a change that concern plain files and folders."""

import glob
import logging
import os
from dataclasses import dataclass
from pathlib import Path

from vendorbox.runtime import edits, layout
from vendorbox.support.files import bytes_of, write_atomically
from vendorbox.support.journal import Step
from vendorbox.support.moving import clear_transit, delete_whole, is_file_or_link, move_whole, remove_if_empty

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WroteFile(Step):
    """A file was written or deleted. In `before` and `after`, None stands for no file."""

    path: Path
    before: bytes | None
    after: bytes | None

    def take_back(self) -> None:
        real = self.path.resolve()
        for staged in real.parent.glob(f".{glob.escape(real.name)}.[0-9]*.tmp"):
            staged.unlink()
        found = bytes_of(self.path)
        if found == self.after:
            put_bytes(self.path, self.before)
        elif found != self.before and self.path.name != layout.MANIFEST:  # which is taken back line by line
            log.warning("%s was changed meanwhile, so it stays as it is", self.path)


@dataclass(frozen=True)
class MadeFolder(Step):
    """A folder was made. Taking that back removes it only if it is empty."""

    folder: Path

    def take_back(self) -> None:
        remove_if_empty(self.folder)


@dataclass(frozen=True)
class MadeOwnFolder(Step):
    """A folder was made in which nobody but vendorbox writes, so taking that back deletes all in it."""

    folder: Path

    def take_back(self) -> None:
        delete_whole(self.folder)


@dataclass(frozen=True)
class CopiedFile(Step):
    """A file was copied to a path that was free."""

    path: Path
    sha256: str

    def take_back(self) -> None:
        clear_transit(self.path)
        if is_file_or_link(self.path) and edits.content_hash(str(self.path)) == self.sha256:
            self.path.unlink()


@dataclass(frozen=True)
class Moved(Step):
    """A file or a folder was moved to a path that was free."""

    source: Path
    target: Path

    def take_back(self) -> None:
        clear_transit(self.source)
        clear_transit(self.target)
        if not os.path.lexists(self.target):
            return
        remove_if_empty(self.source)
        if not os.path.lexists(self.source) and not _has_file_on_the_way(self.source):
            move_whole(self.target, self.source)
        elif _are_alike(self.source, self.target):  # cut off on the way between two file systems
            delete_whole(self.target)
        else:
            log.warning("%s was changed meanwhile. What it was before is kept as %s", self.source, self.target)


@dataclass(frozen=True)
class SetAside(Moved):
    """A file or a folder was moved into a parking folder, to be deleted once the change has succeeded."""

    def take_back(self) -> None:
        super().take_back()
        self._tidy()

    def finish(self) -> None:
        delete_whole(self.target)
        self._tidy()

    def _tidy(self) -> None:
        remove_if_empty(self.target.parent)
        remove_if_empty(self.target.parent.parent)


@dataclass(frozen=True)
class Emptied(Step):
    """A folder that goes if the change leaves nothing in it."""

    folder: Path

    def finish(self) -> None:
        remove_if_empty(self.folder)


@dataclass(frozen=True)
class Notice(Step):
    """What the user must hear if the change succeeds, even from the next command."""

    text: str

    def finish(self) -> None:
        log.warning("%s", self.text)


def put_bytes(path: Path, data: bytes | None) -> None:
    """Writes a file in one step, or deletes it if `data` is None."""
    if data is None:
        path.unlink(missing_ok=True)
    else:
        write_atomically(path, data)


def _has_file_on_the_way(path: Path) -> bool:
    return any(os.path.lexists(parent) and not parent.is_dir() for parent in path.parents)


def _are_alike(first: Path, second: Path) -> bool:
    return _hashes(first) == _hashes(second)


def _hashes(path: Path) -> dict[str, str]:
    names = edits.files_in(str(path)) if path.is_dir() and not path.is_symlink() else ["."]
    return {name: edits.content_hash(str(path / name)) for name in names}
