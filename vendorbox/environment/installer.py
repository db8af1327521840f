"""Installs locked packages with uv: hashes checked, and nothing resolved."""

import logging
import os
import tempfile
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from vendorbox.environment import wheelhouse
from vendorbox.environment.programs import uv
from vendorbox.environment.resolving import indexes
from vendorbox.environment.resolving.request import url_to_fetch
from vendorbox.project.lock import Package
from vendorbox.project.manifest.dependencies.places import Places

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Installer:
    """Installs and removes a locked set's packages, in an environment or in a plain folder."""

    python: Path
    root: Path
    packages: Sequence[Package]
    build_constraints: Sequence[str]
    offline: bool
    editable: str | None = None  # the name of the lab's own package
    folder: Path | None = None  # in place of the environment; the box's loader then keeps the bytecode

    def install(self, names: set[str], present: Container[str], *, is_quiet: bool = False) -> None:
        """Installs the named packages.

        Those that are `present` are installed afresh, since uv would not check them again.
        """
        again = [f"--reinstall-package={name}" for name in sorted(names) if name in present]
        if names and not is_quiet:
            log.info("Installing %s", ", ".join(sorted(names)) if len(names) <= 5 else f"{len(names)} packages")
        packages = [package for package in self.packages if package.name in names and not package.folder]
        if self.offline:
            packages = self._install_from_bundle(packages, again)
        for role in sorted({package.index or indexes.PYPI for package in packages if package.files}, reverse=True):
            hashed = [self._line(each) for each in packages if each.files and (each.index or indexes.PYPI) == role]
            with indexes.reaching(role):
                self._install(["--require-hashes", *again, *indexes.install_options(role, self.root)], hashed)
        if from_git := [self._line(package) for package in packages if not package.files]:
            self._install(again, from_git)  # the commit pins them, and uv takes no hash for one
        folders = [package for package in self.packages if package.name in names and package.folder]
        if self.editable in names:
            folders.append(Package(str(self.editable), None, index=None, folder=".", editable=True))
        if folders:
            backend = wheelhouse.shelf(wheelhouse.BACKEND)
            links = [f"--find-links={backend.as_uri()}", "--no-index"] if self.offline and backend.is_dir() else []
            self._install([*(word for each in folders for word in self._folder_options(each)), *links], [])

    def _folder_options(self, package: Package) -> list[str]:
        """It is always built afresh: uv's cache would not notice that its code has changed."""
        address = Places(self.root).locate(str(package.folder)).as_uri()
        return [f"--reinstall-package={package.name}", *(["--editable"] if package.editable else []), address]

    def _install_from_bundle(self, packages: list[Package], again: list[str]) -> list[Package]:
        """Installs the packages whose wheels came in a bundle, and gives the others."""
        shelves = {package: wheelhouse.shelf(wheelhouse.shelf_name(package)) for package in packages}
        wheels = {package: wheel for package, shelf in shelves.items() for wheel in shelf.glob("*.whl")}
        # One that was built for the bundle has no hash in the lock.
        lines = [
            " ".join(
                [
                    f"{package.name}=={wheel.name.split('-')[1]}",
                    *(
                        f"--hash=sha256:{file.sha256}"
                        for file in package.files
                        if file.name == wheel.name and file.sha256
                    ),
                ]
            )
            for package, wheel in wheels.items()
        ]
        if wheels:
            self._install(["--no-index", *(f"--find-links={shelves[each].as_uri()}" for each in wheels), *again], lines)
        return [package for package in packages if package not in wheels]

    def uninstall(self, names: set[str]) -> None:
        """Removes the named packages."""
        if names:
            log.info("Removing %s", ", ".join(sorted(names)))
            self._pip(["uninstall", *sorted(names)], "removing packages")

    def _install(self, options: list[str], lines: list[str]) -> None:
        with tempfile.TemporaryDirectory(prefix="vendorbox-") as scratch:
            lists = {"requirements": lines, "build-constraints": self.build_constraints}
            options = [*options, *uv.list_options(Path(scratch), lists)]
            place = ["--target", str(self.folder)] if self.folder else []
            manner = ["--no-deps", "--no-compile-bytecode", f"--link-mode={_link_mode()}"]  # ours comes from a cache
            self._pip(["install", *manner, *place, *options], "installing packages")

    def _pip(self, arguments: list[str], doing: str) -> None:
        unset = {"UV_COMPILE_BYTECODE": None}  # uv refuses it beside --no-compile-bytecode
        uv.run(
            ["pip", *arguments, "--python", self.python], cwd=self.root, doing=doing, offline=self.offline, env=unset
        )

    def _line(self, package: Package) -> str:
        source = f" @ {url_to_fetch(package, self.root)}" if package.url else f"=={package.version}"
        return " ".join([package.name + source, *(f"--hash=sha256:{file.sha256}" for file in package.files)])


def _link_mode() -> str:
    """How uv is to take files from its cache.

    Never symbolic links, through which an edit would land in uv's cache. A clone falls back on a hard link.
    """
    return "copy" if os.environ.get("UV_LINK_MODE") == "copy" else "clone"
