"""What --force takes out of a box: each file is named, and kept where one command brings it back."""

import itertools
import os
import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.support.file_steps import Notice
from vendorbox.support.moving import is_behind_link
from vendorbox.support.undo import Undo

# Not -a, which would give the box's folder the copy's permissions. GNU's cp writes through a link unless it is told.
_COPY = ["cp", "-RP", "--remove-destination" if sys.platform == "linux" else "-f"]


class Discards:
    """Takes and keeps the user's work that --force removes from one box, in one change."""

    def __init__(self, project: Project, box: str, undo: Undo) -> None:
        self._shelf = project.state_entry(StateEntry.DISCARDED)
        self._box = box
        self._undo = undo

    def take(self, base: Path, names: Sequence[str], described: Sequence[str] = ()) -> None:
        """Moves these files and folders out of `base`. `described` tells what they hold, where names would not."""
        present = [name for name in names if os.path.lexists(base / name) and not is_behind_link(base, name)]
        lines = described or [name if name in present else f"{name} (deleted)" for name in names]
        text = "\n  ".join([f"--force has discarded this work in {base}, of box `{self._box}`:", *lines])
        if present:
            copy = self._new_folder()
            for name in sorted(present):
                if os.path.lexists(base / name):  # or else it has gone with its folder
                    self._undo.move(base / name, copy / name)
            text += f"\nA copy is kept. To restore it, run `{shlex.join([*_COPY, f'{copy}/.', str(base)])}`"
        if names:
            self._undo.record(Notice(text))

    def keep_staged(self, base: Path, patch: bytes) -> None:
        """Keeps, as a patch, the versions of files that only git's index holds."""
        file = self._new_folder() / "staged.patch"
        self._undo.write(file, patch)
        self._undo.record(Notice(f"what was staged in {base} differed from its files, and is kept as {file}"))

    def _new_folder(self) -> Path:
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{self._box}"
        names = itertools.chain([name], (f"{name}.{number}" for number in itertools.count(2)))
        folder = next(self._shelf / each for each in names if not (self._shelf / each).exists())
        self._undo.make_folder(folder)
        folder.chmod(0o700)  # a file may have relied on its folder to stay private
        return folder
