"""Decides which of the lab's and the boxes' files go into a standalone release, and copies them."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from vendorbox.engine.ready import ReadyProject
from vendorbox.environment.export_formats import file_in_project
from vendorbox.errors import UsageError
from vendorbox.project.lock import PackageSet
from vendorbox.runtime import edits, layout
from vendorbox.runtime.pins.moves import inventory_of_copy
from vendorbox.runtime.privacy import has_secret_name
from vendorbox.sources.git.listing import FolderListing, list_folder
from vendorbox.sources.git.plain_copy import PlainCopy
from vendorbox.sources.git.repository import Repository
from vendorbox.sources.lab_files import LabFiles
from vendorbox.sources.overlay.patches import patched_files
from vendorbox.sources.pinned_files import copies_by_place
from vendorbox.workflows.export.files import PublishedTree, TreeToPublish
from vendorbox.workflows.export.path_packages import trees_from_outside

log = logging.getLogger(__name__)

Published = Mapping[Path, PublishedTree]  # by place in the release


def copy_code(
    ready: ReadyProject, places: Mapping[str, Path], top: Path, included: Sequence[Path], packages: PackageSet
) -> Published:
    """Copies the lab's code to `top`, and each box to its place there. `included` are paths as the user gave them."""
    trees = {place: _box(ready, name) for name, place in places.items()} | {Path(): _lab(ready, top.parent)}
    trees |= trees_from_outside(packages, ready.project.root)
    asked = {path: _find(path, trees.values()) for path in included}
    state = ready.project.state_folder.resolve()
    published = dict[Path, PublishedTree]()
    for place, tree in trees.items():
        names = {name for holder, name in asked.values() if holder is tree}
        published[place] = PublishedTree(tree, top / place, state, names)
        published[place].copy_files()
    for each in published.values():
        each.copy_links(list(published.values()))
    for path, (holder, name) in asked.items():
        if not any(each.tree is holder and each.has(name) for each in published.values()):
            hint = "name each file in it that you want to publish" if path.is_dir() else "leave that --include out"
            raise UsageError(f"{path} cannot go into a release", hint=hint)
    for box, place in places.items():
        for root in ready.boxes[box].relative_roots:
            (top / place / root).mkdir(parents=True, exist_ok=True)
    return published


def _lab(ready: ReadyProject, release: Path) -> TreeToPublish:
    root = ready.project.root
    boxes = [Path(os.path.normpath(box.path)) for box in ready.status.boxes]
    apart = [release, ready.project.state_folder, root / layout.MANIFEST, root / layout.LOCK]
    apart += LabFiles(ready.project, ready.manifest).paths
    apart += [*boxes, *(folder.resolve() for folder in boxes)]
    patches = {
        Path(os.path.normpath(place)): patched_files(patch, ready.status_of(name).path)
        for name, box in ready.manifest.boxes.items()
        for place, patch in zip(box.patch_places(), box.patches, strict=True)
    }
    wheels = [Path(name) for each in ready.lock.sets for name in map(file_in_project, each.packages) if name]
    repository = Repository.around(root)
    is_in_git = repository and (repository.top == root or not repository.ignores(root))
    return TreeToPublish(
        root,
        root,
        list_folder(root) if is_in_git else None,
        is_box=False,
        added={*patches, *wheels},
        apart={path.relative_to(root) for path in apart if path.is_relative_to(root)},
        secret={place for place, names in patches.items() if any(map(has_secret_name, names))},
    )


def _box(ready: ReadyProject, name: str) -> TreeToPublish:
    box = ready.boxes[name]
    spec = ready.manifest.boxes[name]
    checkout = Path(box.checkout)
    if PlainCopy(ready.project, name).is_known():
        listing = FolderListing.of([checkout / each for each in inventory_of_copy(box).files])
    elif box.kind in ("git", "path"):
        listing = list_folder(checkout)
    else:
        unpacked = edits.Inventory.read(box.checkout).files
        listing = FolderListing.of([checkout / each for each in unpacked])
    patched = {Path(each) for patch in spec.patches for each in patched_files(patch, checkout)}
    built = box.overlay.extensions.outputs if box.overlay and box.overlay.extensions else []
    return TreeToPublish(
        Path(box.folder),
        checkout,
        listing if listing.tracked else None,
        is_box=True,
        added=patched,
        made={*map(Path, built), *map(Path, copies_by_place(ready.project, spec.files))},
        changed=None if box.kind == "path" else {*patched, *map(Path, ready.status_of(name).edits)},
    )


def _find(path: Path, trees: Collection[TreeToPublish]) -> tuple[TreeToPublish, Path]:
    """The innermost tree that holds a path, and the path's name there."""
    written = Path(os.path.abspath(path.expanduser()))
    for spelling in (written.parent.resolve() / written.name, written):
        found = [(tree, name) for tree in trees if (name := tree.name_of(spelling))]
        if found:
            tree, name = min(found, key=lambda each: len(each[1].parts))
            if not (tree.folder / name).exists() and not (tree.original / name).exists():
                raise UsageError(f"there is no {path} to include", hint="check the path")
            return tree, name
    raise UsageError(f"{path} is neither in the project nor in a box", hint="copy it into the project first")


def tell_what_is_left_out(published: Published) -> list[str]:
    """Warns of the files that did not go into the release, and gives their paths."""
    for place, each in published.items():
        if each.tree.listing is None:
            where = place.as_posix() if place.parts else "the project"
            message = "git tracks nothing in %s, so files were chosen by their names; check what the release holds"
            log.warning(message, where)
    left_out = {place / name for place, each in published.items() for name in each.left_out}
    secrets = {place / name for place, each in published.items() for name in each.secrets}
    if left_out - secrets:
        reason = "as git does not track them, or they lead out of the release; `git add` or `--include PATH` adds one"
        log.warning("these files are left out, %s:\n  %s", reason, "\n  ".join(_sorted(left_out - secrets)))
    if secrets:
        log.warning("these files are left out, as they seem to hold a secret:\n  %s", "\n  ".join(_sorted(secrets)))
    return _sorted(left_out)


def _sorted(paths: Collection[Path]) -> list[str]:
    return sorted(path.as_posix() for path in paths)
