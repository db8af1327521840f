"""A box's private packages: a folder of its own, beside one environment."""

import hashlib
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from vendorbox.environment.base import Environment
from vendorbox.environment.installer import Installer
from vendorbox.project.hashed_forms import hashed_form
from vendorbox.project.lock import Package
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.paths import Project
from vendorbox.project.state import private_lines
from vendorbox.runtime import layout
from vendorbox.runtime.stored_json import read_json
from vendorbox.support.files import write_record
from vendorbox.support.hard_links import unshare
from vendorbox.support.moving import IN_TRANSIT, delete_whole


class PrivateFolders:
    """The folders of all boxes' private packages, for one environment."""

    def __init__(self, project: Project, environment: Environment) -> None:
        self._project = project
        self._python = environment.python
        self._version = environment.version
        name = project.environment_name(environment.prefix)
        self._top = Path(layout.private_folder(str(project.state_folder), name, ""))

    def is_current(self, box: BoxSpec, locked: Sequence[Package]) -> bool:
        """Whether a box's folder was filled for these requirements, these locked packages and this Python."""
        record = read_json(str(self._top / box.name / layout.PRIVATE_RECORD)) or {}
        return all(record.get(key) == value for key, value in self._record(box, locked).items())

    def fill(
        self,
        box: BoxSpec,
        locked: Sequence[Package],
        packages: Sequence[Package],
        constraints: Sequence[str],
        offline: bool,
    ) -> None:
        """Installs a box's private packages into a new folder, which then replaces its old one.

        Installs a box's folder anew. `packages` are the `locked` ones, or their stand-ins in an existing environment.
        """
        folder = self._top / box.name
        staged = self._top / f".{box.name}.new"
        shutil.rmtree(staged, ignore_errors=True)
        installer = Installer(self._python, self._project.root, packages, constraints, offline, folder=staged)
        installer.install({package.name for package in packages}, present=())
        unshare(staged)
        write_record(staged / layout.PRIVATE_RECORD, self._record(box, locked) | {"is_unshared": True})
        delete_whole(folder, ignore_errors=True)  # over NFS, a file that a job has open cannot go
        staged.rename(folder)

    def unshare(self, box: BoxSpec) -> None:
        """Replaces links to uv's cache with copies, in a current folder that may have been filled with them."""
        file = self._top / box.name / layout.PRIVATE_RECORD
        if (record := read_json(str(file))) and not record.get("is_unshared"):
            unshare(file.parent)
            write_record(file, record | {"is_unshared": True})

    def keep_only(self, names: Collection[str]) -> None:
        """Deletes the folders of all other boxes, and what a killed command has left."""
        for folder in self._top.glob("*"):
            if folder.name.startswith(".") and folder.name.endswith((".new", ".old", IN_TRANSIT)):
                shutil.rmtree(folder, ignore_errors=True)
            elif folder.name not in names and (folder / layout.PRIVATE_RECORD).is_file():
                delete_whole(folder, ignore_errors=True)

    def _record(self, box: BoxSpec, locked: Sequence[Package]) -> dict[str, object]:
        digest = hashlib.sha256(hashed_form(tuple(locked)).encode()).hexdigest()
        return {"requires": private_lines(box), "python": self._version, "locked": digest}
