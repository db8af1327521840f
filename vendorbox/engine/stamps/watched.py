"""Every path whose change could give `sync` something to do, or something to say."""

import os
from collections.abc import Iterator
from pathlib import Path

from vendorbox.engine.sync import SyncResult
from vendorbox.environment.folder_packages import contents_of
from vendorbox.project.manifest.pyproject import PYPROJECT, Pyproject
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry, watched_entries
from vendorbox.runtime import layout, trees
from vendorbox.sources.git.repository import Repository
from vendorbox.sources.lab_files import LabFiles
from vendorbox.support.files import read_text


def watched_paths(project: Project, synced: SyncResult) -> list[str]:
    """The paths that a stamp must cover for this project."""
    manifest = synced.locked.manifest
    root = project.root
    state = project.state_folder
    paths = [root / name for name in (layout.MANIFEST, layout.LOCK, PYPROJECT, "uv.lock", ".venv")]
    if manifest.pyproject:
        paths += _read_for(manifest.pyproject)
    paths += project.state_entry(StateEntry.PRIVATE).glob(f"*/*/{layout.PRIVATE_RECORD}")
    for prefix in project.state_entry(StateEntry.ENVIRONMENTS).glob(f"{synced.target}*"):
        python = Path(layout.interpreter_in(str(prefix)))
        paths += [prefix / layout.ENVIRONMENT_RECORD, python, python.resolve()]
        paths += [*prefix.glob("lib/*/site-packages"), prefix / "Lib" / "site-packages"]
    if repository := Repository.around(root):
        paths += [repository.top / ".gitmodules", *map(repository.git.git_path, ("index", "info/exclude"))]
    elif manifest.files:
        paths.append(root / ".git")  # a new repository must come to ignore them
    paths += LabFiles(project, manifest).paths
    folders = [Path(layout.RUNTIME).parent, root / "recipes", *watched_entries(state)]
    for name, box in manifest.boxes.items():
        folder = project.checkout_of(box)
        pin = synced.locked.lock.boxes[name]
        paths += [*(folder / each for each in box.roots), *(patch.file for patch in box.patches)]
        if pin.commit or box.has_overlay:
            folders.append(folder)
        if pin.commit:
            for checkout in (folder, *(folder / each.path for each in pin.submodules)):
                paths += _head_of(checkout)
    return [*map(str, paths), *(path for folder in folders for path in _all_in(folder))]


def _read_for(pyproject: Pyproject) -> list[Path]:
    """The files behind the lab's dependencies, and where links to those lead."""
    dependencies = pyproject.dependencies
    copied = [each.place for each in dependencies.local_packages if each.folder and not each.editable]
    paths = [*dependencies.root.places.looked_at, *(path for folder in copied for path in contents_of(folder))]
    return [*paths, *(path.resolve() for path in paths)]


def _head_of(checkout: Path) -> list[Path]:
    link = checkout / ".git"
    store = Path(layout.git_store(str(checkout)))
    if not store.is_dir():  # a plain copy
        return [link, store]
    branch = read_text(store / "HEAD").removeprefix("ref: ").strip()
    return [link, *(store / name for name in ("HEAD", "index", "packed-refs", "reftable", branch))]


def _all_in(folder: Path) -> Iterator[str]:
    yield from (str(folder), str(folder.resolve()))
    if folder.is_dir():
        yield from (os.path.join(folder, name) for name, _ in trees.walk(str(folder), 0))
