"""The environment that a command works with: the user's own, or that of this machine's target."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from vendorbox.environment.managed import ManagedEnvironment
from vendorbox.hardware.fit import target_in_use
from vendorbox.hardware.targets import needs_by_target
from vendorbox.project.lock import Lock
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.runtime.launch import named_target

if TYPE_CHECKING:
    from vendorbox.environment.existing import ExistingEnvironment

Environment: TypeAlias = "ManagedEnvironment | ExistingEnvironment"


def existing_environment(manifest: Manifest, python: Path, flag: str | None) -> "ExistingEnvironment":
    from vendorbox.environment.existing import ExistingEnvironment

    targets = {target.name: target for target in manifest.targets}
    name = named_target(list(targets), flag) if targets or flag else None
    return ExistingEnvironment.probe(python, targets[name] if name else None)


def managed_environment(project: Project, manifest: Manifest, lock: Lock, target: str) -> ManagedEnvironment:
    """For a lock that is not stale."""
    packages = lock.main_set(target)
    assert packages is not None
    return ManagedEnvironment(project, packages, manifest.pyproject)


def environment_in_use(
    project: Project, manifest: Manifest, lock: Lock, env: Path | None, flag: str | None
) -> Environment:
    if env:
        return existing_environment(manifest, env, flag)
    return managed_environment(
        project, manifest, lock, target_in_use(project.state_folder, needs_by_target(lock), flag)
    )
