"""Makes checkouts, the environment and the runtime match the lock."""

import logging
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from vendorbox.engine.boxes import place_boxes
from vendorbox.engine.change import changing, is_read_only
from vendorbox.engine.environments import managed_environment
from vendorbox.engine.isolated import isolated_environments, remove_departed_environments
from vendorbox.engine.locking import LockResult, lock_project
from vendorbox.engine.options import Options
from vendorbox.engine.overlays import Overlays, remove_departed_overlays, require_patches_to_apply
from vendorbox.engine.private import PrivatePackages
from vendorbox.environment.base import Environment
from vendorbox.environment.managed import PackageChanges
from vendorbox.environment.runtime_copy import compile_runtime, copy_runtime
from vendorbox.errors import VendorboxError
from vendorbox.hardware import fit
from vendorbox.hardware.targets import needs_by_target, warn_of_glibc
from vendorbox.project.lock import read_lock
from vendorbox.project.paths import Project
from vendorbox.project.state import remember_env, write_state
from vendorbox.runtime import layout
from vendorbox.sources.git.repository import Repository, append_line
from vendorbox.sources.pinned import keep_archives, place_files, remove_other_files
from vendorbox.support.undo import Undo

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SyncResult:
    locked: LockResult
    python: Path | None = None  # None if the environment was left alone
    target: str | None = None
    changes: PackageChanges = field(default_factory=PackageChanges)
    missing: tuple[str, ...] = ()  # from an existing environment
    failures: tuple[VendorboxError, ...] = ()  # of builds; all else is in place

    def raise_failures(self) -> None:
        for failure in self.failures[1:]:
            log.warning("%s", failure)
        if self.failures:
            raise self.failures[0]


def sync(project: Project, options: Options) -> SyncResult:
    if is_read_only(project) and (as_it_is := _if_synced(project, options)):
        return as_it_is
    with changing(project) as undo:
        locked = lock_project(project, project.read_manifest(), options, undo)
        return sync_to(project, locked, options, undo, choose_afresh=True)


def _if_synced(project: Project, options: Options) -> SyncResult | None:
    from vendorbox.engine.status import status

    manifest, lock = project.read_manifest(), read_lock(project.lock_path)
    found = status(project, manifest, options.environment)
    if found.problems or not (lock and found.environment):
        return None
    target = found.environment.target
    return SyncResult(
        LockResult(manifest, lock, lock),
        found.environment.python,
        target.name if target and not options.environment.python else None,
    )


@contextmanager
def changing_boxes(project: Project, options: Options) -> Iterator[Undo]:
    """A build can fail only once its packages are installed. Then those are put back too."""
    from vendorbox.native.failures import BuildError

    try:
        with changing(project) as undo:
            yield undo
    except BuildError as error:
        if project.lock_path.exists():
            with suppress(VendorboxError):
                sync(project, replace(options, locked=True, keep_moved=True))
        error.hint += ". Nothing was changed; with --keep-going the box stays, to be repaired"
        raise


def sync_to(
    project: Project,
    locked: LockResult,
    options: Options,
    undo: Undo,
    *,
    choose_afresh: bool = False,
    must_build: Collection[str] = (),
    settles: bool = False,
) -> SyncResult:
    """With `settles`, the change stands before an overlay is touched, for one that has taken edits out of it."""
    needs = needs_by_target(locked.lock)
    target = None
    if options.sync and options.environment.is_managed:
        target = options.environment.target_to_sync(project, locked.lock, afresh=choose_afresh)
    repository = place_boxes(project, locked, options, undo)
    if repository and locked.lock != locked.previous and repository.ignores(project.lock_path):
        log.warning("git ignores %s here; commit it all the same, with `git add --force`", layout.LOCK)
    require_patches_to_apply(project, locked.manifest, locked.lock)
    if not options.sync:
        if options.environment.python:
            remember_env(project, options.environment.python)
        return SyncResult(locked)
    wanted = [box for box in locked.manifest.boxes.values() if box.is_for(target or options.environment.target)]
    place_files(project, (file for box in wanted for file in box.files), offline=options.offline)
    # Last, since an install cannot be taken back.
    copy_runtime(project.state_folder)
    environment, synced = (
        _sync_managed(project, locked, target, options, repository)
        if target
        else _use_existing(project, locked, options)
    )
    overlays = [Overlays(project, locked.lock, environment, locked.manifest.boxes_for(environment.target))]
    for own in isolated_environments(project, locked.manifest, locked.lock, environment):
        overlays.append(own.overlays(own.sync(options)))
    if settles:
        undo.settle()
    failures = [
        failure for each in overlays for failure in each.sync(options, () if options.keep_going else must_build)
    ]
    remove_departed_overlays(project, locked.manifest, undo)
    remove_other_files(project, (file for box in locked.manifest.boxes.values() for file in box.files))
    remove_departed_environments(project, locked.manifest)
    keep_archives(project, locked.lock)
    write_state(project, locked.manifest, locked.lock, needs, options.environment.python, undo.seen)
    for path in filter(undo.has_changed, (project.manifest_path, project.lock_path)):
        log.warning("%s was changed while this command ran; `vendorbox sync` takes that in", path.name)
    return replace(synced, failures=tuple(failures))


def _use_existing(project: Project, locked: LockResult, options: Options) -> tuple[Environment, SyncResult]:
    environment = options.environment.existing(locked.manifest)
    PrivatePackages(project, locked.manifest, locked.lock, environment).sync(offline=options.offline)
    if options.link:
        environment.link(project.state_folder)
        compile_runtime(project.state_folder, environment.python, environment.version)
    return environment, SyncResult(
        locked, environment.python, missing=tuple(environment.report_missing(locked.manifest))
    )


def _sync_managed(
    project: Project, locked: LockResult, target: str, options: Options, repository: Repository | None
) -> tuple[Environment, SyncResult]:
    environment = managed_environment(project, locked.manifest, locked.lock, target)
    changes = environment.sync(exact=options.exact, offline=options.offline)
    if "torch" in changes.installed:
        warn_of_glibc(environment.locked)
    PrivatePackages(project, locked.manifest, locked.lock, environment).sync(offline=options.offline)
    compile_runtime(project.state_folder, environment.python, environment.version)
    fit.remember_target(project.state_folder, target)
    _link_for_editors(project, environment.prefix, repository)
    return environment, SyncResult(locked, environment.python, target, changes)


def _link_for_editors(project: Project, environment: Path, repository: Repository | None) -> None:
    link, wanted = project.root / ".venv", Path(os.path.relpath(environment, project.root))
    if not os.access(project.root, os.W_OK):
        return
    if link.is_symlink() and link.readlink() != wanted and _is_ours(link, project):
        link.unlink()
    if not os.path.lexists(link) and not (project.root / "uv.lock").exists():
        try:
            link.symlink_to(wanted, target_is_directory=True)
        except OSError as error:  # Windows allows links only to some users
            log.warning("there is no .venv link (%s); point your editor at %s", error.strerror, environment)
    if link.is_symlink() and link.readlink() == wanted:
        if repository:
            repository.ignore(link)
        else:
            append_line(project.root / ".gitignore", "/.venv")


def _is_ours(link: Path, project: Project) -> bool:
    """It leads to `envs/TARGET` in the project's state folder, wherever that was."""
    *_, state, envs, _ = ("", "", *link.readlink().parts)
    return envs == layout.ENVIRONMENTS and state in (layout.DEFAULT_STATE_FOLDER, layout.state_name(str(project.root)))
