"""Makes checkouts, the environment and the runtime match the lock."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from vendorbox.engine.beside_uv.two_locks import word_on_two_locks
from vendorbox.engine.beside_uv.venv_link import link_venv, unlink_venv
from vendorbox.engine.boxes import place_boxes
from vendorbox.engine.change import Change, changing, is_read_only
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
from vendorbox.project.lock import Lock, PackageSet
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.selection import Selection
from vendorbox.project.state import remember_env, write_state
from vendorbox.runtime import layout
from vendorbox.sources.git.repository import Repository
from vendorbox.sources.lab_files import LabFiles
from vendorbox.sources.pinned_files import keep_archives, place_files, remove_other_files

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SyncResult:
    """What a sync did, for the command to tell."""

    locked: LockResult
    python: Path | None = None  # None if the environment was left alone
    target: str | None = None
    changes: PackageChanges = field(default_factory=PackageChanges)
    missing: tuple[str, ...] = ()  # from an existing environment
    failures: tuple[VendorboxError, ...] = ()  # of builds; all else is in place
    torch: str | None = None  # the build in an environment of vendorbox's

    def sets_seen_by(self, box: str) -> list[PackageSet]:
        """The locked sets that a box imports from, for the synced target or else for any. Its own come last."""
        sets = [each for each in self.locked.lock.sets if each.box in (None, box) and each.kind != "build"]
        return sorted((each for each in sets if self.target in (None, each.key[0])), key=lambda each: each.box == box)

    def raise_failures(self) -> None:
        """Raises the first failed build's error, after a warning for each other one."""
        for failure in self.failures[1:]:
            log.warning("%s", failure)
        if self.failures:
            raise self.failures[0]


def sync(project: Project, options: Options) -> SyncResult:
    """Locks and syncs a project as its manifest stands. A read-only project passes if it is synced already."""
    if is_read_only(project) and (as_it_is := _if_synced(project, options)):
        return as_it_is
    with changing(project, options) as change:
        return sync_to(change, lock_project(change), choose_afresh=True)


def _if_synced(project: Project, options: Options) -> SyncResult | None:
    from vendorbox.engine.status import status

    manifest = project.read_manifest()
    found = status(project, manifest, options.environment)
    if found.problems or found.environment is None:
        return None
    lock = found.lock or Lock()
    target = found.environment.target_name if options.environment.is_managed else None
    asked = options.selection if options.selection != Selection() else None
    if target and asked and not managed_environment(project, manifest, lock, target, asked).matches_lock():
        return None
    return SyncResult(LockResult(manifest, lock, lock), found.environment.python, target)


@contextmanager
def changing_boxes(project: Project, options: Options) -> Iterator[Change]:
    """A change that builds boxes. A build can fail only once its packages are installed, so those are put back too."""
    from vendorbox.native.failures import BuildError

    try:
        with changing(project, options) as change:
            yield change
    except BuildError as error:
        if project.lock_path.exists():
            with suppress(VendorboxError):
                sync(project, replace(options, locked=True, keep_moved=True))
        error.hint += ". Nothing was changed; with --keep-going the box stays, to be repaired"
        raise


def lock_and_sync(change: Change) -> SyncResult:
    """Carries out a change whose manifest is as it should be."""
    return sync_to(change, lock_project(change))


