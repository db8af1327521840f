"""Copies of a project's files that later work in it cannot change. Data and weights are shared."""

import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from vendorbox.project.hard_links import link_or_copy
from vendorbox.runtime import edits, trees
from vendorbox.sources.git import Git
from vendorbox.sources.listing import Listing, is_project_copy, list_folder
from vendorbox.sources.repository import Repository, append_line
from vendorbox.sources.worktree import Worktree

_LARGEST_COPY = 32 << 20
_CODE = (*trees.CODE_SUFFIXES, ".so", ".pyd")
_LEFT_OUT = (".git", ".vendorbox", "__pycache__")


class Freezer:
    """`moves` give the copy of each tree. `boxes` are copied whatever they hold, and `left_out` never."""

    def __init__(self, moves: Mapping[Path, Path], boxes: Collection[Path], left_out: Collection[Path]) -> None:
        self._moves = dict(sorted(moves.items(), key=lambda move: -len(move[0].parts)))
        self._boxes, self._left_out = boxes, left_out
        self._ways_to_boxes = {folder for box in boxes for folder in (box, *box.parents)}
        self.linked: list[Path] = []  # links in the copy that lead out of it
        self.turned: dict[Path, Path] = {}  # links whose text had to change, and their copies

    def copy_of(self, path: Path) -> Path | None:
        holder = next(filter(path.is_relative_to, self._moves), None)
        return holder and self._moves[holder] / path.relative_to(holder)

    def freeze_own(self, folder: Path) -> None:
        """The project, or a box outside it."""
        copy, before = self._moves[folder], len(self.linked)
        self._folder(folder, copy, list_folder(folder), in_box=folder in self._boxes)
        for link in self.linked[before:]:
            repository = Repository.around(link.parent)
            if repository and repository.top.is_relative_to(copy):
                repository.ignore(link)  # a pattern such as `data/` does not match a link

    def freeze_made(self, path: Path) -> None:
        """Something in the state's folder. It is checked against an inventory, so no folder becomes a link."""
        copy = self.copy_of(path)
        assert copy is not None
        if path.is_symlink():
            self._link(path, copy)
        elif path.is_dir():
            copy.mkdir(exist_ok=True)
            for entry in path.iterdir():
                self.freeze_made(entry)
        elif path.is_file():
            (link_or_copy if _is_large(path) else shutil.copy2)(path, copy)

    def _folder(self, folder: Path, copy: Path, listing: Listing, *, in_box: bool) -> None:
        copy.mkdir(parents=True, exist_ok=True)
        if Worktree(folder).exists() and Git(folder).ask("rev-parse", "--git-dir"):
            listing = list_folder(folder)
            clone_history(folder, copy)
        for path in sorted(folder.iterdir()):
            twin, is_tracked = copy / path.name, path in listing.tracked
            if path.name in _LEFT_OUT or path in self._left_out:
                continue
            if path in self._ways_to_boxes:
                self._folder(path, twin, listing, in_box=in_box or path in self._boxes)
            elif path.is_symlink():
                if not self._link(path, twin):
                    self.linked.append(twin)
            elif not os.access(path, os.R_OK):
                self._share(path, twin)
            elif path.is_file():
                self._file(path, twin, is_tracked)
            elif not path.is_dir() or (not is_tracked and not in_box and self._is_only_snapshots(path)):
                continue
            elif not is_tracked and _is_bulk(path, is_ignored=path in listing.ignored and not in_box):
                self._share(path, twin)
            else:
                self._folder(path, twin, listing, in_box=in_box)

    def _is_only_snapshots(self, folder: Path) -> bool:
        holds_this_one = any(folder in each.parents for each in self._left_out)
        entries = folder.iterdir() if holds_this_one else [folder]
        return all(each in self._left_out or is_project_copy(each) for each in entries)

    def _file(self, file: Path, copy: Path, is_tracked: bool) -> None:
        if not _is_large(file):
            shutil.copy2(file, copy)  # with its time, by which an overlay knows it
        elif is_tracked:
            link_or_copy(file, copy)
        else:
            try:
                os.link(file, copy)
            except OSError:
                self._share(file, copy)

    def _share(self, path: Path, copy: Path) -> None:
        copy.symlink_to(path, target_is_directory=path.is_dir())
        self.linked.append(copy)

    def _link(self, link: Path, copy: Path) -> bool:
        """It keeps its text where it can. False if it leads out of the copy."""
        text = os.readlink(link)
        target = Path(os.path.normpath(link.parent / text))
        twin = self.copy_of(target) or self.copy_of(target := Path(os.path.realpath(target.parent), target.name))
        if twin is None and not os.path.isabs(text) and link.exists():
            text = str(link.resolve())
        elif twin and twin != Path(os.path.normpath(copy.parent / text)):
            text = os.path.relpath(twin, copy.parent)
        copy.symlink_to(text, target_is_directory=link.is_dir())
        if text != os.readlink(link):
            self.turned[link] = copy
        return twin is not None or not link.exists()

    def redescribe(self, described: dict[str, object], original: Path) -> None:
        """Brings an inventory of the files in `original` up to date with the links that were turned."""
        for link, copy in self.turned.items():
            name = link.relative_to(original).as_posix() if link.is_relative_to(original) else ""
            if described.get(name):
                described[name] = edits.describe(str(copy))


def _is_large(file: Path) -> bool:
    return file.stat().st_size > _LARGEST_COPY and not file.name.endswith(_CODE)


def _is_bulk(folder: Path, *, is_ignored: bool) -> bool:
    return trees.is_data(str(folder)) or (folder / "conda-meta").is_dir() or (is_ignored and not _has_code(folder))


def _has_code(folder: Path) -> bool:
    """Only so deep, since a folder of runs keeps copies of scripts further down."""
    return any(any(folder.glob(pattern)) for pattern in ("*.py", "*.so", "*/__init__.py", "PKG-INFO"))


def clone_history(folder: Path, copy: Path) -> None:
    """A job that logs its commit must get the one that was frozen. Git links the objects where it can."""
    original, git = Git(folder), Git(copy)
    head, origin = original.commit_of("HEAD"), original.ask("config", "remote.origin.url")
    options = ["--quiet", "--bare", "--template=", "--origin=origin"]
    git("-c", "protocol.file.allow=always", "clone", *options, "--", folder, ".git", activity="copying git's history")
    git("config", "core.bare", "false")
    git("config", *(["remote.origin.url", origin] if origin else ["--remove-section", "remote.origin"]))
    if head:
        if git.commit_of("HEAD") != head:
            git("update-ref", "--no-deref", "HEAD", head)
        git("read-tree", "HEAD")
    with suppress(FileNotFoundError):
        append_line(copy / ".git/info/exclude", original.git_path("info/exclude").read_text("utf-8", "replace"))
