"""Copies of a project's files that stand alone: no link leads out, and what git ignores stays behind."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from vendorbox.runtime import trees
from vendorbox.sources.listing import Listing, is_project_copy, list_folder
from vendorbox.sources.worktree import Worktree

_IMPORTED = (".py", ".so", ".pyd")
_NEVER_PUBLISHED = (".git", ".gitmodules", ".vendorbox", ".venv", "__pycache__")


class PublishedTree:
    """`folder` is the lab's or a box's, and `original` is what git knows of it: they differ for an overlay."""

    def __init__(
        self, folder: Path, original: Path, state: Path, *, is_box: bool, apart: Collection[Path] = ()
    ) -> None:
        self._folder, self._original, self._state = folder.resolve(), original.resolve(), state.resolve()
        self._is_box, self._apart = is_box, apart
        self.left_out: set[Path] = set()  # from the top, as all paths here
        self.untracked: list[Path] = []
        self.links: dict[Path, Path] = {}  # and their copies

    def copy_to(self, copy: Path) -> None:
        listing = Listing() if self._original.is_relative_to(self._state) else list_folder(self._original)
        self._copy_folder(Path(), copy, listing, None)

    def drop_dangling_links(self) -> None:
        """Once all trees are in place, since a link may lead from one into another."""
        for name, copy in self.links.items():
            if not copy.exists():
                copy.unlink()
                self.left_out.add(name)

    def _copy_folder(self, folder: Path, copy: Path, listing: Listing, ignored_above: Path | None) -> None:
        if folder.parts and Worktree(self._original / folder).exists():
            listing = list_folder(self._original / folder)
        if ignored_above is None:
            copy.mkdir(parents=True, exist_ok=True)
        for path in sorted((self._folder / folder).iterdir()):
            name, original = folder / path.name, self._original / folder / path.name
            ignored = ignored_above or (name if original in listing.ignored else None)
            if path.name in _NEVER_PUBLISHED or path in self._apart:
                continue
            if path.is_dir() and not original.is_symlink():  # an overlay only links a folder of data
                is_unwanted = not self._is_box and (ignored or (path not in listing.tracked and is_project_copy(path)))
                if is_unwanted or (path / "pyvenv.cfg").exists() or (ignored and trees.is_data(str(path))):
                    self.left_out.add(ignored or name)
                else:
                    self._copy_folder(name, copy / path.name, listing, ignored)
            elif ignored and not self._is_needed_though_ignored(path, original):
                self.left_out.add(ignored)
            else:
                copy.mkdir(parents=True, exist_ok=True)
                self._copy_file(name, copy / path.name)
                self.untracked += [name] * (original not in listing.tracked and name not in self.left_out)

    def _is_needed_though_ignored(self, path: Path, original: Path) -> bool:
        """A version.py that a box has generated, or whatever `sync` has put there."""
        is_added = not os.path.lexists(original) or self._is_made(Path(os.path.realpath(path)))
        return self._is_box and (is_added or path.name.endswith(_IMPORTED))

    def _is_made(self, real: Path) -> bool:
        """A pinned file, or a build that a live checkout links to."""
        is_own = real.is_relative_to(self._folder) and self._folder.is_relative_to(self._state)
        return real.is_relative_to(self._state) and not is_own

    def _copy_file(self, name: Path, copy: Path) -> None:
        path = self._folder / name
        real = Path(os.path.realpath(path))
        is_ours = real.is_relative_to(self._original) or real.is_relative_to(self._state)
        if path.is_symlink() and real.is_relative_to(self._folder) and not self._is_made(real):
            copy.symlink_to(os.path.relpath(real, path.parent), target_is_directory=real.is_dir())
            self.links[name] = copy
        elif real.is_file() and (is_ours or real.suffix in _IMPORTED):
            shutil.copy(real, copy)
            copy.chmod(copy.stat().st_mode | 0o200)
        else:
            self.left_out.add(name)
