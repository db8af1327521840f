"""Clears up after a command that was killed: its change is taken back, unless it had all but ended."""

import logging
import shutil
import time
from contextlib import suppress
from pathlib import Path

import psutil

from vendorbox.project.journal import Journal
from vendorbox.project.paths import Project
from vendorbox.project.undo import Undo
from vendorbox.sources import live, placing, release  # noqa: F401  (they define steps that a journal may name)
from vendorbox.sources.repository import Repository
from vendorbox.sources.worktree import PARKING, Worktree

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 30


def recover(project: Project, journal: Journal) -> None:
    undo = Undo.left_in(journal)
    what = "clearing up after it" if undo.is_whole or undo.has_succeeded else "taking back what it had changed"
    log.info("The last command here did not finish; %s", what)
    _remove_stale_locks(project, since=journal.began)
    undo.take_back()
    for box in (tree for folder in project.root.glob("external/*") if (tree := Worktree(folder)).exists()):
        for tree in (box, *box.inner()):
            placing.take_back_broken_move(tree)
    for folder in project.state_folder.glob("sources/.unpacking-*"):
        shutil.rmtree(folder, ignore_errors=True)


def _remove_stale_locks(project: Project, *, since: int) -> None:
    """`since` is when that command began, by the file system's clock."""
    repository = Repository.around(project.root)
    store = repository.git.git_path(".") if repository else project.root / ".git"
    top = repository.top if repository else project.root
    if _all_is_quiet(top):
        stores = {store, repository.git.git_path("objects").parent} if repository else {store}  # two, in a worktree
        stores.update(project.root.glob("external/*/.git"))  # a clone that was adopted has its own
        for lock in (top / ".gitmodules.lock", *(each for folder in stores for each in _locks_in(folder))):
            with suppress(FileNotFoundError):
                if lock.stat().st_mtime_ns >= since:
                    lock.unlink()


def _locks_in(folder: Path) -> list[Path]:
    entries = [each for each in folder.glob("*") if each.name not in ("objects", "lfs", PARKING)]
    return [
        lock for each in entries for lock in (_locks_in(each) if each.is_dir() else [each]) if lock.suffix == ".lock"
    ]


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
