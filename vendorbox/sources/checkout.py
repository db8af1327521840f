"""A git box: a submodule under external/, with its own submodules."""

import os
from collections.abc import Collection
from functools import partial
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Pin, Submodule
from vendorbox.project.origins import Git as GitOrigin
from vendorbox.project.undo import Undo, remove_if_empty
from vendorbox.project.urls import without_credentials
from vendorbox.sources.condition import Condition
from vendorbox.sources.git import Git
from vendorbox.sources.mirror import Mirror, fetchable
from vendorbox.sources.repository import Repository, submodule_name
from vendorbox.sources.worktree import PARKING, Worktree, history_of_its_own


def pin_git(origin: GitOrigin, *, offline: bool) -> Pin:
    mirror = Mirror(origin.url, trusted=True, offline=offline)
    commit = mirror.resolve(origin.rev)
    return Pin(origin, commit, tuple(mirror.submodules(commit)))


class Checkout:
    """`known` are commits from earlier locks, which are upstream's even if no branch has them any more."""

    def __init__(self, folder: Path, repository: Repository | None, known: Collection[str] = ()) -> None:
        self.folder, self._repository, self._known = folder, repository, known
        self._top = Worktree(folder)

    def condition(self, pin: Pin) -> Condition:
        missing, moved, edits, at = False, False, list[str](), None
        for part in _parts(pin):
            tree = Worktree(self.folder / part.path)
            if not tree.exists():
                missing = True
                continue
            status = tree.status()
            at = at or status.head
            moved = moved or status.head != part.commit
            edits += [f"{part.path}/{name}".lstrip("/") for name in status.edits]
        return Condition(missing, moved, tuple(edits), at)

    def is_recorded(self, pin: Pin) -> bool:
        """Whether the lab's own git agrees with the lock."""
        top = _parts(pin)[0]
        url = without_credentials(top.url)
        return self._repository is not None and self._repository.is_registered(self.folder, url, top.commit)

    def holdings(self) -> list[str]:
        found, seen = [], set()
        for tree in [self._top, *self._top.inner()] if self._top.exists() else []:
            where = "" if tree is self._top else f"in {tree.folder.relative_to(self.folder).as_posix()}, "
            found += [where + holding for holding in tree.holdings(self._known)]
            seen.add(tree.git.git_path(".").resolve())
        if not seen and self.folder.is_dir() and any(self.folder.iterdir()):
            found.append("files in a folder that is not a git checkout")
        # A submodule that is not checked out still has its history.
        for store in _stores_from(top) if (top := self._own_store()) else []:
            if store.resolve() not in seen:
                held = history_of_its_own(Git(store.parent, store=store), self._known)
                found += [f"in {store}, {holding}" for holding in held]
        return found

    def _own_store(self) -> Path | None:
        if self._top.exists():
            return self._top.git.git_path(".").resolve()
        return self._repository.store_of(self.folder) if self._repository else None

    def fetch(self, pin: Pin, *, offline: bool) -> None:
        for part in _parts(pin):
            if not Worktree(self.folder / part.path).has(part.commit):
                _mirror(part, offline).provide(part.commit)

    def place(self, pin: Pin, undo: Undo, *, force: bool) -> None:
        """After `fetch`."""
        assert self._repository is not None
        parts = _parts(pin)
        wanted = {self.folder / part.path for part in parts}
        if self._top.exists() and self._top.git.commit_of("HEAD") != pin.commit:
            for tree in reversed(self._top.inner()):
                # Git would leave it behind, as untracked files.
                if tree.folder not in wanted and not Checkout(tree.folder, None, self._known).holdings():
                    undo.set_aside(tree.folder, self._repository.git.git_path(PARKING))
        for part in parts:
            tree = Worktree(self.folder / part.path)
            if not tree.exists():
                tree.create(self._store(part, parts), _mirror(part, offline=True), part.commit, undo)
            elif force or tree.git.commit_of("HEAD") != part.commit:
                tree.move(_mirror(part, offline=True), part.commit, undo, force=force)
        if self.condition(pin).state in ("missing", "moved"):
            raise VendorboxError(f"git did not bring {self.folder} to {pin}", hint="look at `git status` there")

    def record(self, pin: Pin, undo: Undo) -> None:
        assert self._repository is not None
        top = _parts(pin)[0]
        url = without_credentials(top.url)
        if self._top.git.ask("config", "remote.origin.url") == self._repository.url_of(self.folder):
            undo.keep(self._top.git.git_path("config"))  # otherwise the user has pointed it elsewhere
            self._top.git("config", "remote.origin.url", url)
        self._repository.register(self.folder, url, top.commit, undo)

    def remove(self, undo: Undo) -> None:
        """By renaming, so that a kill never leaves half a box, which would look like the user's edits."""
        folders, parking = [self.folder], self.folder.with_name(".discarded")
        if self._repository:
            store, parking = self._own_store(), self._repository.git.git_path(PARKING)
            if store and store.resolve().is_relative_to(self._repository.git.git_path("modules").resolve()):
                folders.append(store)
            self._repository.unregister(self.folder, undo)
        for folder in filter(os.path.lexists, folders):
            undo.set_aside(folder, parking)
            undo.on_success(partial(remove_if_empty, folder.parent))

    def _store(self, part: Submodule, parts: list[Submodule]) -> Path:
        assert self._repository is not None
        if not part.path:
            return self._repository.store_of(self.folder)
        above = max((p.path for p in parts if not p.path or part.path.startswith(p.path + "/")), key=len)
        parent = Git(self.folder / above)
        path = part.path.removeprefix(above).lstrip("/")
        name = submodule_name(parent.submodules("--file", ".gitmodules"), path)
        parent("config", f"submodule.{name}.url", part.url)
        parent("config", f"submodule.{name}.active", "true")
        return parent.git_path("modules") / name


def _parts(pin: Pin) -> list[Submodule]:
    """The box itself, with the path "", and then its submodules."""
    assert isinstance(pin.origin, GitOrigin)
    return [Submodule("", fetchable(pin.origin.url), str(pin.commit)), *pin.submodules]


def _mirror(part: Submodule, offline: bool) -> Mirror:
    return Mirror(part.url, trusted=not part.path, offline=offline)


def _stores_from(folder: Path) -> list[Path]:
    """A store, and those of its submodules. Their names may have slashes."""
    if (folder / "HEAD").is_file():
        return [folder, *_stores_from(folder / "modules")]
    return [store for child in folder.glob("*/") for store in _stores_from(child)]
