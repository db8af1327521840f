"""A box's private packages: a folder of its own, beside one environment."""

import hashlib
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from vendorbox.environment.base import Environment
from vendorbox.environment.cannot_be_private import CannotBePrivate
from vendorbox.environment.installer import Installer
from vendorbox.project.hashed_forms import hashed_form
from vendorbox.project.lock import Package
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.paths import Project
from vendorbox.project.state import private_lines
from vendorbox.project.systems import minor_version
from vendorbox.runtime import layout
from vendorbox.runtime.stored_json import read_json
from vendorbox.support.files import write_record
from vendorbox.support.hard_links import unshare, unshare_new
from vendorbox.support.moving import IN_TRANSIT, delete_whole


class PrivateFolders:
    """The folders of all boxes' private packages, for one environment."""

    def __init__(self, project: Project, environment: Environment) -> None:
        self._project = project
        self._environment = environment
        name = project.environment_name(environment.prefix)
        self._top = Path(layout.private_folder(str(project.state_folder), name, ""))

    def is_current(self, box: BoxSpec, locked: Sequence[Package]) -> bool:
        """Whether a box's folder was filled for these requirements, these locked packages and this Python.

        Its compiled packages must also have been tried beside what the environment has now.
        """
        record = read_json(str(self._top / box.name / layout.PRIVATE_RECORD)) or {}
        if (beside := record.get("beside")) and beside != self._copies_in_environment(beside):
            return False
        record["python"] = minor_version(record.get("python", ""))  # a stored one may name the patch too
        return all(record.get(key) == value for key, value in self._record(box, locked).items())

    def fill(
        self,
        box: BoxSpec,
        locked: Sequence[Package],
        packages: Sequence[Package],
        constraints: Sequence[str],
        offline: bool,
    ) -> None:
        """Installs a box's private packages into a new folder, which replaces its old one; or raises `CannotBePrivate`.

        `packages` are the `locked` ones, or their stand-ins in an existing environment.
        """
        from vendorbox.environment.compiled_parts import require_to_share_process

        folder = self._top / box.name
        staged = self._top / f".{box.name}.new"
        shutil.rmtree(staged, ignore_errors=True)
        python = self._environment.python
        installer = Installer(python, self._project.root, packages, constraints, offline, folder=staged)
        installer.install({package.name for package in packages}, present=())
        try:
            beside = self._copies_in_environment(require_to_share_process(box.name, staged, self._environment))
        except CannotBePrivate:
            shutil.rmtree(staged, ignore_errors=True)
            raise
        unshare_new(staged)
        record = self._record(box, locked) | {"is_unshared": True, "beside": beside}
        write_record(staged / layout.PRIVATE_RECORD, record)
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

    def _copies_in_environment(self, names: Collection[str]) -> dict[str, list[str]]:
        """The environment's folders of metadata for each of these packages. Their names hold the versions."""
        found = sorted(each.stem for folder in self._environment.path for each in Path(folder).glob("*-info"))
        return {name: [each for each in found if canonicalize_name(each.partition("-")[0]) == name] for name in names}

    def _record(self, box: BoxSpec, locked: Sequence[Package]) -> dict[str, object]:
        digest = hashlib.sha256(hashed_form(tuple(locked)).encode()).hexdigest()
        python = minor_version(self._environment.version)  # wheels fit each release of it
        return {"requires": private_lines(box), "python": python, "locked": digest}
