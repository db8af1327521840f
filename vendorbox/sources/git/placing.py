"""Makes one git checkout, or moves it to a commit, in steps that can be taken back after a kill."""

import logging
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.discarding import Discards
from vendorbox.runtime.pinned.lfs import WITHOUT_LFS
from vendorbox.sources.git.command import ALLOW_LOCAL, Git, object_format_of, reading_from
from vendorbox.sources.git.errors import GitError
from vendorbox.sources.git.history import History
from vendorbox.sources.git.lfs.filling import HadLfsFiles, fill_part, real_files
from vendorbox.sources.git.mirror import PINS, Mirror
from vendorbox.sources.git.submodules import GITLINK
from vendorbox.sources.git.undo_steps import ConfigFile, ResetIndex, has_staged
from vendorbox.sources.git.worktree import UPSTREAM, Worktree, export_commit, has_loose_files, unsaved_history
from vendorbox.support.file_steps import MadeOwnFolder
from vendorbox.support.files import bytes_of
from vendorbox.support.journal import Step
from vendorbox.support.moving import clear_transit, delete_whole, is_file_or_link, move_whole
from vendorbox.support.text import first_few
from vendorbox.support.undo import Undo

log = logging.getLogger(__name__)

_MOVING = "vendorbox-moving"  # in a git folder: holds both commits while the checkout is between them


def create(tree: Worktree, store: Path, mirror: Mirror, commit: str, undo: Undo, *, is_known: bool) -> None:
    """Makes a checkout of a commit from a mirror, with its history in `store`.

    A store that is there already is used: it may hold stashes from before a `submodule deinit`. If the submodule
    `is_known`, that store keeps its remote, which the user may have pointed at a fork.
    """
    folder = tree.folder
    if folder.is_symlink() or has_loose_files(folder):
        raise VendorboxError(
            f"{folder} is in the way: it is not empty, and not a git checkout",
            hint="move it elsewhere, and run `vendorbox sync`",
        )
    undo.make_folder(folder)
    undo.make_folder(store.parent)
    is_new = not store.exists()
    if is_new:
        undo.record(MadeStore(store, folder, commit))
        store.mkdir()
    if not all((store / name).exists() for name in ("HEAD", "config", "objects/info")):
        Git(store).start_store(object_format_of(commit))
    settings = ConfigFile(store / "config")
    for key, value in {
        "core.bare": "false",
        "core.worktree": os.path.relpath(folder.resolve(), store.resolve()),
        "remote.origin.url": mirror.url,
        "remote.origin.fetch": "+refs/heads/*:refs/remotes/origin/*",
    }.items():
        if is_new:
            settings.put(key, [value])
        elif key.startswith("core.") or not (is_known and settings.values(key)):
            settings.change(key, value, undo)
    staged = store / "vendorbox-new"  # it becomes the checkout in one step
    undo.record(MadeOwnFolder(staged))
    delete_whole(staged)
    staged.mkdir()
    git = Git(staged, store=store)
    _fetch(git, mirror, commit)
    _keep_detached_work(git, commit)
    _check_out(git, "--force", "--detach", commit)
    (staged / ".git").write_bytes(link_to(store, folder))
    undo.record(MadeCheckout(folder, commit))
    folder.rmdir()
    move_whole(staged, folder)


def link_to(store: Path, folder: Path) -> bytes:
    """The `.git` file of a checkout in that folder."""
    return os.fsencode(f"gitdir: {Path(os.path.relpath(store.resolve(), folder.resolve())).as_posix()}\n")


@dataclass(frozen=True)
class MadeStore(Step):
    """A checkout's git folder was made. Taking that back keeps one that holds work of the user's."""

    store: Path
    folder: Path
    commit: str

    def take_back(self) -> None:
        git = Git(self.store.parent, store=self.store)
        if not Worktree(self.folder).exists():
            has_history = self.store.is_dir() and git.commit_of("HEAD")
            if not (has_history and unsaved_history(git, [self.commit])):
                delete_whole(self.store)


@dataclass(frozen=True)
class MadeCheckout(Step):
    """A checkout was made. Taking that back keeps one that holds work of the user's."""

    folder: Path
    commit: str

    def take_back(self) -> None:
        tree = Worktree(self.folder)
        clear_transit(self.folder)
        if tree.exists() and (tree.submodule_trees() or tree.unsaved_work([self.commit])):
            log.warning("%s holds work of yours by now, so it stays, and is yours to remove", self.folder)
        elif tree.exists():
            delete_whole(self.folder)
        if self.folder.parent.is_dir():
            self.folder.mkdir(exist_ok=True)  # as git leaves a submodule that is not checked out


