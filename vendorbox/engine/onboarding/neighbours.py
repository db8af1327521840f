"""The top-level names that a project has already, with which those of a new checkout may clash."""

from collections.abc import Collection
from pathlib import Path

from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project


def neighbours_of(
    folder: Path, project: Project, manifest: Manifest, without: Collection[str] = ()
) -> dict[str, set[str]]:
    """The names of the lab's own code and of each box, by owner in words.

    The code in `folder` is left out, and so are the boxes in `without`.
    """
    roots_by_owner = {}
    if project.root != folder.resolve():
        roots_by_owner["your code"] = [project.root]
    for box in manifest.boxes.values():
        top = project.checkout_of(box)
        roots = [top / root for root in box.roots]
        if box.name not in without and top.resolve() != folder.resolve() and roots != [folder.resolve()]:
            roots_by_owner[f"box `{box.name}`"] = roots
    # A box's folder at the top of the project is not the lab's code.
    boxed = {folder.resolve(), *(project.checkout_of(box).resolve() for box in manifest.boxes.values())}
    return {owner: _names_in(roots, boxed) for owner, roots in roots_by_owner.items()}


def _names_in(roots: list[Path], boxed: Collection[Path]) -> set[str]:
    paths = (path for root in roots for path in root.glob("*") if path.resolve() not in boxed)
    return {path.name.removesuffix(".py") for path in paths if path.suffix == ".py" or any(path.glob("*.py"))}
