"""`vendorbox files list`: the pinned files, and whether each is in place. It changes nothing."""

import os
from dataclasses import dataclass
from pathlib import Path

from vendorbox.project.manifest.pinned_files import PinnedFile
from vendorbox.project.paths import Project
from vendorbox.sources.pinned_files import copy_of
from vendorbox.workflows.files.entries import files_of


@dataclass(frozen=True)
class ListedFile:
    """A pinned file as it stands. Its fields are those of `files --json`."""

    name: str
    box: str | None
    url: str
    sha256: str
    to: str | None
    state: str  # ok, missing or changed
    path: Path  # of the project's copy
    bytes: int
    members: list[str]  # the paths in an unpacked archive or a folder


def list_files(project: Project, box: str | None) -> list[ListedFile]:
    """The pinned files of one box, or all of the project's."""
    manifest = project.read_manifest()
    pinned = [(box, file) for file in files_of(manifest, box)] if box else manifest.pinned_files()
    return [describe(project, owner, file) for owner, file in pinned]


def describe(project: Project, box: str | None, file: PinnedFile) -> ListedFile:
    """How one pinned file stands."""
    copy = copy_of(project, file)
    members = list(filter(None, copy.members()))
    paths = [each.stored for each in copy.members().values()]
    places = [copy.stored] if box else [copy.stored, str(project.root / str(file.to))]
    state = "ok" if all(map(copy.is_at, places)) else "changed" if all(map(os.path.exists, places)) else "missing"
    size = sum(map(os.path.getsize, filter(os.path.isfile, paths)))
    return ListedFile(file.name, box, file.url, file.sha256, file.to, state, Path(copy.stored), size, members)