def move(tree: Worktree, mirror: Mirror, commit: str, undo: Undo, discards: Discards | None) -> None:
    """Moves a checkout to a commit.

    Edits and new files stop that, unless `discards` takes them. All else stays even then.
    """
    if not tree.has(commit):
        _fetch(tree.git, mirror, commit)
    _refuse_to_overwrite(tree, commit)
    cleared: list[str] = []
    if discards:
        _keep_detached_work(tree.git, commit)
        tree.stop_overlooking()
        cleared = _to_clear(tree, commit)
        unstage(tree, undo, discards)
        discards.take(tree.folder, cleared)
    if lfs_files := real_files(tree):
        undo.record(HadLfsFiles(tree.folder, lfs_files))
    before = tree.git.ask("symbolic-ref", "--quiet", "--short", "HEAD") or tree.git.commit_of("HEAD")
    undo.record(MovedCheckout(tree.folder, before, commit, cleared))
    if not _switch(tree, "--detach", commit, refills=bool(cleared)):
        raise VendorboxError(
            f"{tree.folder} was edited while this command ran: {first_few(tree.status().edits)}",
            hint="that edit is kept; run the command again",
        )
    fill_part(tree.folder, lfs_files)  # git writes a pointer for one whose time has changed, as in a copied project


def _to_clear(tree: Worktree, commit: str) -> list[str]:
    """The edits and new files for --force to take.

    A repository inside the checkout stays, unless the commit has files in its place.
    """
    names = [name.rstrip("/") for name in (*tree.status().edits, *tree.unseen())]
    inner = [each.folder.relative_to(tree.folder).as_posix() for each in tree.submodule_trees()]
    inner += [name for name in names if Worktree(tree.folder / name).exists()]
    return list(dict.fromkeys([*(name for name in names if name not in inner), *_overwritten(tree, commit, inner)]))


def unstage(tree: Worktree, undo: Undo, discards: Discards) -> None:
    """Resets the index. A version of a file that only the index has is kept."""
    git = tree.git
    if not has_staged(git):
        return
    names = ("--name-only", "--no-renames", "--ignore-submodules", "-z")
    if set(git.entries("diff", "--cached", *names)).intersection(git.entries(*WITHOUT_LFS, "diff", *names)):
        with tempfile.TemporaryDirectory(prefix="vendorbox-") as scratch:
            patch = Path(scratch, "patch")
            git("diff-index", "--cached", "--binary", f"--output={patch}", "HEAD", "--")
            discards.keep_staged(tree.folder, patch.read_bytes())
    if staged := git.ask("write-tree"):  # not in a conflict
        undo.record(ResetIndex(tree.folder, git("rev-parse", "HEAD"), staged))
    git(*WITHOUT_LFS, "reset", "--quiet")


@dataclass(frozen=True)
class MovedCheckout(Step):
    """A checkout was moved to another commit."""

    folder: Path
    before: str | None  # a branch or a commit
    commit: str
    cleared: list[str]  # where the user's versions are to come back

    def take_back(self) -> None:
        tree = Worktree(self.folder)
        if not (tree.exists() and self.before):
            return
        take_back_broken_move(tree)
        if tree.git.commit_of("HEAD") == self.commit and not _switch_back(tree, self.before):
            log.warning("%s was edited at its new commit, so it stays at that commit", self.folder)
            return
        edits = tree.status().edits
        for name in set(tree.git.entries("ls-files", "-z")).intersection(self.cleared).difference(edits):
            if is_file_or_link(self.folder / name):
                (self.folder / name).unlink()


def _switch_back(tree: Worktree, before: str) -> bool:
    commit = tree.git.commit_of(before)
    return commit is not None and not _ignored_in_the_way(tree, commit) and _switch(tree, before)


