"""The name of a new box, which must be free both in the manifest and in external/."""

import re
from collections.abc import Collection
from pathlib import Path

from vendorbox.errors import UsageError
from vendorbox.project.manifest.boxes import NAME_RULE, is_valid_name
from vendorbox.project.manifest.document import Manifest, folded_name
from vendorbox.project.paths import Project
from vendorbox.project.state import read_state
from vendorbox.sources.git.repository import Repository


def free_name_for(folder: Path, taken: Collection[str]) -> str:
    """A name for the code in a folder: the folder's own where possible, since a git box lies in external/NAME."""
    plain = re.sub("[^a-z0-9]+", "-", folder.name.lower())[:90].strip("-") or "box"
    names = [folder.name, plain, *(f"{plain}-{number}" for number in range(2, len(taken) + 3))]
    return next(name for name in names if is_valid_name(name) and folded_name(name) not in map(folded_name, taken))


def require_free_name(name: str, manifest: Manifest) -> None:
    """Refuses a name that is not valid, or that is too like another box's."""
    if not is_valid_name(name):
        raise UsageError(f"{name!r} cannot be the name of a box", hint=f"choose one with --name; {NAME_RULE}")
    for other in manifest.boxes:
        if folded_name(other) == folded_name(name):
            hint = f"choose another with --name, or move that box with `vendorbox update {other}`"
            raise UsageError(f"the name `{other}` is taken by another box", hint=hint)


def is_still_placed(project: Project, name: str, url: str) -> bool:
    """Whether the last sync had this repo as this box, as it has between two trials of `smoke --fix`."""
    state = read_state(project)
    return state is not None and state.boxes.get(name, {}).get("source") == url


def has_free_folder(name: str, project: Project) -> bool:
    """Whether a git box's place in external/ holds nothing, on disk or in git's index."""
    folder = project.box_folder(name, "git")
    repository = Repository.around(project.root)
    is_empty = not folder.is_symlink() and (not folder.exists() or (folder.is_dir() and not any(folder.iterdir())))
    return is_empty and not (repository and repository.knows(folder))


def require_free_folder(name: str, project: Project) -> None:
    """Refuses a git box whose place in external/ is not free."""
    if not has_free_folder(name, project):
        raise UsageError(
            f"the name `{name}` is taken: external/{name} exists already",
            hint=f"choose another with --name, or use that folder as it is with `vendorbox add external/{name}`",
        )
