"""One change to a project: alone, and all or nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry, users_files_in
from vendorbox.runtime import layout
from vendorbox.support.journal import Journal
from vendorbox.support.locks import exclusively
from vendorbox.support.undo import Undo

_under_way: dict[Path, Undo] = {}


@contextmanager
def changing(project: Project) -> Iterator[Undo]:
    """Inside another change to the same project, it is a part of that."""
    if project.root in _under_way:
        with _under_way[project.root].part() as undo:
            yield undo
        return
    with _alone_in(project):
        journal = Journal(project.state_entry(StateEntry.UNFINISHED), project.root)
        if journal.file.exists():
            from vendorbox.engine.recovery import recover

            recover(project, journal)
        journal.begin()
        undo = _under_way[project.root] = Undo(journal)
        try:
            with undo:
                undo.watch(project.manifest_path)
                undo.watch(project.lock_path)
                yield undo
        finally:
            del _under_way[project.root]
            if undo.is_whole:
                journal.file.unlink()


@contextmanager
def _alone_in(project: Project) -> Iterator[None]:
    state = project.state_folder
    if is_read_only(project):
        hint = "work in a copy; or set VENDORBOX_STATE_DIR to a folder of yours, and run `vendorbox sync --locked`"
        raise VendorboxError(f"{state} is read-only", hint=hint)
    if not state.exists() and not project.manifest_path.exists():
        project.state_entry(StateEntry.FRESH).mkdir(parents=True, exist_ok=True)
    layout.make_state_folder(str(state))
    with exclusively(project.state_entry(StateEntry.BUSY), "this project"):
        layout.make_state_folder(str(state))  # a first command that failed while this one waited has removed it
        try:
            yield
        finally:
            if (
                project.state_entry(StateEntry.FRESH).exists()
                and not project.state_entry(StateEntry.UNFINISHED).exists()
            ):
                _leave_first_command(project)


def _leave_first_command(project: Project) -> None:
    """One that has made no project leaves no state, unless files of the user's were put there."""
    state = project.state_folder
    project.state_entry(StateEntry.FRESH).rmdir()
    if not project.manifest_path.exists() and not users_files_in(state):
        link = project.root / ".venv"
        if link.is_symlink() and link.resolve().is_relative_to(state.resolve()):
            link.unlink()
        shutil.rmtree(state, ignore_errors=True)


def clear_up(project: Project) -> bool:
    """After a command that was killed, for one that reads the project before it changes it. True if there was one."""
    if is_read_only(project) or not (
        project.state_entry(StateEntry.UNFINISHED).exists() or project.state_entry(StateEntry.FRESH).exists()
    ):
        return False
    with changing(project):
        return True


def is_read_only(project: Project) -> bool:
    nearest = next(each for each in (project.state_folder, *project.state_folder.parents) if each.exists())
    return not os.access(nearest, os.W_OK)
