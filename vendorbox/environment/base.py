"""What commands may ask of an environment, whether vendorbox made it or the user brought it."""

from abc import ABC, abstractmethod
from pathlib import Path

from vendorbox.project.lock import Package
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.targets import Target


class Environment(ABC):
    """An interpreter with its packages, in which boxes run."""

    python: Path
    version: str  # of Python
    prefix: Path
    path: list[str]  # where its packages are imported from
    target: Target | None  # the user's own has none, unless --target says which it stands for

    @property
    def target_name(self) -> str | None:
        """The name of its target, if it has one."""
        return self.target.name if self.target else None

    @abstractmethod
    def matches_lock(self) -> bool:
        """Whether a sync would leave its packages as they are."""

    @abstractmethod
    def report_missing(self, manifest: Manifest) -> list[str]:
        """Warns of the wanted packages that it lacks and that no sync will install, and gives them."""

    @abstractmethod
    def private_packages(
        self, box: BoxSpec, locked: list[Package], manifest: Manifest, root: Path, offline: bool
    ) -> list[Package]:
        """What to install for a box alone, beside this environment. `locked` is what the lock has for that."""
