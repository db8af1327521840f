"""`vendorbox lock`: brings the lock up to the manifest, or checks that it is."""

from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from vendorbox.engine.change import changing
from vendorbox.engine.environments import EnvironmentChoice
from vendorbox.engine.locking import LockMoves, LockResult, check_lock, lock_project, locked_names
from vendorbox.engine.options import Options
from vendorbox.engine.pins import Pins
from vendorbox.errors import UsageError, nearest
from vendorbox.project.paths import Project
from vendorbox.runtime.layout import LOCK, UV_LOCK


def environment_to_lock_for(project: Project, env: Path | None) -> EnvironmentChoice:
    """The usual choice, except that a lock with packages keeps them current: other machines install from it."""
    if env is None and project.read_lock().sets:
        return EnvironmentChoice()
    return EnvironmentChoice.of(project, env)


def lock(project: Project, options: Options, moves: LockMoves) -> LockResult:
    """Locks the project, and stages each submodule at its pin. With --check it only checks."""
    if options.locked:  # a check writes nothing, and so waits for nobody
        return check_lock(project, project.read_manifest(), options, from_merges_only=False)
    with changing(project, options) as change:
        known = locked_names(project, change.manifest)
        moves = replace(moves, packages=[canonicalize_name(name) for name in moves.packages])
        for name in moves.packages:
            if name not in known:
                hint = nearest(name, known, "`add --package` adds a package")
                raise UsageError(f"{name} is not in {UV_LOCK if change.manifest.joins_uv else LOCK}", hint=hint)
        locked = lock_project(change, moves)
        Pins(project, locked.manifest, locked.lock, options).record(locked.lock, change.undo)
        return locked
