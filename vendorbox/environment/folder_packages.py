"""Tells when a package that was installed from a folder has to be installed again."""

from collections.abc import Iterator
from pathlib import Path

from vendorbox.project.lock import Package
from vendorbox.project.manifest.dependencies.folders import BUILD_FILES
from vendorbox.project.manifest.dependencies.places import Places
from vendorbox.runtime import layout, trees

_MADE_BY_BUILDS = ("build", "dist", "target")  # at the top of the folder


def state_of(package: Package, root: Path) -> str:
    """Text that changes with all that the installed package was made from.

    An editable one follows its code by itself. Any other is a copy, which an edit would leave behind.
    """
    folder = Places(root).locate(str(package.folder))
    if package.editable:
        return ascii([str(folder), *(layout.fingerprint(str(folder / name)) for name in BUILD_FILES)])
    files = {path.relative_to(folder).as_posix(): path.stat() for path in contents_of(folder) if path.is_file()}
    return ascii([package.folder, *((name, found.st_size, found.st_mtime_ns) for name, found in files.items())])


def contents_of(folder: Path, *, is_top: bool = True) -> Iterator[Path]:
    """The files and folders that may go into a package: not what is hidden, built, data, or a project of ours."""
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        is_made = path.name.endswith((".egg-info", "__pycache__")) or (is_top and path.name in _MADE_BY_BUILDS)
        if is_made or path.name.startswith(".") or (path / layout.MANIFEST).exists():
            continue
        yield path
        if path.is_dir() and not path.is_symlink() and not trees.is_data(str(path)):
            yield from contents_of(path, is_top=False)
