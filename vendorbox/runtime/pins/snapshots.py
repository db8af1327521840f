"""Keeps a snapshot's job from code that is not frozen: the original's, and packages that have changed since."""

from __future__ import annotations

import os
import sys
import zlib

from vendorbox.runtime import layout
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.stored_json import read_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Frozen:
    """What `snapshot` noted of the surroundings of a project that it made. For any other project it is empty."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._file = os.path.join(layout.state_folder(root), layout.FROZEN)
        self._fields: dict[str, Any] = read_json(self._file) or {}
        self.original: str | None = self._fields.get("original")
        # The folders of the lab's own packages, where an environment of the user's has those of the original.
        self._own_packages = [os.path.normpath(os.path.join(root, each)) for each in self._fields.get("own", ())]

    def pythonpath(self, inherited: str) -> str:
        """A value of PYTHONPATH in which the snapshot's folders stand for the original's."""
        entries = [self._counterpart(entry) or entry for entry in inherited.split(os.pathsep) if entry]
        return os.pathsep.join(dict.fromkeys([*entries, *self._own_packages]))

    def _counterpart(self, entry: str) -> str | None:
        real = os.path.realpath(entry)
        if not (self.original and layout.is_inside(real, self.original)) or layout.is_inside(real, self._root):
            return None
        copy = os.path.normpath(os.path.join(self._root, os.path.relpath(real, self.original)))
        return copy if os.path.exists(copy) and os.path.realpath(copy) != real and real != layout.SHIM else None

    def require_own_path(self) -> None:
        """Raises if this process, which `vendorbox run` has not started, would import from the original."""
        for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep):
            if entry and self._counterpart(entry):
                raise BoxError(
                    f"PYTHONPATH has {entry}, so this snapshot would import from its original",
                    hint=f"start the job with `vendorbox run`, or write {self._counterpart(entry)} in its place",
                )
        for folder in set(self._own_packages).difference(map(os.path.realpath, sys.path)):
            raise BoxError(
                f"{sys.prefix} would import the package in {folder} from this snapshot's original",
                hint="start the job with `vendorbox run`, or put that folder on PYTHONPATH",
            )

    def require_same_packages(self, prefix: str) -> None:
        """Raises if a package that the snapshot could not copy, of the environment at `prefix`, has changed."""
        outside = self._fields.get("outside", {})
        if self._fields.get("prefix") not in (None, os.path.realpath(prefix)):
            return  # the job was given another environment
        gone = [os.path.basename(path) for path in outside.get("installed", ()) if not os.path.exists(path)]
        edited = [folder for folder, checksum in outside.get("editable", {}).items() if code_in(folder) != checksum]
        if gone or edited:
            what = f"{os.path.splitext(gone[0])[0]} is no longer installed" if gone else f"{edited[0]} has changed"
            raise BoxError(
                f"the packages of this snapshot are not those that it was taken with: {what}",
                hint=f"put that back, or take a new snapshot. To run it as things are now, delete {self._file}",
            )


def code_in(folder: str) -> int:
    """A checksum of the Python files in the folder of a package that is installed editable."""
    checksum = 0
    for parent, folders, files in os.walk(folder):
        is_code = parent == folder or any(name.endswith(".py") for name in files) or parent.endswith(os.sep + "src")
        folders[:] = sorted(name for name in folders if is_code and name.isidentifier() and name != "build")
        for name in sorted(name for name in files if name.endswith(".py")):
            path = os.path.join(parent, name)
            checksum = zlib.crc32(os.fsencode(f"{path}\0{layout.fingerprint(path)}"), checksum)
    return checksum


def require_not_overruled(nearest: str, chosen: str) -> None:
    """Raises if a job that stands in a snapshot has inherited a VENDORBOX_PROJECT which names the original."""
    if Frozen(nearest).original == chosen:
        raise BoxError(
            f"VENDORBOX_PROJECT names {chosen}, so the snapshot {nearest} would run the boxes of its original",
            hint="start the job with `vendorbox run`, or unset that variable",
        )
