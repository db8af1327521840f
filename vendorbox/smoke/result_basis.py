"""What the results of a box's checks rest on, so that `status` does not show them once any of that has changed."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from vendorbox.environment.base import Environment
from vendorbox.project.lock import Lock
from vendorbox.project.manifest.checks import ModelCheck, ScriptCheck
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.state import box_record

Basis = dict[str, Any]  # as it is saved with the results


class Circumstances:
    """The project as it stands. `edited` gives each box's edited files, and `unpinned` each `path` box's folder."""

    def __init__(
        self,
        manifest: Manifest,
        lock: Lock,
        environment: Environment | None,
        edited: Mapping[str, Iterable[Path]],
        unpinned: Mapping[str, Path],
    ) -> None:
        self._manifest = manifest
        self._lock = lock
        self._environment = environment
        self._edited = edited
        self._unpinned = unpinned

    def basis_of(self, name: str) -> Basis:
        """What a run of that box's checks would rest on now."""
        folders = [self._unpinned[box] for box in self._with_needed(name) if box in self._unpinned]
        files = [file for folder in folders for file in _code_and_configs(folder)]
        return {**self._apart_from_files(name), "files": _signs_of(files)}

    def change_since(self, name: str, then: Basis) -> str | None:
        """In words, what has changed since results with that basis. An added package or file does not count."""
        now = self._apart_from_files(name)
        files = then.get("files", {})
        if now["code"] != then["code"] or _signs_of(map(Path, files)) != files:
            return "the box has changed"
        if now["checks"] != then["checks"]:
            return "the box's checks have changed"
        if self._environment is None:
            return None
        if now["python"] != then["python"]:
            return "the project has moved to another environment"
        return None if set(now["packages"]).issuperset(then["packages"]) else "the packages have changed"

    @cached_property
    def _installed(self) -> list[str]:
        folders = self._environment.path if self._environment else []
        # The name of such a folder holds a package's version.
        return [info.name for folder in folders for info in Path(folder).glob("*.*-info")]

    def _apart_from_files(self, name: str) -> Basis:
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

    def _with_needed(self, name: str) -> list[str]:
        names = [name]
        for each in names:
            names += [needed for needed in self._manifest.boxes[each].needs if needed not in names]
        return names

    def _code_of(self, name: str) -> object:
        pin = self._lock.boxes.get(name)
        return [pin and box_record(self._manifest.boxes[name], pin), _signs_of(self._edited[name])]


def _code_and_configs(folder: Path) -> list[Path]:
    from vendorbox.survey.repo_files import list_repo_files  # slow to load, and most boxes are pinned

    found = list_repo_files(folder)
    return [folder / name for name in (*found.python, *found.native, *found.configs)]


def _signs_of(files: Iterable[Path]) -> dict[str, object]:
    """The size and time of each file. An edited file may be too large to read."""
    signs: dict[str, object] = {}
    for file in files:
        signs[str(file)] = None
        with suppress(OSError):
            found = file.stat()
            signs[str(file)] = [found.st_size, found.st_mtime_ns]  # a list, as JSON gives it back
    return signs


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()
