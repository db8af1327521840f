"""Makes checkouts, the environment and the runtime match the lock."""

import logging
import os
from dataclasses import dataclass, field
from pathlib import Path

from vendorbox.environment.managed import Changes, ManagedEnvironment
from vendorbox.environment.runtime_copy import compile_runtime, copy_runtime
from vendorbox.errors import VendorboxError
from vendorbox.hardware.machine import misfit
from vendorbox.project.lock import Lock
from vendorbox.project.manifest import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.state import write_state
from vendorbox.project.undo import Undo
from vendorbox.runtime import launch, layout
from vendorbox.sources.repository import Repository, append_line
from vendorbox.workflows.boxes import place_boxes
from vendorbox.workflows.locking import Locked, lock_project, targets_of
from vendorbox.workflows.private import PrivatePackages
from vendorbox.workflows.session import Options, changing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Synced:
    locked: Locked
    python: Path | None = None  # None if the environment was left alone
    target: str | None = None
    changes: Changes = field(default_factory=Changes)
    missing: tuple[str, ...] = ()  # from an existing environment


def sync(project: Project, options: Options) -> Synced:
    with changing(project) as undo:
        return sync_to(project, lock_project(project, project.read_manifest(), options, undo), options, undo)


def sync_to(project: Project, locked: Locked, options: Options, undo: Undo) -> Synced:
    manifest = locked.manifest
    repository = place_boxes(project, locked, options, undo)
    if repository and locked.lock != locked.previous and repository.ignores(project.lock_path):
        log.warning("git ignores %s here; commit it all the same, with `git add --force`", layout.LOCK)
    if not options.sync:
        return Synced(locked)
    # Last, since an install cannot be taken back.
    copy_runtime(project.state_folder)
    if options.env:
        synced = _use_existing(project, locked, options.env, options)
    else:
        synced = _sync_managed(project, locked, options, repository)
    write_state(project, manifest, locked.lock, str(options.env) if options.env else None)
    return synced


def managed_environment(project: Project, manifest: Manifest, lock: Lock, flag: str | None) -> ManagedEnvironment:
    """For a lock that is not stale."""
    targets = {target.name: target for target in targets_of(manifest)}
    target = targets[launch.choose_target(list(targets), flag)]
    packages = lock.main_set(target.name)
    assert packages is not None
    return ManagedEnvironment(project, packages, manifest.pyproject)


def _use_existing(project: Project, locked: Locked, python: Path, options: Options) -> Synced:
    from vendorbox.environment.existing import ExistingEnvironment

    environment = ExistingEnvironment.probe(python)
    PrivatePackages(project, locked.manifest, locked.lock, environment).sync(offline=options.offline)
    if options.link:
        environment.link(project.state_folder)
        compile_runtime(project.state_folder, python, environment.version)
    return Synced(locked, python, missing=tuple(environment.report_missing(locked.manifest)))


def _sync_managed(project: Project, locked: Locked, options: Options, repository: Repository | None) -> Synced:
    environment = managed_environment(project, locked.manifest, locked.lock, options.target)
    target = environment.target
    if reason := misfit(target):
        raise VendorboxError(
            f"target `{target.name}` does not fit this machine: {reason}",
            hint=f"change [targets.{target.name}] in vendorbox.toml, or bring an environment with --env PYTHON",
        )
    changes = environment.sync(exact=options.exact, offline=options.offline)
    PrivatePackages(project, locked.manifest, locked.lock, environment).sync(offline=options.offline)
    compile_runtime(project.state_folder, environment.python, environment.version)
    _link_for_editors(project, environment.prefix, repository)
    return Synced(locked, environment.python, target.name, changes)


def _link_for_editors(project: Project, environment: Path, repository: Repository | None) -> None:
    link, wanted = project.root / ".venv", Path(os.path.relpath(environment, project.root))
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
    return envs == "envs" and state in (".vendorbox", layout.state_name(str(project.root)))
