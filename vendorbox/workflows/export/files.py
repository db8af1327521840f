"""Copies of a project's files for other people: what git tracks, what `sync` has added, and what is asked for."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vendorbox.runtime import trees
from vendorbox.runtime.outputs.place import is_outputs_folder
from vendorbox.runtime.privacy import is_secret_file
from vendorbox.sources.git.listing import FolderListing, is_project_copy, list_folder
from vendorbox.sources.git.worktree import Worktree
from vendorbox.support.copying import copy_file
from vendorbox.support.logins import copy_without_logins, lists_sources

_NEVER_PUBLISHED = (".git", ".gitmodules", ".vendorbox", ".venv", "__pycache__")
# Where there is no git to ask.
_SOURCE_SUFFIXES = (*trees.CODE_SUFFIXES, ".pyi", ".sh", ".yaml", ".yml", ".toml", ".cfg")
_SOURCE_PREFIXES = ("licence", "license", "unlicense", "copying", "notice", "readme", "requirements")
OUTPUT_FOLDERS = ("checkpoints", "lightning_logs", "logs", "mlruns", "multirun", "outputs", "runs", "wandb")


@dataclass(frozen=True)
class TreeToPublish:
    """The lab's code, or a box. Its names are paths from its top."""

    folder: Path  # what is imported, with links resolved
    original: Path  # what git knows, which differs from that for an overlay
    listing: FolderListing | None  # None where git tracks none of it
    is_box: bool
    added: Collection[Path] = ()  # names that count as tracked, such as those that a patch makes
    made: Collection[Path] = ()  # names of builds and pinned files, which may be links into the state's folder
    changed: Collection[Path] | None = None  # names that are not as their upstream published them; None for all
    apart: Collection[Path] = ()  # names that are published in another way, or are no part of it
    secret: Collection[Path] = ()  # names that are known to be

    def name_of(self, path: Path) -> Path | None:
        """A path's name in this tree, or None if it lies outside."""
        holder = next(filter(path.is_relative_to, (self.folder, self.original)), None)
        return holder and path.relative_to(holder)


