"""What the results of a box's checks rest on, so that `status` does not show them once any of that has changed."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from vendorbox.environment.base import Environment
from vendorbox.project.lock import Lock
from vendorbox.project.manifest.checks import ModelCheck, ScriptCheck
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.state import box_record

Basis = dict[str, Any]  # as it is saved with the results


class Circumstances:
    """The project as it stands. `edited` gives each box's edited files."""

    def __init__(
        self, manifest: Manifest, lock: Lock, environment: Environment | None, edited: Mapping[str, Iterable[Path]]
    ) -> None:
        self._manifest = manifest
        self._lock = lock
        self._environment = environment
        self._edited = edited
        folders = environment.path if environment else []
        # The name of such a folder holds a package's version.
        self._installed = [info.name for folder in folders for info in Path(folder).glob("*.*-info")]

    def basis_of(self, name: str) -> Basis:
        """What a run of that box's checks would rest on now."""
        checks = self._manifest.boxes[name].checks
        scripts = [each.script for each in checks if isinstance(each, ScriptCheck)]
        scripts += [each.file for each in checks if isinstance(each, ModelCheck) and each.file]
        code = {box: self._code_of(box) for box in self._with_needed(name)}
        own_sets = (each for each in self._lock.sets if each.box == name)
        own_packages = {f"{package.name}=={package.version}" for each in own_sets for package in each.packages}
        return {
            "code": _digest(code),
            "checks": _digest([repr(checks), _signs_of(scripts)]),
            "python": str(self._environment.python) if self._environment else None,
            "packages": sorted({*self._installed, *own_packages}),
        }

    def change_since(self, name: str, then: Basis) -> str | None:
        """In words, what has changed since results with that basis. A package that was only added does not count."""
        now = self.basis_of(name)
        if now["code"] != then["code"]:
            return "the box has changed"
        if now["checks"] != then["checks"]:
            return "the box's checks have changed"
        if self._environment is None:
            return None
        if now["python"] != then["python"]:
            return "the project has moved to another environment"
        return None if set(now["packages"]).issuperset(then["packages"]) else "the packages have changed"

    def _with_needed(self, name: str) -> list[str]:
        names = [name]
        for each in names:
            names += [needed for needed in self._manifest.boxes[each].needs if needed not in names]
        return names

    def _code_of(self, name: str) -> object:
        pin = self._lock.boxes.get(name)
        return [pin and box_record(self._manifest.boxes[name], pin), _signs_of(self._edited[name])]


def _signs_of(files: Iterable[Path]) -> dict[str, object]:
    """The size and time of each file. An edited file may be too large to read."""
    signs: dict[str, object] = {}
    for file in files:
        signs[str(file)] = None
        with suppress(OSError):
            found = file.stat()
            signs[str(file)] = (found.st_size, found.st_mtime_ns)
    return signs


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()
