"""Gives a snapshot the packages of an environment, without a second copy of their large binaries."""

import logging
import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.support.hard_links import copy_packages
from vendorbox.support.undo import Undo

log = logging.getLogger(__name__)


class HardLinks:
    """Gives a snapshot a folder of packages. Links cannot leave a file system, so it may stay in the project."""

    def __init__(self, project: Project, copy: Project, undo: Undo) -> None:
        self._project = project
        self._copy = copy
        self._undo = undo
        self.pool: Path | None = None

    def share(self, folder: Path, copied: Path) -> None:
        """Puts a folder of packages at `copied` in the snapshot, or a link there to a copy in the project's pool."""
        if self._can_link_into(copied.parent):
            place = copied
        elif self._can_link_into(self._project.state_folder):
            place = self._in_pool(copied)
            copied.symlink_to(place, target_is_directory=True)
        else:
            log.info("Copying %s, since this file system has no hard links", folder)
            place = copied
        copy_packages(folder, place)

    def _can_link_into(self, folder: Path) -> bool:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            try:
                os.link(self._project.state_entry(StateEntry.STATE), Path(scratch, "trial"))
            except OSError:
                return False
        return True

    def _in_pool(self, copied: Path) -> Path:
        if self.pool is None:
            pools = self._project.state_entry(StateEntry.SNAPSHOTS)
            self._undo.make_folder(pools)
            self.pool = Path(tempfile.mkdtemp(prefix=f"{self._copy.root.name}-", dir=pools))
            shutil.copymode(pools, self.pool)
            self._undo.on_failure(partial(shutil.rmtree, self.pool))
        return self.pool / copied.relative_to(self._copy.state_folder)
