"""What git makes of the files in a folder."""

import os
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from vendorbox.runtime import layout, standalone
from vendorbox.sources.git.command import Git
from vendorbox.sources.git.errors import GitError
from vendorbox.sources.git.repository import Repository


@dataclass(frozen=True)
class FolderListing:
    """Which paths in a folder git tracks, and which it ignores."""

    tracked: frozenset[Path] = frozenset()  # files, and every folder above one
    ignored: frozenset[Path] = frozenset()  # a folder stands for all in it

    @classmethod
    def of(cls, files: Collection[Path], ignored: Collection[Path] = ()) -> "FolderListing":
        """The listing for these tracked files and ignored paths."""
        above = {each for parent in {file.parent for file in files} for each in (parent, *parent.parents)}
        return cls(frozenset({*files, *above}), frozenset(ignored))

    def ignores(self, path: Path) -> bool:
        """Whether git ignores a path, or a folder above it, and tracks nothing there."""
        return path not in self.tracked and not self.ignored.isdisjoint((path, *path.parents))


def list_folder(folder: Path) -> FolderListing:
    """Asks git what it tracks and ignores in a folder.

    Outside a repository, the folder's .gitignore files still count.
    """
    real = folder.resolve()
    try:
        repository = Repository.around(real)
        if repository and (repository.top == real or not repository.ignores(real)):
            return _listing(Git(real, exact=False), folder)
    except GitError:
        if not (folder / ".git").is_file():  # which leads nowhere in the copy of a submodule
            raise
    with tempfile.TemporaryDirectory(prefix="vendorbox-") as store:
        Git(Path(store)).start_store()
        return _listing(Git(real, store=Path(store)), folder)


def is_project_copy(folder: Path) -> bool:
    """Whether a folder is an earlier snapshot or release, which the next must not take along."""
    return any(os.path.isfile(folder / mark) for mark in (layout.MANIFEST, standalone.RECORD))


def _listing(git: Git, folder: Path) -> FolderListing:
    files = [folder / name for name in git.entries("ls-files", "-z")]
    ignored = git.entries("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return FolderListing.of(files, [folder / name for name in ignored])
