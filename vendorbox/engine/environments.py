"""The environment in use: the user's own, or the one that vendorbox makes for this machine's target."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from vendorbox.hardware import fit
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


@dataclass(frozen=True)
class EnvironmentChoice:
    """Which environment a command works with. It is made once, from the command line and the project."""

    python: Path | None = None  # of the user's own environment; None for one of vendorbox's
    target: str | None = None  # as --target names it

    @classmethod
    def of(cls, project: Project, env: Path | None, target: str | None = None) -> "EnvironmentChoice":
        """The choice that --env and --target make. Without --env, a project that was given it before keeps to it."""
        python = env or remembered_interpreter(str(project.state_folder))
        return cls(Path(python) if python else None, target)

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
        return fit.target_in_use(project.state_folder, needs_by_target(lock), self.target)

    def target_to_sync(self, project: Project, lock: Lock, *, afresh: bool) -> str:
        """The locked target to install. With `afresh`, one that fits comes before the one that was synced last."""
        return fit.target_to_sync(project.state_folder, needs_by_target(lock), self.target, afresh=afresh)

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
) -> "ManagedEnvironment":
    """The environment of a target, which may not have been made yet. The lock must not be stale."""
    from vendorbox.environment.managed import ManagedEnvironment

    packages = lock.main_set(target)
    assert packages is not None
    return ManagedEnvironment(project, packages, manifest.pyproject, selection=selection)
