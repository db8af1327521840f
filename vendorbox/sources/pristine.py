"""A box's files as its pin has them, whatever has become of its checkout."""

import tempfile
from pathlib import Path

from vendorbox.project.lock import Pin
from vendorbox.sources.archives import unpack
from vendorbox.sources.git.worktree import Worktree
from vendorbox.sources.release import archive_of


def pristine_tree(pin: Pin, checkout: Path, root: Path, scratch: Path, *, offline: bool) -> Path:
    """Writes a box's pinned files into a new folder in `scratch`, and gives that folder."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    if pin.file:
        return unpack(archive_of(pin, root, offline), pin.file.name, folder)
    for path, commit in (("", str(pin.commit)), *((each.path, each.commit) for each in pin.submodules)):
        if Worktree(checkout / path).has(commit):
            Worktree(checkout / path).export(commit, folder / path)
    return folder
