"""Keeps the private packages of boxes equal to the lock, for the environment in use."""

from typing import TYPE_CHECKING

from vendorbox.environment.private import PrivateFolders
from vendorbox.environment.resolving.request import boxes_with_private_packages, build_constraints
from vendorbox.project.lock import Lock, Package
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project

if TYPE_CHECKING:
    from vendorbox.environment.base import Environment


class PrivatePackages:
    """The folders of packages that boxes have to themselves, in one environment."""

    def __init__(self, project: Project, manifest: Manifest, lock: Lock, environment: "Environment") -> None:
        self._project = project
        self._manifest = manifest
        self._lock = lock
        self._environment = environment
        self._boxes = boxes_with_private_packages(manifest, environment.target)
        self._folders = PrivateFolders(project, environment)

    def outdated(self) -> list[BoxSpec]:
        """The boxes whose folders do not match the lock."""
        return [box for box in self._boxes if not self._folders.is_current(box, self._locked(box))]

    def sync(self, *, offline: bool) -> None:
        """Fills the outdated folders, and deletes those that no box uses."""
        for box in self.outdated():
            locked = self._locked(box)
            manifest = self._manifest
            packages = self._environment.private_packages(box, locked, manifest, self._project.root, offline)
            self._folders.fill(box, locked, packages, build_constraints(manifest, self._environment.target), offline)
        for box in self._boxes:
            self._folders.unshare(box)
        self._folders.keep_only([box.name for box in self._boxes])

    def _locked(self, box: BoxSpec) -> list[Package]:
        """A box's locked packages. An environment with no target goes by those of any."""
        target = self._environment.target
        sets = (each for each in self._lock.sets if each.key[1:] == ("private", box.name))
        return next((list(each.packages) for each in sets if target is None or each.key[0] == target.name), [])
