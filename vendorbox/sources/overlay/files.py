"""The files of an overlay. It is updated in place, since a job may be running in it and writing there."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vendorbox.errors import VendorboxError
from vendorbox.project.discarding import Discards
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.runtime import edits, layout, trees
from vendorbox.runtime.overlays import LARGE_FILE
from vendorbox.runtime.stored_json import read_json
from vendorbox.sources.condition import first_few
from vendorbox.sources.overlay.patches import apply_patch
from vendorbox.support.files import write_record
from vendorbox.support.moving import is_behind_link, is_file_or_link, remove_if_empty

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Staged:
    """A fresh copy of a checkout, with its patches."""

    folder: Path
    sources: dict[str, Any]  # by name, as each was in the checkout; None for a folder, False for what is only linked
    pin: str = ""

    def make_room(self, name: str) -> Path:
        """A free path. A linked folder on the way becomes one of links, or the file would land in the checkout."""
        for folder in (self.folder / parent for parent in reversed(Path(name).parents[:-1])):
            if folder.is_symlink() and folder.is_dir():
                real = folder.resolve()
                folder.unlink()
                folder.mkdir()
                for entry in real.iterdir():
                    (folder / entry.name).symlink_to(os.path.relpath(entry, folder.resolve()))
            elif os.path.lexists(folder) and not folder.is_dir():
                folder.unlink()
            folder.mkdir(exist_ok=True)
        (self.folder / name).unlink(missing_ok=True)
        return self.folder / name


def inventory_of(checkout: Path) -> dict[str, Any]:
    bare = {trees.FOLDER: None, trees.LINKED: False}
    return {
        name: bare[kind] if kind in bare else edits.describe(str(checkout / name))
        for name, kind in trees.walk(str(checkout), LARGE_FILE)
    }


@contextmanager
def staging(box: BoxSpec, checkout: Path, overlay: Path) -> Iterator[Staged]:
    """Beside the overlay, so that its relative links hold in both."""
    folder, top = overlay.with_name(f".{overlay.name}+new"), str(checkout.resolve())
    shutil.rmtree(folder, ignore_errors=True)
    try:
        sources = inventory_of(checkout)
        trees.copy_tree(top, str(folder), LARGE_FILE, relative=True)
        for patch in box.patches:
            apply_patch(patch, folder, box.name)
        yield Staged(folder, sources)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class OverlayFiles:
    def __init__(self, folder: Path) -> None:
        self._folder, self._inventory = folder, Path(edits.inventory_path(str(folder)))
        self._record = Path(layout.overlay_record(str(folder)))
        known = read_json(str(self._inventory)) or {}
        self._placed: dict[str, Any] = known.get("files", {})
        self._on_the_way: dict[str, list[str]] = known.get("on-the-way", {})  # hashes, if an update was cut off

    def clear(self, staged: Staged, discards: Discards) -> None:
        """Takes out the user's versions of files that the box has, or had. `update` must follow."""
        self._record.unlink(missing_ok=True)
        discards.take(self._folder, sorted(self._compare(staged)[2]))

    def update(self, staged: Staged, made: dict[str, Any], box: str) -> None:
        """`made` is written last, and marks it as complete."""
        new, found, theirs = self._compare(staged)
        kept = {name for name in theirs if new.get(name) in self._ours(name)}
        if lost := sorted(theirs - kept):
            raise VendorboxError(
                f"{self._folder} cannot be brought up to date, because it holds work of yours: {first_few(lost)}",
                hint=f"move that away, or run `vendorbox sync --force {box}`, which resets the box and keeps a copy",
            )
        in_the_way = [name for name in new if self._is_folder(name)]
        self._require_only_ours_in(in_the_way)
        self._record.unlink(missing_ok=True)
        changed = [name for name, digest in found.items() if digest != new.get(name) and name not in kept]
        on_the_way = {name: [*self._on_the_way.get(name, ()), new[name]] for name in changed if name in new}
        write_record(self._inventory, {"files": self._placed, "on-the-way": self._on_the_way | on_the_way})
        self._delete([name for name in changed if name not in new and found[name]])
        for name in in_the_way:
            shutil.rmtree(self._folder / name, ignore_errors=True)
        for parent, _, _ in os.walk(staged.folder):
            (self._folder / Path(parent).relative_to(staged.folder)).mkdir(parents=True, exist_ok=True)
        for name in (each for each in changed if each in new):
            os.replace(staged.folder / name, self._folder / name)
        files = {
            name: {"stamp": None if name in kept else edits.stamp(str(self._folder / name)), "sha256": digest}
            for name, digest in new.items()
        }
        write_record(self._inventory, {"files": files, "sources": staged.sources})
        write_record(self._record, made)

    def remove(self) -> None:
        self._record.unlink(missing_ok=True)
        self._delete([name for name in {*self._placed, *self._on_the_way} if self._hash_of(name) in self._ours(name)])
        if left := sorted(edits.files_in(str(self._folder))):
            log.warning(
                "%s holds files of yours, so it stays, and is yours to remove: %s", self._folder, first_few(left)
            )
        else:
            shutil.rmtree(self._folder, ignore_errors=True)
        self._inventory.unlink(missing_ok=True)

    def _compare(self, staged: Staged) -> tuple[dict[str, str], dict[str, str | None], set[str]]:
        """The hashes of what is to come and of what is there, and the files that someone else has written."""
        new = {name: edits.content_hash(str(staged.folder / name)) for name in edits.files_in(str(staged.folder))}
        found = {name: self._hash_of(name) for name in {*self._placed, *self._on_the_way, *new}}
        theirs = {name for name, digest in found.items() if digest not in (None, new.get(name), *self._ours(name))}
        return new, found, theirs

    def _is_folder(self, name: str) -> bool:
        return (
            (self._folder / name).is_dir()
            and not (self._folder / name).is_symlink()
            and not is_behind_link(self._folder, name)
        )

    def _require_only_ours_in(self, folders: list[str]) -> None:
        for folder in folders:
            inside = (f"{folder}/{name}" for name in edits.files_in(str(self._folder / folder)))
            if theirs := [name for name in inside if name not in self._placed and name not in self._on_the_way]:
                raise VendorboxError(
                    f"{self._folder / folder} is no longer a folder in the box, "
                    f"and holds work of yours: {first_few(theirs)}",
                    hint="move that elsewhere",
                )

    def _ours(self, name: str) -> list[str]:
        return [*self._on_the_way.get(name, ()), *([self._placed[name]["sha256"]] if name in self._placed else ())]

    def _hash_of(self, name: str) -> str | None:
        """None for what is absent, or lies behind a link, and so in the checkout."""
        path = self._folder / name
        if is_behind_link(self._folder, name) or not is_file_or_link(path):
            return None
        placed = self._placed.get(name)
        is_as_placed = placed and placed["stamp"] == edits.stamp(str(path))
        return str(placed["sha256"]) if placed and is_as_placed else edits.content_hash(str(path))

    def _delete(self, names: list[str]) -> None:
        for name in names:
            (self._folder / name).unlink()
            for parent in Path(name).parents[:-1]:
                remove_if_empty(self._folder / parent)
