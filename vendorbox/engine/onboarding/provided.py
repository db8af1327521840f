"""What a box can import from the environment, so that no message calls a package lacking that is there."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import PathFinder

from vendorbox.engine.environments import EnvironmentChoice
from vendorbox.engine.sync import SyncResult
from vendorbox.environment.installed import Installed
from vendorbox.errors import VendorboxError
from vendorbox.project.manifest.document import Manifest
from vendorbox.survey.needs import Dependency


@dataclass(frozen=True)
class Provided:
    """The packages that are there, whoever asked for them."""

    packages: frozenset[str] = frozenset()
    path: Sequence[str] = ()  # of the user's own environment, which may hold modules of no known package

    @classmethod
    def by_own_environment(cls, choice: EnvironmentChoice, manifest: Manifest) -> "Provided":
        """What the environment of --env holds. Nothing, if there is none."""
        if choice.is_managed:
            return cls()
        try:
            path = choice.existing(manifest).path
        except VendorboxError:  # with --no-sync it need not be on this machine
            return cls()
        return cls(frozenset(Installed(path).versions), path)

    @classmethod
    def by_lock(cls, synced: SyncResult, box: str) -> "Provided":
        """What a box gets from the lock, for the synced target or else for any, and what was installed by hand."""
        locked = (one.name for each in synced.sets_seen_by(box) for one in each.every_package)
        return cls(frozenset([*locked, *(each.partition("==")[0] for each in synced.changes.by_hand)]))

    def has_module(self, module: str) -> bool:
        """Whether the user's own environment has a module. A bare folder, such as `google`, does not count."""
        spec = PathFinder.find_spec(module.partition(".")[0], list(self.path))
        return spec is not None and spec.origin is not None

    def serves(self, dependency: Dependency) -> bool:
        """Whether one of the packages that give an import is there."""
        return not self.packages.isdisjoint(dependency.providers) or self.has_module(dependency.module)
