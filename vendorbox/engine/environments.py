"""The environment in use: the user's own, or the one that vendorbox makes for this machine's target."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from vendorbox.hardware import fit
from vendorbox.hardware.machine import this_machine
from vendorbox.hardware.targets import needs_by_target
from vendorbox.project.lock import Lock
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.remembered_env import EnvironmentGone, remembered_interpreter
from vendorbox.project.selection import Selection
from vendorbox.runtime.launch import named_target

if TYPE_CHECKING:
    from vendorbox.environment.base import Environment
    from vendorbox.environment.existing import ExistingEnvironment
    from vendorbox.environment.managed import ManagedEnvironment
    from vendorbox.environment.uv_project.environment import UvEnvironment


@dataclass(frozen=True)
class EnvironmentChoice:
    """Which environment a command works with. It is made once, from the command line and the project."""

    python: Path | None = None  # of the user's own environment; None for one of vendorbox's
    target: str | None = None  # as --target names it

    @classmethod
    def of(cls, project: Project, env: Path | None, target: str | None = None) -> "EnvironmentChoice":
        """The choice that --env and --target make. Without --env, a project that was given it before keeps to it."""
        remembered = None if env else remembered_interpreter(str(project.state_folder))
        if remembered is None:
            return cls(env, target)
        # The snapshot of a uv workspace's member has no uv.lock, and keeps to its copy of a target's environment.
        prefix = Path(remembered).parents[1]
        return cls(Path(remembered), target or (prefix.name if prefix == project.environment(prefix.name) else None))

    @property
    def is_managed(self) -> bool:
        """Whether vendorbox locks the packages and installs them."""
        return self.python is None

    def find(self, project: Project, manifest: Manifest, lock: Lock) -> "Environment":
        """The environment as it stands, for a command that installs nothing. The lock must not be stale."""
        if self.is_managed:
            return managed_environment(project, manifest, lock, self.target_in_use(project, lock))
        return self.existing(manifest)

    def existing(self, manifest: Manifest) -> "ExistingEnvironment":
        """The user's own environment, standing for the target that was named, if any."""
        from vendorbox.environment.existing import ExistingEnvironment

        assert self.python is not None
        if not self.python.exists():
            raise EnvironmentGone(str(self.python))
        targets = {target.name: target for target in manifest.targets}
        name = named_target(list(targets), self.target) if targets or self.target else None
        return ExistingEnvironment.probe(self.python, targets[name] if name else None)

    def target_in_use(self, project: Project, lock: Lock) -> str:
        """The locked target that a command works with, if it installs nothing."""
        needs = needs_by_target(lock)
        if not named_target(list(needs), self.target) and any(each.is_uvs for each in lock.sets):
            from vendorbox.environment.uv_project.record import UvRecord
            from vendorbox.environment.uv_project.workspace import Workspace

            record = UvRecord.read(Workspace.of(project.root).prefix)
            if record and record.target in needs:
                return record.target
        return fit.target_in_use(project.state_folder, needs, self.target)

    def target_to_sync(self, project: Project, manifest: Manifest, lock: Lock, *, afresh: bool) -> str:
        """The locked target to install. With `afresh`, one that fits comes before the one that was synced last."""
        needs = needs_by_target(lock)
        is_target_bound = (box.private or box.isolation or box.build or box.targets for box in manifest.boxes.values())
        if manifest.joins_uv and not any(is_target_bound):  # uv.lock serves every machine
            return named_target(list(needs), self.target) or fit.closest_fit(needs, this_machine()) or min(needs)
        return fit.target_to_sync(project.state_folder, needs, self.target, afresh=afresh)

    def command_line(self, command: str) -> str:
        """A vendorbox command with the options that make this choice, for a hint."""
        words = ["vendorbox", command]
        if self.python:
            words += ["--env", str(self.python)]
        if self.target:
            words += ["--target", self.target]
        return shlex.join(words)


def managed_environment(
    project: Project, manifest: Manifest, lock: Lock, target: str, selection: Selection | None = None
) -> "ManagedEnvironment | UvEnvironment":
    """The environment of a target, which may not have been made yet. The lock must not be stale.

    In a project that has joined its uv.lock it is uv's, and the lock must have been read with the same `selection`.
    """
    from vendorbox.environment.managed import ManagedEnvironment

    packages = lock.main_set(target)
    assert packages is not None
    if not manifest.joins_uv:
        return ManagedEnvironment(project, packages, manifest.pyproject, selection=selection)
    from vendorbox.environment.uv_project.environment import UvEnvironment
    from vendorbox.environment.uv_project.selections import selection_in_use
    from vendorbox.environment.uv_project.workspace import Workspace

    workspace = Workspace.of(project.root)
    return UvEnvironment(project, workspace, packages, selection_in_use(workspace, selection))
