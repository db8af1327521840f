"""The folder that a command is to fill."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from vendorbox.errors import UsageError
from vendorbox.project.undo import Undo


def claim_folder(given: Path, sources: Iterable[Path], undo: Undo) -> Path:
    """It is new or empty, and is so again if the command fails. `sources` are what will be copied into it."""
    folder = Path(os.path.realpath(given.expanduser()))
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{given} is not an empty folder", hint="name a new one")
    for source in (each for each in sources if folder.is_relative_to(each.resolve())):
        raise UsageError(f"{given} lies in {source}, which is to be copied", hint="name a folder outside that")
    undo.make_folder(folder)
    undo.on_failure(lambda: _empty(folder))
    return folder


def _empty(folder: Path) -> None:
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def free_place(root: Path, box: str) -> Path:
    """From the top of a project's copy: where a box goes that has no place of its own in the project."""
    place = Path("external", box)
    while os.path.lexists(root / place):
        place = place.with_name(f"{place.name}+")  # no box has such a name
    return place
