"""Gives a standalone release the packages that the lab takes from a path, so that its requirements.txt installs."""

import shutil
from dataclasses import replace
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Package, PackageSet
from vendorbox.project.manifest.dependencies.folders import BUILD_FILES
from vendorbox.project.manifest.dependencies.places import Places, as_url, path_in
from vendorbox.runtime import standalone
from vendorbox.sources.git.listing import list_folder
from vendorbox.support.files import leaves_its_folder
from vendorbox.workflows.export.files import TreeToPublish

_FROM_OUTSIDE = Path(standalone.FOLDER, "packages")


def trees_from_outside(packages: PackageSet, root: Path) -> dict[Path, TreeToPublish]:
    """The packages' folders that the project does not hold, by their places in the release."""
    trees = {}
    for package in packages.packages:
        if package.folder and not _is_held(package.folder, root):
            folder = Places(root).locate(package.folder).resolve()
            listing = list_folder(folder)
            trees[_FROM_OUTSIDE / package.name] = TreeToPublish(
                folder, folder, listing if listing.tracked else None, is_box=False
            )
    return trees


def in_release(packages: PackageSet, root: Path, top: Path) -> PackageSet:
    """The set with the paths that hold in the release at `top`. It copies wheels and source archives there."""
    return replace(packages, packages=tuple(_placed(package, root, top) for package in packages.packages))


def _placed(package: Package, root: Path, top: Path) -> Package:
    if package.folder:
        folder = package.folder if _is_held(package.folder, root) else (_FROM_OUTSIDE / package.name).as_posix()
        if not any((top / folder / name).is_file() for name in BUILD_FILES):
            message = f"{package.name} comes from {package.folder}, which would not be in the release"
            raise VendorboxError(message, hint="`git add` that folder, or give it to --include")
        return replace(package, folder=folder)
    path = path_in(package.url) if package.url else None
    if path is None:
        return package
    file = Places(root).locate(path)
    name = file.relative_to(root) if file.is_relative_to(root) else _FROM_OUTSIDE / file.name
    (top / name).parent.mkdir(parents=True, exist_ok=True)
    (top / name).unlink(missing_ok=True)
    shutil.copy(file, top / name)
    return replace(package, url=as_url(name.as_posix()) + "".join(str(package.url).partition("#")[1:]))


def _is_held(folder: str, root: Path) -> bool:
    return not leaves_its_folder(folder) and (root / folder).resolve().is_relative_to(root)
