"""The lock files, such as index.lock, that git leaves when it is killed with the command that ran it."""

import logging
import time
from contextlib import suppress
from pathlib import Path

import psutil

from vendorbox.sources.git.repository import Repository

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 30


def remove_stale_locks(root: Path, *, since: int) -> None:
    """Removes the lock files in a project's repository and in its boxes that are no older than the killed command.

    `since` is when that command began, by the file system's clock.
    """
    repository = Repository.around(root)
    if repository is None or not _all_is_quiet(repository.top):
        return
    # In the lab's own repository a command locks nothing else, and another working tree may.
    locks = [repository.top / ".gitmodules.lock", repository.git.git_path("index.lock")]
    locks.append(repository.git.git_path("config").with_name("config.lock"))
    for store in (repository.git.git_path("modules"), *root.glob("external/*/.git/")):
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
