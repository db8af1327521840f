"""One git checkout, without its submodules: what it holds, and moving it to a commit."""

import logging
import os
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.undo import Undo
from vendorbox.runtime.edits import is_bytecode
from vendorbox.sources.condition import some
from vendorbox.sources.git import Git
from vendorbox.sources.mirror import PINS, Mirror

log = logging.getLogger(__name__)

_UPSTREAM_TAGS = "refs/vendorbox/tags"  # tells upstream's tags from the user's
_UPSTREAM = ("--remotes", "--glob=refs/vendorbox/*")


@dataclass(frozen=True)
class Status:
    head: str
    edits: tuple[str, ...]
    ignored: tuple[str, ...]


class Worktree:
    def __init__(self, folder: Path) -> None:
        self.folder, self.git = folder, Git(folder)

    def exists(self) -> bool:
        return (self.folder / ".git").exists()

    def has(self, commit: str) -> bool:
        return self.exists() and self.git.commit_of(commit) is not None

    def status(self, *, with_ignored: bool = False) -> Status:
        options = ["--porcelain=v2", "--branch", "--no-renames", "--untracked-files=all", "--ignore-submodules=all"]
        head, edits, ignored = "", list[str](), list[str]()
        for entry in self.git.entries("status", "-z", *options, *(["--ignored"] if with_ignored else [])):
            if entry.startswith("# branch.oid "):
                head = entry.split()[2]
            elif not entry.startswith("#"):
                path = entry.split(" ", {"1": 8, "u": 10}.get(entry[0], 1))[-1]
                if not is_bytecode(path):
                    (ignored if entry[0] == "!" else edits).append(path)
        return Status(head, tuple(edits), tuple(ignored))

    def holdings(self, pinned: Collection[str]) -> list[str]:
        """All in it that exists nowhere else."""
        status = self.status(with_ignored=True)
        found = [f"edited or new files: {some(status.edits)}"] if status.edits else []
        if status.ignored:
            found.append(f"files that git ignores: {some(status.ignored)}")
        return found + unpushed(self.git, pinned)

    def inner(self) -> list["Worktree"]:
        """Its submodules that are checked out, at every depth."""
        links = [e.partition("\t")[2] for e in self.git.entries("ls-files", "-s", "-z") if e.startswith("160000")]
        trees = [tree for link in links if (tree := Worktree(self.folder / link)).exists()]
        return [each for tree in trees for each in (tree, *tree.inner())]

    def create(self, store: Path, mirror: Mirror, commit: str, undo: Undo) -> None:
        """A store that is there already is used: it may hold stashes from before a `submodule deinit`."""
        if self.folder.is_symlink() or (self.folder.exists() and any(self.folder.iterdir())):
            raise VendorboxError(
                f"{self.folder} is in the way: it is not empty, and not a git checkout",
                hint="move it elsewhere, and run `vendorbox sync`",
            )
        undo.make_folder(self.folder)
        undo.make_folder(store)
        if not (store / "HEAD").exists():
            undo.on_failure(lambda: shutil.rmtree(store))
            Git(store)("init", "--quiet", "--bare")
        git = Git(self.folder, store=store)
        for key, value in (("bare", "false"), ("worktree", os.path.relpath(self.folder.resolve(), store.resolve()))):
            git("config", f"core.{key}", value)
        _fetch(git, mirror, commit)
        _keep_detached_work(git, commit)
        undo.on_failure(self._empty)
        git("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit, activity="checking out")
        # Last, since this file is what makes the folder count as a checkout.
        link = Path(os.path.relpath(store.resolve(), self.folder.resolve())).as_posix()
        (self.folder / ".git").write_bytes(os.fsencode(f"gitdir: {link}\n"))

    def move(self, mirror: Mirror, commit: str, undo: Undo, *, force: bool) -> None:
        """`force` discards edits and new files. Ignored files, stashes and branches stay even then."""
        if not self.has(commit):
            undo.keep(self.git.git_path("config"))
            _fetch(self.git, mirror, commit)
        if force:
            _keep_detached_work(self.git, commit)
        before = self.git.ask("symbolic-ref", "--quiet", "--short", "HEAD") or self.git.commit_of("HEAD")
        checkout = ["checkout", "--quiet", "--no-recurse-submodules"]
        self.git(*checkout, "--force" if force else "--no-overwrite-ignore", "--detach", commit)
        if force:
            self.git("clean", "--quiet", "--force", "-d")
        if before:
            undo.on_failure(lambda: self.git(*checkout, before, "--"))

    def _empty(self) -> None:
        shutil.rmtree(self.folder)
        self.folder.mkdir()


def _fetch(git: Git, mirror: Mirror, commit: str) -> None:
    git("config", "remote.origin.url", mirror.url)
    git("config", "--replace-all", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
    wanted = [
        "+refs/heads/*:refs/remotes/origin/*",
        f"+refs/tags/*:{_UPSTREAM_TAGS}/*",
        f"+{PINS}/{commit}:{PINS}/{commit}",
    ]
    options = ["--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--update-shallow"]
    git("-c", "protocol.file.allow=always", "fetch", *options, "--", mirror.folder, *wanted)


def _keep_detached_work(git: Git, commit: str) -> None:
    """Commits that only HEAD leads to would drop out of sight when it moves."""
    head = git.commit_of("HEAD")
    if head and git("rev-list", "-1", head, "--not", commit, "--branches", *_UPSTREAM):
        git("branch", "--force", f"kept-{head[:8]}", head)
        log.warning("the commits made in %s are now on its branch kept-%s", git.folder, head[:8])


def unpushed(git: Git, pinned: Collection[str]) -> list[str]:
    """Stashes, and commits that neither a remote nor a lock has."""
    found = ["a stash"] if git.commit_of("refs/stash") else []
    known = [*_UPSTREAM, *pinned]
    commits = git("rev-list", "--ignore-missing", "--abbrev-commit", "HEAD", "--branches", "--tags", "--not", *known)
    return [*found, f"commits that are not pushed: {some(commits.split())}"] if commits else found
