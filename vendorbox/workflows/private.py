"""Keeps the private packages of boxes equal to the lock, for the environment in use."""

from typing import TYPE_CHECKING

from vendorbox.environment.managed import ManagedEnvironment
from vendorbox.environment.private import PrivateFolders
from vendorbox.environment.request import build_constraints
from vendorbox.project.boxes import BoxSpec
from vendorbox.project.lock import Lock, Package
from vendorbox.project.manifest import Manifest
from vendorbox.project.paths import Project

if TYPE_CHECKING:
    from vendorbox.environment.existing import ExistingEnvironment


class PrivatePackages:
    def __init__(
        self, project: Project, manifest: Manifest, lock: Lock, environment: "ManagedEnvironment | ExistingEnvironment"
    ) -> None:
        self._project, self._manifest, self._lock, self._environment = project, manifest, lock, environment
        self._boxes = [box for box in manifest.boxes.values() if box.private]
        self._folders = PrivateFolders(project, environment.python, environment.prefix, environment.version)

    def outdated(self) -> list[BoxSpec]:
        return [box for box in self._boxes if not self._folders.is_current(box, self._locked(box))]

    def sync(self, *, offline: bool) -> None:
        for box in self.outdated():
            packages = locked = self._locked(box)
            if not isinstance(self._environment, ManagedEnvironment):
                packages = self._environment.resolve_private(
                    box, self._manifest, self._lock, self._project.root, offline
                )
            self._folders.fill(box, locked, packages, build_constraints(self._manifest), offline)
        self._folders.keep_only([box.name for box in self._boxes])

    def _locked(self, box: BoxSpec) -> list[Package]:
        sets = [each for each in self._lock.sets if each.kind == "private" and each.box == box.name]
        if isinstance(self._environment, ManagedEnvironment):
            sets = [each for each in sets if each.request.target == self._environment.target]
        return list(sets[0].packages) if sets else []
