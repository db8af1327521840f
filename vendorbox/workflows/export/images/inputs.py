"""The files and folders on this machine from which a project is synced, and which a build must therefore get."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from vendorbox.environment.uv_project.lock_file import local_sources
from vendorbox.environment.uv_project.workspace import Workspace
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Lock
from vendorbox.project.manifest.dependencies.following import LocalPackage
from vendorbox.project.manifest.dependencies.places import path_in
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.origins import ArchiveOrigin, FolderOrigin
from vendorbox.project.paths import Project
from vendorbox.runtime import layout
from vendorbox.runtime.outputs.place import as_written, path_from
from vendorbox.support.files import bytes_of
from vendorbox.support.urls import is_url

TOOL_FOLDER = "vendorbox-tool"

_OF_PACKAGES = ("pyproject.toml", "uv.toml", "uv.lock", ".python-version")


@dataclass(frozen=True)
class Inputs:
    """What a sync reads. `top` is the nearest folder that holds it all, and so the build's context."""

    top: Path
    trees: tuple[Path, ...]  # the project, `path` boxes, and packages that are folders
    git_boxes: tuple[Path, ...]
    files: tuple[Path, ...]  # taken whatever git makes of them
    settings: tuple[Path, ...]  # those of the files that say which torch is installed, and from where
    left_out: tuple[Path, ...]  # the project's state, its outputs, and what a sync links into it


def inputs_of(project: Project, manifest: Manifest, lock: Lock) -> Inputs:
    """Finds them. It raises for one that only this machine could find."""
    root = project.root
    named = {_require_portable(root, place, what) for place, what in _places(project, manifest, lock)}
    homes = list(dict.fromkeys([root, _workspace_of(project, manifest)]))
    settings = [home / name for home in homes for name in _OF_PACKAGES if (home / name).is_file()]
    settings = [project.manifest_path, project.lock_path, *settings]
    local = [file for _, file in manifest.pinned_files() if _is_local(file.url)]
    pinned = {_require_portable(root, file.url, f"the file `{file.name}`") for file in local}  # a folder goes whole
    trees = sorted({*homes, *(each for each in named if each.is_dir() and not _is_index(each))})
    files = [*settings, root / TOOL_FOLDER, *sorted(named.difference(trees) | pinned)]
    top = Path(os.path.commonpath([*trees, *(each.parent for each in files)]))
    git_boxes = [project.checkout_of(box) for box in manifest.boxes.values() if box.origin.kind == "git"]
    made = [project.state_folder, *(root / file.to for file in manifest.files if file.to)]
    written = [manifest.outputs or layout.DEFAULT_OUTPUTS, as_written(manifest.outputs)]
    made += [Path(path_from(str(root), place)) for place in written]
    left_out = [each for each in made if top in each.parents and not any(tree.is_relative_to(each) for tree in trees)]
    return Inputs(top, tuple(trees), tuple(git_boxes), tuple(files), tuple(settings), tuple(left_out))


def _places(project: Project, manifest: Manifest, lock: Lock) -> Iterator[tuple[str, str]]:
    """Each path that the project names, as it is written, with what it is in words."""
    for name, box in manifest.boxes.items():
        if isinstance(box.origin, FolderOrigin):
            yield box.origin.path, f"box `{name}`"
        elif isinstance(box.origin, ArchiveOrigin) and _is_local(box.origin.location):
            yield box.origin.location, f"box `{name}`"
        yield from ((place, f"a patch of box `{name}`") for place in box.patch_places())
    for package in (package for each in lock.sets if not each.is_uvs for package in each.every_package):
        if place := package.folder or path_in(package.url or ":"):
            yield place, f"the package {package.name}"
    if manifest.joins_uv:
        workspace = Workspace.of(project.root)
        for name, place in local_sources(bytes_of(workspace.lock_path)):
            yield os.path.join(os.path.relpath(workspace.top, project.root), place), f"the package {name}"
    elif manifest.pyproject:  # the lock is stale without those of any group, or those that only have dependencies
        dependencies = manifest.pyproject.dependencies
        for each in (*dependencies.required, *dependencies.optional, *dependencies.spare):
            if isinstance(each.source, LocalPackage) and each.source.is_there:
                yield each.source.path, f"the package {each.requirement.name}"


def _workspace_of(project: Project, manifest: Manifest) -> Path:
    """The top of the uv workspace that the project is a member of, or else its own folder."""
    if manifest.joins_uv:
        return Workspace.of(project.root).top
    workspace = manifest.pyproject and manifest.pyproject.dependencies.root.workspace
    return workspace.path if workspace else project.root


def _is_index(folder: Path) -> bool:
    """Whether a folder only serves wheels, which git mostly ignores."""
    return any(folder.glob("*.whl")) and not any(folder.glob("*.py")) and not (folder / "pyproject.toml").exists()


def _is_local(location: str) -> bool:
    return location.startswith("file:") or not is_url(location)


def _require_portable(root: Path, place: str, what: str) -> Path:
    path = Path(os.path.normpath(root / place))
    if is_url(place) or place.startswith("~") or os.path.isabs(place):
        raise VendorboxError(
            f"{what} lies at {place}, which a build would not have",
            hint=f"write it as a path from the folder of {layout.MANIFEST}, such as ../shared, or give it a URL",
        )
    if path.resolve() != path:
        raise VendorboxError(
            f"{what} is reached through a link, {place}, which a build would not follow",
            hint=f"write {os.path.relpath(path.resolve(), root)} in its place",
        )
    return path
