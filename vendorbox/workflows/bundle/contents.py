"""What the lock says that a bundle must hold for one target, and under which names."""

from collections.abc import Iterator
from typing import NamedTuple

from vendorbox.environment import wheel_tags, wheelhouse
from vendorbox.project.lock import File, Lock, Package, PackageSet


class BundledRepo(NamedTuple):
    box: str
    path: str  # of a submodule, in the box
    url: str
    commit: str

    @property
    def member(self) -> str:
        return f"git/{self.commit}.bundle"


class BundledWheel(NamedTuple):
    package: Package
    locked: PackageSet
    file: File | None  # None if it has to be built

    @property
    def folder(self) -> str:
        return f"wheels/{wheelhouse.shelf_name(self.package)}"


def repos_of(lock: Lock) -> Iterator[BundledRepo]:
    """Of every box, since `sync` places them all on every target."""
    for name, pin in lock.boxes.items():
        if pin.commit:
            yield BundledRepo(name, "", str(pin.origin), pin.commit)
            yield from (BundledRepo(name, each.path, each.url, each.commit) for each in pin.submodules)


def wheels_of(lock: Lock, target: str | None) -> Iterator[BundledWheel]:
    for locked in lock.sets:
        if locked.key[0] == target:
            yield from (
                BundledWheel(package, locked, wheel_tags.wheel_for(package, locked.request))
                for package in locked.packages
            )
