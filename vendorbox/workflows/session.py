"""One change to a project: alone, and all or nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.cache import exclusively
from vendorbox.project.paths import Project
from vendorbox.project.state import read_state
from vendorbox.project.undo import Undo
from vendorbox.runtime import layout

UNFINISHED = "unfinished"  # in the state's folder while a command works, and so after one was killed


@dataclass(frozen=True)
class Options:
    env: Path | None = None  # an existing environment's interpreter, in place of one that vendorbox makes
    target: str | None = None
    offline: bool = False
    locked: bool = False
    sync: bool = True  # False leaves the environment and the state as they are
    exact: bool = False
    link: bool = False
    keep_going: bool = False  # keeps a box whose build has failed
    force: frozenset[str] = field(default_factory=frozenset)  # boxes in which the user's work may be discarded
    keep_moved: bool = False  # leaves a git box at another commit that the user has checked out
    reset: bool = False  # discard it even in those of them that are at their pin


@contextmanager
def changing(project: Project) -> Iterator[Undo]:
    is_first = not project.state_folder.exists()
    if is_read_only(project):
        hint = "work in a copy; or set VENDORBOX_STATE_DIR to a folder of yours, and run `vendorbox sync --locked`"
        raise VendorboxError(f"{project.state_folder} is read-only", hint=hint)
    layout.make_state_folder(str(project.state_folder))
    mark, undo = project.state_folder / UNFINISHED, Undo()
    try:
        with exclusively(project.state_folder / "busy", "this project"):
            if mark.exists():
                from vendorbox.workflows.recovery import recover

                recover(project, since=mark.stat().st_mtime_ns)
            mark.touch()
            try:
                with undo:
                    yield undo
            finally:
                if undo.is_whole:
                    mark.unlink()
    except BaseException:
        if is_first and not project.manifest_path.exists():
            shutil.rmtree(project.state_folder, ignore_errors=True)
        raise


def is_read_only(project: Project) -> bool:
    nearest = next(each for each in (project.state_folder, *project.state_folder.parents) if each.exists())
    return not os.access(nearest, os.W_OK)


def usual_env(project: Project) -> Path | None:
    """The interpreter of the last `sync --env`, in a project that has no environment of its own."""
    state = read_state(project)
    has_own = any(
        layout.owner_of(record.parent.name) is None
        for record in project.state_folder.glob(f"envs/*/{layout.ENVIRONMENT_RECORD}")
    )
    return Path(state.env) if state and state.env and not has_own and Path(state.env).exists() else None
