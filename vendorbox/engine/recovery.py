"""Clears up after a command that was killed: its change is taken back, unless it had all but ended."""

import logging
import shutil
import time
from contextlib import suppress
from pathlib import Path

import psutil

from vendorbox.project.paths import Project
from vendorbox.project.state_folder import leftovers_in
from vendorbox.runtime import layout
from vendorbox.sources import release  # noqa: F401  (they define steps that a journal may name)
from vendorbox.sources.git import placing
from vendorbox.sources.git.command import Git
from vendorbox.sources.git.repository import Repository
from vendorbox.sources.git.undo_steps import HeadAtStart
from vendorbox.sources.git.worktree import Worktree
from vendorbox.support.file_steps import WroteFile
from vendorbox.support.files import bytes_of
from vendorbox.support.journal import Journal
from vendorbox.support.undo import Undo

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 30


def recover(project: Project, journal: Journal) -> None:
    """Takes back or finishes the steps in a killed command's journal, and removes its stale locks and scratch."""
    undo = Undo.left_in(journal)
    stays = undo.is_whole or undo.has_succeeded or _is_committed(project, undo)
    log.info("The last command here did not finish; %s", "clearing up after it" if stays else "taking back what it did")
    _remove_stale_locks(project, since=journal.began)
    if stays:
        undo.settle()
    else:
        undo.take_back()
    for box in map(Worktree, project.root.glob("external/*")):
        if box.exists():
            for tree in (box, *box.submodule_trees()):
                placing.take_back_broken_move(tree)
    for folder in leftovers_in(project.state_folder):
        shutil.rmtree(folder, ignore_errors=True)


def _is_committed(project: Project, undo: Undo) -> bool:
    """Whether a commit or a pull has since made its manifest or its lock the project's. A sync then does the rest."""
    git = Git(project.root, exact=False)
    if all(step.head == git.commit_of("HEAD") for step in undo.steps if isinstance(step, HeadAtStart)):
        return False
    for name in (layout.MANIFEST, layout.LOCK):
        writes = [step for step in undo.steps if isinstance(step, WroteFile) and step.path.name == name]
        if writes and writes[0].before != writes[-1].after == bytes_of(project.root / name):
            return git.ask("status", "--porcelain", "--ignored", "--", name) == ""
    return False


def _remove_stale_locks(project: Project, *, since: int) -> None:
    """Removes git's lock files from `since` on, which is when the command began by the file system's clock."""
    repository = Repository.around(project.root)
    if repository is None or not _all_is_quiet(repository.top):
        return
    # In the lab's own repository a command locks nothing else, and another working tree may.
    locks = [repository.top / ".gitmodules.lock", repository.git.git_path("index.lock")]
    locks.append(repository.git.git_path("config").with_name("config.lock"))
    for store in (repository.git.git_path("modules"), *project.root.glob("external/*/.git/")):
        locks += _locks_in(store)
    for lock in locks:
        with suppress(FileNotFoundError):
            if lock.stat().st_mtime_ns >= since:
                lock.unlink()


def _locks_in(folder: Path) -> list[Path]:
    """The lock files in the git folders of boxes, at or below this one."""
    if not (folder / "HEAD").is_file():
        return [*folder.glob("*.lock"), *(lock for inner in folder.glob("*/") for lock in _locks_in(inner))]
    patterns = ("*.lock", "objects/*.lock", "refs/**/*.lock", "reftable/*.lock")
    return [*(lock for pattern in patterns for lock in folder.glob(pattern)), *_locks_in(folder / "modules")]


def _all_is_quiet(top: Path) -> bool:
    """A child may have outlived the command, and the user may be running git. Then its locks are not stale."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while busy := _working_in(top):
        if time.monotonic() > deadline:
            log.warning("%s is still running in %s, so git's lock files are left alone", busy, top)
            return False
        time.sleep(0.1)
    return True


def _working_in(top: Path) -> str | None:
    own = {each.pid for each in psutil.Process().parents()}  # such as `uv run`, or git and its hook
    for each in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            name = each.info["name"]
            is_writer = name == "git" or (name == "uv" and not {"pip", "venv"}.isdisjoint(each.cmdline()))
            if is_writer and each.pid not in own and Path(each.cwd()).is_relative_to(top):
                return f"{name} (process {each.pid})"
    return None