def sync_to(
    change: Change,
    locked: LockResult,
    *,
    choose_afresh: bool = False,
    must_build: Collection[str] = (),
    settles: bool = False,
) -> SyncResult:
    """Makes the boxes, the environment, the overlays and the state match a lock, in that order.

    With `choose_afresh`, a target that fits this machine comes before the one that was synced last. A failed build
    raises for a box in `must_build`, and is otherwise a part of the result. With `settles`, the change stands before
    an overlay is touched, which a change needs if it has taken edits out of one.
    """
    project = change.project
    options = change.options
    manifest = locked.manifest
    needs = needs_by_target(locked.lock)
    target = None
    if options.sync and options.environment.is_managed:
        target = options.environment.target_to_sync(project, manifest, locked.lock, afresh=choose_afresh)
    repository = place_boxes(change, locked)
    if repository and locked.lock != locked.previous and repository.ignores(project.lock_path):
        log.warning("git ignores %s here; commit it all the same, with `git add --force`", layout.LOCK)
    require_patches_to_apply(project, manifest, locked.lock)
    if not options.sync:
        if options.environment.python:
            remember_env(project, options.environment.python)
        return SyncResult(locked)
    pinned = manifest.pinned_files(target or options.environment.target)
    place_files(project, (file for _, file in pinned), offline=options.offline)
    lab_files = LabFiles(project, manifest)
    lab_files.require_room()

    # Last, since an install cannot be taken back.
    copy_runtime(project.state_folder)
    if target:
        environment, synced = _sync_managed(change, locked, target, repository)
    else:
        environment, synced = _use_existing(project, locked, options)
    overlays = [Overlays(project, locked.lock, environment, manifest.boxes_for(environment.target))]
    for isolated in isolated_environments(project, manifest, locked.lock, environment):
        overlays.append(isolated.overlays(isolated.sync(options)))
    if settles:
        change.undo.settle()
    failures = []
    for each in overlays:
        failures += each.sync(options, () if options.keep_going else must_build)

    lab_files.sync()
    _remove_departed(change, manifest)
    keep_archives(project, locked.lock)
    write_state(
        project,
        manifest,
        locked.lock,
        needs,
        options.environment.python,
        change.undo.seen,
        _workspace(project, manifest),
    )
    for path in (project.manifest_path, project.lock_path):
        if change.undo.has_changed(path):
            log.warning("%s was changed while this command ran; `vendorbox sync` takes that in", path.name)
    return replace(synced, failures=tuple(failures))


def _workspace(project: Project, manifest: Manifest) -> Path | None:
    """The folder of the uv.lock that the project has joined, once its `.venv` has been synced."""
    if not manifest.joins_uv:
        return None
    from vendorbox.environment.uv_project.record import UvRecord
    from vendorbox.environment.uv_project.workspace import Workspace

    workspace = Workspace.of(project.root)
    return workspace.top if UvRecord.read(workspace.prefix) else None


def _use_existing(project: Project, locked: LockResult, options: Options) -> tuple[Environment, SyncResult]:
    environment = options.environment.existing(locked.manifest)
    PrivatePackages(project, locked.manifest, locked.lock, environment).sync(offline=options.offline)
    if options.link:
        environment.link(project.state_folder)
        compile_runtime(project.state_folder, environment.python, environment.version)
    missing = tuple(environment.report_missing(locked.manifest, options.selection))
    return environment, SyncResult(locked, environment.python, missing=missing)


def _sync_managed(
    change: Change, locked: LockResult, target: str, repository: Repository | None
) -> tuple[Environment, SyncResult]:
    project = change.project
    options = change.options
    if locked.manifest.joins_uv:
        unlink_venv(project, change.undo)
    environment = managed_environment(project, locked.manifest, locked.lock, target, options.selection)
    is_new = not environment.prefix.exists()
    changes = environment.sync(exact=options.exact, offline=options.offline)
    if "torch" in changes.installed:
        warn_of_glibc(environment.locked)
    PrivatePackages(project, locked.manifest, locked.lock, environment).sync(offline=options.offline)
    compile_runtime(project.state_folder, environment.python, environment.version)
    fit.remember_target(project.state_folder, target)
    if not locked.manifest.joins_uv:
        link_venv(project, environment.prefix, repository, locked=options.locked, is_new=is_new)
    if word := word_on_two_locks(project, locked.manifest, locked.lock):
        log.warning("%s", word)
    return environment, SyncResult(locked, environment.python, target, changes, torch=environment.locked.torch)


def _remove_departed(change: Change, manifest: Manifest) -> None:
    remove_departed_overlays(change.project, manifest, change.undo)
    remove_other_files(change.project, (file for _, file in manifest.pinned_files()))
    remove_departed_environments(change.project, manifest)
