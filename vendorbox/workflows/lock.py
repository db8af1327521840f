"""`vendorbox lock`: brings the lock up to the manifest, or checks that it is."""

from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from vendorbox.engine.change import changing
from vendorbox.engine.environments import EnvironmentChoice
from vendorbox.engine.locking import LockMoves, LockResult, check_lock, lock_project, package_names
from vendorbox.engine.options import Options
from vendorbox.engine.pins import Pins
from vendorbox.errors import UsageError, nearest
from vendorbox.project.lock import Lock, read_lock
from vendorbox.project.paths import Project
from vendorbox.runtime.layout import LOCK


def environment_to_lock_for(project: Project, env: Path | None) -> EnvironmentChoice:
    """As for any command, but a lock that has packages keeps them current: other machines install from it."""
    if env is None and (read_lock(project.lock_path) or Lock()).sets:
        return EnvironmentChoice()
    return EnvironmentChoice.of(project, env)


def lock(project: Project, options: Options, moves: LockMoves) -> LockResult:
    if options.locked:  # a check writes nothing, and so waits for nobody
        return check_lock(project, project.read_manifest(), options, from_merges_only=False)
    with changing(project) as undo:
        known = package_names(read_lock(project.lock_path) or Lock())
        moves = replace(moves, packages=[canonicalize_name(name) for name in moves.packages])
        for name in set(moves.packages).difference(known):
            raise UsageError(f"{name} is not in {LOCK}", hint=nearest(name, known, "`add --package` adds a package"))
        locked = lock_project(project, project.read_manifest(), options, undo, moves)
        Pins(project, locked.manifest, locked.lock, options).record(locked.lock, undo)
        return locked
