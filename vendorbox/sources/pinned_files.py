"""A project's copies of its pinned files and of its boxes' archives. With them it needs no cache and no network."""

import logging
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from vendorbox.project.lock import Lock
from vendorbox.project.manifest.pinned_files import PinnedFile
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime.edits import content_hash
from vendorbox.runtime.pinned_files import AS_FETCHED, PinnedCopy
from vendorbox.support.copying import STAGED, replace_with_copy
from vendorbox.support.moving import remove_if_empty

log = logging.getLogger(__name__)

_ARCHIVES = ".archives"  # beside the unpacked boxes


def is_in_place(project: Project, file: PinnedFile, path: Path | None = None) -> bool:
    """Whether the project's copy of a pinned file, or else the file at `path`, has the pinned bytes."""
    return PinnedCopy(str(project.state_folder), file.place).is_at(str(path or project.state_folder / file.place))


def _is_as_fetched(path: Path) -> bool:
    return path.is_file() and path.stat().st_mtime == AS_FETCHED


def place_files(project: Project, files: Iterable[PinnedFile], *, offline: bool) -> None:
    """Gives the project a read-only copy of each pinned file, fetched if need be."""
    for file in files:
        path = project.state_folder / file.place
        if not (_is_as_fetched(path) and is_in_place(project, file)):
            _place(project, file, offline)
        elif path.stat().st_nlink > 1:  # a write into it would reach the cache, and other projects
            replace_with_copy(path, path)
        else:
            continue
        PinnedCopy(str(project.state_folder), file.place).vouch()


def _place(project: Project, file: PinnedFile, offline: bool) -> None:
    from vendorbox.sources.download import address_of, provide

    path = project.state_folder / file.place
    if path.is_file() and content_hash(str(path)) == file.sha256:  # as in a project that was copied
        replace_with_copy(path, path)
    else:
        fetched = provide(address_of(file.url, project.root), file.sha256, offline=offline)
        if path.is_file():
            rescue(project, path)
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_with_copy(fetched, path)
    path.chmod(0o444)
    os.utime(path, (AS_FETCHED, AS_FETCHED))


def rescue(project: Project, path: Path) -> None:
    """Moves a file that is not the pinned one to safety. It may be the only copy of a checkpoint."""
    rescued = project.state_entry(StateEntry.WRITTEN_OVER)
    rescued.mkdir(exist_ok=True)
    kept = path.rename(Path(tempfile.mkdtemp(dir=rescued), path.name))
    log.warning("%s was written over or beside a pinned file, and is now %s", path.name, kept)


def remove_other_files(project: Project, files: Iterable[PinnedFile]) -> None:
    """Deletes the copies of files that are no longer pinned. What the user wrote there is kept."""
    wanted = {file.sha256 for file in files}
    for folder in project.state_entry(StateEntry.FILES).glob("*/"):
        if folder.name in wanted:
            continue
        for path in list(folder.iterdir()):
            if path.name == STAGED or _is_as_fetched(path):
                path.unlink()
            else:
                rescue(project, path)
        remove_if_empty(folder)


def kept_archive(project: Project, sha256: str) -> Path | None:
    """The project's copy of a box's archive, if it has one undamaged."""
    path = project.state_entry(StateEntry.SOURCES) / _ARCHIVES / sha256
    return path if path.is_file() and content_hash(str(path)) == sha256 else None


def keep_archives(project: Project, lock: Lock) -> None:
    """Copies the locked archives from the cache into the project, and deletes the others there.

    `patch`, `update` and `bundle` need a box as it was released, and its address may be gone by then.
    """
    folder = project.state_entry(StateEntry.SOURCES) / _ARCHIVES
    wanted = {pin.file.sha256 for pin in lock.boxes.values() if pin.file}
    for sha256 in wanted:
        if (folder / sha256).is_file():
            continue
        from vendorbox.sources.download import cached

        if fetched := cached(sha256):
            folder.mkdir(parents=True, exist_ok=True)
            replace_with_copy(fetched, folder / sha256)
    for path in folder.glob("*"):
        if path.name not in wanted:
            path.unlink()
    remove_if_empty(folder)
