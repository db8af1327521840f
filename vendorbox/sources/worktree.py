"""One git checkout, without its submodules: what it holds, and moving it to a commit."""

import logging
import os
import shutil
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.undo import Undo
from vendorbox.runtime.edits import is_bytecode
from vendorbox.sources.condition import some
from vendorbox.sources.git import Git, GitError
from vendorbox.sources.mirror import PINS, Mirror

log = logging.getLogger(__name__)

# Upstream's branches and tags are kept under refs/vendorbox/ too, which tells them from the user's.
_UPSTREAM = ("--remotes", "--glob=refs/vendorbox/*")
_UNPUSHED = "refs/vendorbox-unpushed"
_MOVING = "vendorbox-moving"  # holds both commits while a checkout is between them
PARKING = "vendorbox-discarded"  # in a git folder: what is deleted once a command has succeeded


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
        return self.exists() and self.git.has_whole(commit)

    def status(self, *, with_ignored: bool = False) -> Status:
        options = ["--porcelain=v2", "--branch", "--no-renames", "--untracked-files=all", "--ignore-submodules=all"]
        try:
            entries = self.git.entries("status", "-z", *options, *(["--ignored"] if with_ignored else []))
        except GitError as error:
            error.hint = "if its git folder is gone, as in a copied tree, move the box away and run `vendorbox sync`"
            raise
        head, edits, ignored = "", list[str](), list[str]()
        for entry in entries:
            if entry.startswith("# branch.oid "):
                head = entry.split()[2]
            elif not entry.startswith("#"):
                *facts, path = entry.split(" ", {"1": 8, "u": 10}.get(entry[0], 1))
                if not is_bytecode(path) and not self._is_as_committed(facts, path):
                    (ignored if entry[0] == "!" else edits).append(path)
        return Status(head, tuple(edits), tuple(ignored))

    def _is_as_committed(self, facts: list[str], path: str) -> bool:
        """Git calls a file modified for good if it was committed with line ends that .gitattributes forbids."""
        if facts[:2] != ["1", ".M"] or facts[4] != facts[5] or not (self.folder / path).is_file():
            return False
        return self.git("hash-object", "--no-filters", "--", path) == facts[7]

    def holdings(self, pinned: Collection[str]) -> list[str]:
        """All in it that exists nowhere else."""
        status = self.status(with_ignored=True)
        hidden = [entry[2:] for entry in self.git.entries("ls-files", "-v", "-z") if entry[0] in "hsS"]
        unseen = [link for link in self._links() if _has_loose_files(self.folder / link)]
        kinds = {
            "edited or new files": [*status.edits, *(f"{link}/" for link in unseen)],
            "files that git ignores": status.ignored,
            "files whose edits git was told to overlook": [name for name in hidden if (self.folder / name).exists()],
        }
        found = [f"{kind}: {some(names)}" for kind, names in kinds.items() if names]
        return found + history_of_its_own(self.git, pinned)

    def mark_if_unpushed(self, commit: str) -> None:
        """Being in a lock then does not make it count as upstream's."""
        if self.git("rev-list", "-1", commit, "--not", *_UPSTREAM):
            self.git("update-ref", f"{_UNPUSHED}/{commit}", commit)

    def inner(self) -> list["Worktree"]:
        """Its submodules that are checked out, at every depth."""
        trees = [tree for link in self._links() if (tree := Worktree(self.folder / link)).exists()]
        return [each for tree in trees for each in (tree, *tree.inner())]

    def _links(self) -> list[str]:
        return [
            each.partition("\t")[2] for each in self.git.entries("ls-files", "-s", "-z") if each.startswith("160000")
        ]

    def create(self, store: Path, mirror: Mirror, commit: str, undo: Undo) -> None:
        """A store that is there already is used: it may hold stashes from before a `submodule deinit`."""
        if self.folder.is_symlink() or _has_loose_files(self.folder):
            raise VendorboxError(
                f"{self.folder} is in the way: it is not empty, and not a git checkout",
                hint="move it elsewhere, and run `vendorbox sync`",
            )
        undo.make_folder(self.folder)
        undo.make_folder(store)
        if not (store / "HEAD").exists():
            undo.on_failure(lambda: shutil.rmtree(store))
        if not all((store / name).exists() for name in ("HEAD", "config", "objects/info")):
            Git(store)("init", "--quiet", "--bare", "--template=")
        staged = store / "vendorbox-new"  # it becomes the checkout in one step
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir()
        undo.on_failure(lambda: shutil.rmtree(staged, ignore_errors=True))
        git = Git(staged, store=store)
        git("config", "core.bare", "false")
        git("config", "core.worktree", os.path.relpath(self.folder.resolve(), store.resolve()))
        git("config", "remote.origin.url", mirror.url)
        git("config", "--replace-all", "remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*")
        _fetch(git, mirror, commit)
        _keep_detached_work(git, commit)
        _check_out(git, "--detach", commit)
        link = Path(os.path.relpath(store.resolve(), self.folder.resolve())).as_posix()
        (staged / ".git").write_bytes(os.fsencode(f"gitdir: {link}\n"))
        self.folder.rmdir()
        undo.on_failure(self._empty)
        shutil.move(staged, self.folder)

    def move(self, mirror: Mirror, commit: str, undo: Undo, *, force: bool) -> None:
        """The caller has looked at `holdings`, or `force` discards edits and new files. All else stays even then."""
        if not self.has(commit):
            _fetch(self.git, mirror, commit)
        status = self.status(with_ignored=True)
        self._refuse_to_overwrite(status.ignored, commit)
        if force:
            _keep_detached_work(self.git, commit)
        for name in status.edits:
            if os.path.lexists(self.folder / name) and not Worktree(self.folder / name).exists():
                undo.set_aside(self.folder / name, self.git.git_path(PARKING))
        before = self.git.ask("symbolic-ref", "--quiet", "--short", "HEAD") or self.git.commit_of("HEAD")
        if before:
            undo.on_failure(lambda: self._switch(before))
        self._switch("--detach", commit)

    def export(self, commit: str, folder: Path) -> None:
        """Through an index of its own: `git archive` would leave out what .gitattributes tells it to."""
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="vendorbox-") as scratch:
            index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
            self.git("read-tree", commit, env=index)
            self.git("checkout-index", "--all", f"--prefix={folder}/", env=index)

    def take_back_broken_move(self) -> None:
        """A file that is gone, or is the start of either commit's, is git's doing. Any other was edited since."""
        note = self.git.git_path(_MOVING)
        if note.exists() and len(commits := note.read_text().split()) == 2:
            self.git("reset", "--quiet")
            with tempfile.TemporaryDirectory(prefix="vendorbox-") as scratch:
                trees = [Path(scratch, side) for side in "ab"]
                for commit, tree in zip(commits, trees, strict=True):
                    self.export(commit, tree)
                for name in self.status().edits:
                    found, versions = _content(self.folder / name), [_content(tree / name) for tree in trees]
                    if any(each is not None and each.startswith(found or b"") for each in versions):
                        (self.folder / name).unlink(missing_ok=True)
            if deleted := self.git.entries("ls-files", "--deleted", "-z"):
                self.git("checkout-index", "--force", "--", *deleted)
        note.unlink(missing_ok=True)

    def _switch(self, *what: str) -> None:
        note = self.git.git_path(_MOVING)
        note.write_text(self.git("rev-parse", "HEAD", what[-1]))
        _check_out(self.git, *what)
        note.unlink()

    def _refuse_to_overwrite(self, ignored: Collection[str], commit: str) -> None:
        coming = set(self.git.entries("ls-tree", "-r", "-z", "--name-only", commit)) if ignored else set()
        folders = {parent.as_posix() for name in coming for parent in Path(name).parents}
        for name in ignored:
            if name in folders or coming.intersection(each.as_posix() for each in (Path(name), *Path(name).parents)):
                raise VendorboxError(
                    f"{self.folder / name} is yours, and the new commit has a file in its place",
                    hint="move it out of the box first",
                )

    def _empty(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(exist_ok=True)


def _content(path: Path) -> bytes | None:
    return os.fsencode(path.readlink()) if path.is_symlink() else path.read_bytes() if path.is_file() else None


def _has_loose_files(folder: Path) -> bool:
    return folder.is_dir() and not (folder / ".git").exists() and any(folder.iterdir())


def _check_out(git: Git, *what: str) -> None:
    git("checkout", "--quiet", "--force", "--no-recurse-submodules", *what, "--", activity="checking out")


def _fetch(git: Git, mirror: Mirror, commit: str) -> None:
    wanted = [f"+refs/{kind}/*:refs/vendorbox/{kind}/*" for kind in ("heads", "tags")]
    wanted.append(f"+{PINS}/{commit}:{PINS}/{commit}")
    if git.ask("config", "remote.origin.url") == mirror.url:  # the user may have pointed it at a fork
        wanted.append("+refs/heads/*:refs/remotes/origin/*")
    options = ["--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--update-shallow"]
    git("-c", "protocol.file.allow=always", "fetch", *options, "--", mirror.folder, *wanted)


def _keep_detached_work(git: Git, commit: str) -> None:
    """Commits that only HEAD leads to would drop out of sight when it moves."""
    head = git.commit_of("HEAD")
    if head and git("rev-list", "-1", head, "--not", commit, "--branches", *_UPSTREAM):
        git("branch", "--force", f"kept-{head[:8]}", head)
        log.warning("the commits made in %s are now on its branch kept-%s", git.folder, head[:8])


def history_of_its_own(git: Git, pinned: Collection[str]) -> list[str]:
    """Stashes, other working trees, and commits that neither a remote nor a lock has."""
    found = ["a stash"] if git.commit_of("refs/stash") else []
    if any(git.git_path("worktrees").glob("*")):
        found.append("another working tree, from `git worktree add`")
    starts = ["HEAD", "--branches", "--tags"]
    pinned = set(pinned).difference(git("for-each-ref", "--format=%(objectname)", _UNPUSHED).split())
    commits = git("rev-list", "--ignore-missing", "--abbrev-commit", *starts, "--not", *_UPSTREAM, *pinned).split()
    return [*found, f"commits that are not pushed: {some(commits)}"] if commits else found
