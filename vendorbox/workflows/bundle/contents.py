"""What the lock says that a bundle must hold for one target, and under which names."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from vendorbox.environment import wheel_tags, wheelhouse
from vendorbox.project.lock import File, Lock, Package, PackageSet


class BundledRepo(NamedTuple):
    """The commit of a git box, or of one of its submodules."""

    box: str
    path: str  # of a submodule, in the box
    url: str
    commit: str

    @property
    def member(self) -> str:
        """Its name in the bundle."""
        return f"git/{self.commit}.bundle"


class BundledWheel(NamedTuple):
    """A locked package, with the wheel that fits the target."""

    package: Package
    locked: PackageSet
    file: File | None  # None if it has to be built

    @property
    def folder(self) -> str:
        """Its folder in the bundle."""
        return f"wheels/{wheelhouse.shelf_name(self.package)}"


def repos_of(lock: Lock) -> Iterator[BundledRepo]:
    """The repos of every git box, since `sync` places them all on every target."""
    for name, pin in lock.boxes.items():
        if pin.commit:
            yield BundledRepo(name, "", str(pin.origin), pin.commit)
            yield from (BundledRepo(name, each.path, each.url, each.commit) for each in pin.submodules)


def wheels_of(lock: Lock, target: str | None, shared: Sequence[Package] | None = None) -> Iterator[BundledWheel]:
    """The wheels of a target's package sets. There are none without a target, and none of a package in a folder.

    `shared` are the packages of some choice of groups and extras, in place of those of every choice.
    """
    for locked in lock.sets:
        if locked.key[0] == target:
            packages = shared if shared is not None and locked.kind == "main" else locked.every_package
            for package in dict.fromkeys(replace(each, only=()) for each in packages if not each.folder):
                yield BundledWheel(package, locked, wheel_tags.wheel_for(package, locked.request))