class PublishedTree:
    """The copy of one tree in a release, with what was left out of it."""

    def __init__(self, tree: TreeToPublish, copy: Path, state: Path, included: Collection[Path]) -> None:
        """The names that are `included` are taken whatever they are."""
        self.tree = tree
        self._copy = copy
        self._state = state
        self._included = included
        self._wanted = {*tree.added, *tree.made}
        self._ways_to_included = {folder for name in included for folder in name.parents}
        self._ways_to_apart = {folder for name in tree.apart for folder in name.parents}
        self._ways_to_wanted = {folder for name in self._wanted for folder in name.parents}
        self._links: list[Path] = []
        self._copies: dict[Path, Path] = {}  # by real path
        self.left_out: list[Path] = []  # a folder stands for all in it
        self.secrets: list[Path] = []  # those of them that are left out as such

    def copy_files(self) -> None:
        """Copies the files that may be published. Links wait for `copy_links`."""
        self._copy.mkdir(parents=True, exist_ok=True)
        listing = self.tree.listing or list_folder(self.tree.original)
        self._copy_folder(Path(), listing, by_suffix=self.tree.listing is None)

    def copy_links(self, published: Sequence["PublishedTree"]) -> None:
        """Copies each link that leads to something in the release, once all trees' files are in place."""
        for name in self._links:
            real = Path(os.path.realpath(self._source(name)))
            copy = self._copy / name
            if target := next(filter(None, (each.copy_of(real) for each in published)), None):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.symlink_to(os.path.relpath(target, copy.parent), target_is_directory=target.is_dir())
            else:
                self.left_out.append(name)

    def copy_of(self, real: Path) -> Path | None:
        """Where a file or a folder of this tree is in the release, or None if it is not there."""
        name = self.tree.name_of(real)
        return self._copies.get(real) or (self._copy / name if name and (self._copy / name).is_dir() else None)

    def has(self, name: Path) -> bool:
        """Whether a name of this tree went into the release."""
        return os.path.lexists(self._copy / name)

    def _copy_folder(self, folder: Path, listing: FolderListing, *, by_suffix: bool) -> None:
        for name in self._names_in(folder, listing):
            path = self._source(name)
            original = self.tree.original / name
            is_known = original in listing.tracked or name in self._wanted
            if by_suffix and not is_known:
                is_known = path == self.tree.folder / name and not listing.ignores(original) and _is_source(path)
            is_taken = is_known or any(map(name.is_relative_to, self._included))
            is_followed = name in self._included or name in self._ways_to_included or not self._is_link(name)
            if path.is_dir() and is_followed:
                self._enter(name, listing, is_taken=is_taken, by_suffix=by_suffix and is_known)
            elif is_taken and not is_followed:
                self._links.append(name)
            elif is_taken and path.is_file():
                self._copy_file(name, is_tracked=original in listing.tracked)
            else:
                self.left_out.append(name)

    def _names_in(self, folder: Path, listing: FolderListing) -> Iterator[Path]:
        """What the overlay or the checkout has in a folder, without what a patch deletes."""
        tree = self.tree
        entries = {name for top in (tree.folder, tree.original) for name in _entries(top / folder)}
        for name in (folder / each for each in sorted(entries.difference(_NEVER_PUBLISHED))):
            is_known = tree.original / name in listing.tracked or name in self._wanted
            is_deleted = is_known and not os.path.lexists(tree.folder / name)
            if not is_deleted and name not in tree.apart:
                yield name

    def _enter(self, folder: Path, listing: FolderListing, *, is_taken: bool, by_suffix: bool) -> None:
        ways = (self._ways_to_included, self._ways_to_apart, self._ways_to_wanted)
        if not is_taken and not any(folder in each for each in ways):
            self.left_out.append(folder)
            return
        if is_taken and Worktree(self.tree.original / folder).exists():
            listing = list_folder(self.tree.original / folder)
            by_suffix = False
        self._copy_folder(folder, listing, by_suffix=by_suffix)

    def _source(self, name: Path) -> Path:
        path = self.tree.folder / name
        return path if os.path.lexists(path) else self.tree.original / name

    def _is_link(self, name: Path) -> bool:
        """Whether it is a link of the user's or of upstream's. An overlay's own links stand for their files."""
        path = self._source(name)
        original = self.tree.original / name
        if not path.is_symlink() or self._is_made(name):
            return False
        return original.is_symlink() or os.path.realpath(path) != os.path.realpath(original)

    def _is_made(self, name: Path) -> bool:
        return name in self.tree.made and Path(os.path.realpath(self._source(name))).is_relative_to(self._state)

    def _copy_file(self, name: Path, *, is_tracked: bool) -> None:
        tree = self.tree
        path = self._source(name)
        copy = self._copy / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if lists_sources(path) and not tree.is_box:
            copy_without_logins(path, copy)
        else:
            copy_file(path, copy)
        copy.chmod(copy.stat().st_mode | 0o200)
        is_upstreams = is_tracked and tree.changed is not None and name not in tree.changed
        is_vouched_for = is_upstreams or self._is_made(name) or name in self._included
        if not is_vouched_for and (name in tree.secret or is_secret_file(str(copy))):
            copy.unlink()
            self.left_out.append(name)
            self.secrets.append(name)
        else:
            self._copies |= dict.fromkeys([path.resolve(), tree.original / name], copy)


def _entries(folder: Path) -> list[str]:
    return os.listdir(folder) if folder.is_dir() else []


def _is_source(path: Path) -> bool:
    """A file that a programmer writes, or a folder that may hold some."""
    if path.name.startswith("."):
        return path.name == ".gitignore"
    if path.is_dir():
        is_output = path.name in OUTPUT_FOLDERS and not (path / "__init__.py").exists()
        is_output = is_output or is_outputs_folder(str(path))
        is_environment = (path / "conda-meta").is_dir()
        return not (is_output or is_environment or is_project_copy(path) or trees.is_data(str(path)))
    return path.name.endswith(_SOURCE_SUFFIXES) or path.name.lower().startswith(_SOURCE_PREFIXES)