def _switch(tree: Worktree, *what: str, refills: bool = False) -> bool:
    """Checks out a revision, under a note that lets the next command clear up after a kill.

    False if git would have to overwrite an edit. With `refills`, files that are gone come back.
    """
    note = tree.git.git_path(_MOVING)
    note.write_text(tree.git("rev-parse", "HEAD", f"{what[-1]}^{{commit}}"))
    if refills:
        _refill(tree)
    try:
        _check_out(tree.git, *what)
    except GitError as error:
        if "would be overwritten" not in error.reason and "would lose untracked files" not in error.reason:
            raise
        if tree.status().edits or tree.unseen():
            note.unlink()
            return False
        _check_out(tree.git, "--force", *what)  # git also minds bytecode, and line ends that were committed wrongly
    note.unlink()
    return True


def _refill(tree: Worktree) -> None:
    if deleted := tree.git.entries("ls-files", "--deleted", "-z"):
        tree.git(*WITHOUT_LFS, "checkout-index", "--force", "--index", "--", *deleted)


def take_back_broken_move(tree: Worktree) -> None:
    """Repairs a checkout that a kill left between two commits.

    A file that is gone, or is the start of either commit's, is git's doing. Any other was edited since.
    """
    note = tree.git.git_path(_MOVING)
    if note.exists() and len(commits := note.read_text().split()) == 2:
        tree.git(*WITHOUT_LFS, "reset", "--quiet")
        with tempfile.TemporaryDirectory(prefix="vendorbox-") as scratch:
            sides = [Path(scratch, side) for side in "ab"]
            for commit, side in zip(commits, sides, strict=True):
                export_commit(tree.git, commit, side)
            for name in tree.status().edits:
                found = _content(tree.folder / name)
                versions = [_content(side / name) for side in sides]
                if any(each is not None and each.startswith(found or b"") for each in versions):
                    (tree.folder / name).unlink(missing_ok=True)
        _refill(tree)
    note.unlink(missing_ok=True)


def _refuse_to_overwrite(tree: Worktree, commit: str) -> None:
    if in_the_way := _ignored_in_the_way(tree, commit):
        raise VendorboxError(
            f"{tree.folder / in_the_way[0]} is yours, and the new commit has a file in its place",
            hint="move it out of the box first",
        )


def _ignored_in_the_way(tree: Worktree, commit: str) -> list[str]:
    """The ignored files that checking out the commit would overwrite in silence."""
    return _overwritten(tree, commit, [name.rstrip("/") for name in tree.status(with_ignored=True).ignored])


def _overwritten(tree: Worktree, commit: str, names: list[str]) -> list[str]:
    """The names at, above or below which the commit has a file."""
    entries = tree.git.entries("ls-tree", "-r", "-z", commit) if names else []
    coming = {entry.partition("\t")[2] for entry in entries if not entry.startswith(GITLINK)}
    folders = {parent.as_posix() for name in coming for parent in Path(name).parents}
    return [
        name
        for name in names
        if name in folders or coming.intersection(each.as_posix() for each in (Path(name), *Path(name).parents))
    ]


def _content(path: Path) -> bytes | None:
    return os.fsencode(path.readlink()) if path.is_symlink() else bytes_of(path)


def _check_out(git: Git, *what: str) -> None:
    no_hooks = ("-c", f"core.hooksPath={os.devnull}")  # that of git-lfs fails on a machine that lacks it
    git(*WITHOUT_LFS, *no_hooks, "checkout", "--quiet", "--no-recurse-submodules", *what, "--", activity="checking out")


def _fetch(git: Git, mirror: Mirror, commit: str) -> None:
    wanted = [f"+refs/{kind}/*:refs/vendorbox/{kind}/*" for kind in ("heads", "tags")]
    wanted.append(f"+{PINS}/{commit}:{PINS}/{commit}")
    if git.ask("config", "remote.origin.url") == mirror.url:  # the user may have pointed it at a fork
        wanted.append("+refs/heads/*:refs/remotes/origin/*")
    with reading_from(mirror.folder) as serving:
        git.fetch("--no-prune", "--update-shallow", *serving, "--", mirror.folder, *wanted, settings=ALLOW_LOCAL)


def _keep_detached_work(git: Git, commit: str) -> None:
    """Puts a branch on commits that only HEAD leads to, which would drop out of sight when it moves."""
    head = git.commit_of("HEAD")
    if head and not History(git).is_reached(head, by=[commit, "--branches", *UPSTREAM]):
        git("branch", "--force", f"kept-{head[:8]}", head)
        log.warning("the commits made in %s are now on its branch kept-%s", git.folder, head[:8])
