"""Tells Pyright and VS Code where the boxes are. What the user has set there stays."""

import logging
import os
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vendorbox.engine.change import changing
from vendorbox.engine.environments import EnvironmentChoice
from vendorbox.engine.status import status
from vendorbox.environment.base import Environment
from vendorbox.environment.copies import site_packages_of
from vendorbox.environment.runtime_copy import copy_runtime, has_runtime
from vendorbox.errors import ManifestError
from vendorbox.project.manifest.pyproject import PYPROJECT
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime import layout
from vendorbox.runtime.boxes import Box, needed_by
from vendorbox.runtime.state import Lab
from vendorbox.runtime.stored_json import read_json
from vendorbox.support.files import parse_toml, read_text, write_record
from vendorbox.support.text import first_few
from vendorbox.survey.imports.layout import ImportLayout
from vendorbox.survey.repo_files import list_repo_files
from vendorbox.workflows.ide.settings_files import JsonSettings, Place, SettingsFile, TomlSettings

log = logging.getLogger(__name__)

_PATHS = "extraPaths"
_ENVIRONMENTS = "executionEnvironments"
_WORKSPACE = "${workspaceFolder}/"
_PYLANCE = "python.analysis."
# Pylance stops reading these from VS Code's settings once Pyright has a file of its own.
_OVERRULED = ("extraPaths", "typeCheckingMode", "stubPath", "include", "exclude", "ignore")


@dataclass(frozen=True)
class EditorSettings:
    """What `ide` wrote, and what an editor will show for each name."""

    files: Mapping[Path, bool]  # whether each was changed
    roots: Mapping[str, Sequence[str]]  # by box
    contested: Mapping[str, Sequence[str]]  # for each name that several have, who; an editor shows the first's


def write_editor_settings(project: Project, choice: EnvironmentChoice) -> EditorSettings:
    """Merges the boxes' roots and the environment into the settings of Pyright and VS Code."""
    with changing(project) as change:
        environment, boxes = _find_boxes(project, choice)
        places = _Places(project, boxes)
        memo = project.state_entry(StateEntry.EDITORS)
        before = (read_json(str(memo)) or {}).get("written", {})
        for name in (".vscode/settings.json", "pyrightconfig.json", PYPROJECT):
            change.undo.watch(project.root / name)
        code = JsonSettings(project.root / ".vscode" / "settings.json")
        for_pyright = _Merge(_pyright_settings(project.root, code), before)
        for_code = _Merge(code, before)
        merges = (for_pyright, for_code)
        _tell_pyright(for_pyright, places)
        for_code.entries([_PYLANCE + _PATHS], places.for_lab)
        if environment:
            prefix, python = places.of_environment(environment)
            for_pyright.keys({"venvPath": places.spell(prefix.parent), "venv": prefix.name})
            for_code.keys({"python.defaultInterpreterPath": python})
        files = {merge.settings.path: merge.settings.is_changed for merge in merges}
        for merge in merges:
            if merge.settings.is_changed:
                change.undo.write(merge.settings.path, str(merge.settings).encode())
        write_record(memo, {"written": {merge.settings.path.name: merge.written for merge in merges}})
    roots = {name: [places.spell(root) for root in box.root_folders()] for name, box in boxes.items()}
    return EditorSettings(files, roots, _contested(project.root, boxes))


def _find_boxes(project: Project, choice: EnvironmentChoice) -> "tuple[Environment | None, dict[str, Box]]":
    """The environment, if there is one, and the boxes. Plain folders need no sync, and so no environment."""
    manifest = project.read_manifest()
    found = status(project, manifest, choice)
    environment = found.environment if found.environment and found.environment.python.exists() else None
    lab = Lab(str(project.root), str(environment.prefix) if environment else sys.prefix)
    target = environment.target_name if environment else None
    boxes = {name: lab.box(name, any_environment=True) for name, box in manifest.boxes.items() if box.is_for(target)}
    if found.problems:
        log.warning("the project is not synced: %s; run `vendorbox sync`, and then this again", found.problems[0])
    if not has_runtime(project.state_folder):
        copy_runtime(project.state_folder)
    return environment, boxes


class _Places:
    """Folders as the settings name them: from the project's, where they lie in it."""

    def __init__(self, project: Project, boxes: Mapping[str, Box]) -> None:
        self._root = project.root
        self._boxes = boxes
        self._runtime = self.spell(project.state_entry(StateEntry.RUNTIME))  # Pyright does not run our .pth file
        self.for_lab = [self._runtime, *(self.spell(root) for box in self._boxes.values() for root in box.roots)]
        self.for_boxes = {
            self.spell(folder): self._seen_from(box, folder)
            for box in self._boxes.values()
            for folder in (box.folder, box.checkout)
        }

    def spell(self, folder: str | Path) -> str:
        path = Path(os.path.normpath(folder))
        return (path.relative_to(self._root) if path.is_relative_to(self._root) else path).as_posix()

    def of_environment(self, environment: "Environment") -> tuple[Path, str]:
        """Its folder, and its interpreter for VS Code."""
        prefix = environment.prefix
        python = environment.python
        link = self._root / ".venv"
        if link.resolve() == prefix.resolve():  # which is the same on every machine
            prefix = link
            python = Path(layout.interpreter_in(str(link)))
        if python.is_relative_to(self._root):
            return prefix, _WORKSPACE + self.spell(python)
        return prefix, self.spell(python)

    def _seen_from(self, box: Box, folder: str) -> list[str]:
        needed = needed_by(box.name, {name: each.needs for name, each in self._boxes.items()})
        own = [os.path.join(folder, root) for root in box.relative_roots] + list(filter(None, [box.private_folder]))
        theirs = [root for name in needed for root in self._boxes[name].root_folders()]
        packages = site_packages_of(Path(box.python).parents[1]) if box.python else []  # an isolated box's
        return [*map(self.spell, own + theirs), *map(self.spell, packages)]


class _Merge:
    """Puts our values beside the user's. It knows them again by what the last run wrote down."""

    def __init__(self, settings: SettingsFile, before: Mapping[str, list[Any]]) -> None:
        self.settings = settings
        self._before = before.get(settings.path.name, [])
        self.written: list[Any] = []

    def keys(self, wanted: Mapping[str, str]) -> None:
        """Sets all these keys, or none if the user has chosen one of them."""
        values = self.settings.values()
        if all([key, values[key]] in self._before for key in wanted if key in values):
            for key, value in wanted.items():
                if values.get(key, value) != value:
                    self.settings.drop([key])
                if values.get(key) != value:
                    self.settings.add([key], value)
                self.written.append([key, value])

    def entries(self, place: Place, wanted: Sequence[str], owner: str = "") -> None:
        """Makes our entries in a list of folders the `wanted` ones. `owner` tells the list from other such lists."""
        present = self.list_at(place, str)
        for index, entry in reversed(list(enumerate(present))):
            if entry not in wanted and self._is_ours(owner, entry):
                self.settings.drop([*place, index])
        for entry in dict.fromkeys(wanted):
            if entry not in present:
                self.settings.add([*place, len(self.list_at(place, str))], entry)
            if entry not in present or self._is_ours(owner, entry):
                self.written.append([owner, entry])

    def environments(self, wanted: Sequence[str]) -> None:
        """Gives each root an execution environment, ahead of any that holds its folder: Pyright takes the first."""
        for index, root in reversed(list(enumerate(self.roots()))):
            if root not in wanted and self._is_ours(_ENVIRONMENTS, root):
                self.settings.drop([_ENVIRONMENTS, index])
        for root in wanted:
            roots = self.roots()
            if root not in roots:
                index = next((i for i, other in enumerate(roots) if Path(root).is_relative_to(other)), len(roots))
                self.settings.add([_ENVIRONMENTS, index], {"root": root})
            if root not in roots or self._is_ours(_ENVIRONMENTS, root):
                self.written.append([_ENVIRONMENTS, root])

    def roots(self) -> list[str]:
        return [Path(str(each.get("root", "."))).as_posix() for each in self.list_at([_ENVIRONMENTS], dict)]

    def list_at(self, place: Place, kind: type) -> list[Any]:
        """The list at a place in the settings, which is made if it is absent."""
        holder: Any = self.settings.values()
        for step in place[:-1]:
            holder = holder[step]
        if place[-1] not in holder:
            self.settings.add(place, [])
        found = holder.get(place[-1], [])
        if not isinstance(found, list) or not all(isinstance(each, kind) for each in found):
            what = "folders" if kind is str else "tables"
            raise ManifestError(f"`{place[-1]}` in {self.settings.path} is not a list of {what}", hint="correct it")
        return found

    def _is_ours(self, owner: str, entry: str) -> bool:
        return [owner, entry] in self._before or entry.startswith(f"{layout.DEFAULT_STATE_FOLDER}/")


def _pyright_settings(root: Path, code: SettingsFile) -> SettingsFile:
    """The file that Pyright reads. A new one would hide a table in pyproject.toml."""
    own = root / "pyrightconfig.json"
    pyproject = root / PYPROJECT
    if own.exists():
        return JsonSettings(own)
    tools = parse_toml(read_text(pyproject), PYPROJECT).get("tool", {}) if pyproject.is_file() else {}
    for tool in ("pyright", "basedpyright"):
        if isinstance(tools.get(tool), dict):
            return TomlSettings(pyproject, tool)
    settings = JsonSettings(own)
    chosen = code.values()
    taken_over = {key: chosen[_PYLANCE + key] for key in _OVERRULED if _PYLANCE + key in chosen}
    severities = chosen.get(_PYLANCE + "diagnosticSeverityOverrides")
    for key, value in ((severities if isinstance(severities, dict) else {}) | taken_over).items():
        settings.add(
            [key], [_from_workspace(each) for each in value] if type(value) is list else _from_workspace(value)
        )
    return settings


def _from_workspace(value: object) -> object:
    return value.removeprefix(_WORKSPACE) if isinstance(value, str) else value


def _tell_pyright(merge: _Merge, places: _Places) -> None:
    values = merge.settings.values()
    source = merge.settings.path.with_name("src")
    if "extends" in values and not {_PATHS, _ENVIRONMENTS} <= values.keys():
        message = "the new `%s` and `%s` settings hide any in %s; copy those entries into the new settings"
        log.warning(message, _PATHS, _ENVIRONMENTS, values["extends"])
    if _PATHS not in values and source.is_dir() and not (source / "__init__.py").exists():
        merge.settings.add([_PATHS], ["src"])  # Pyright looks there only while it is given no paths
    merge.entries([_PATHS], places.for_lab)
    merge.environments(list(places.for_boxes))
    for index, root in enumerate(merge.roots()):
        if root in places.for_boxes or _PATHS in merge.list_at([_ENVIRONMENTS], dict)[index]:
            merge.entries([_ENVIRONMENTS, index, _PATHS], places.for_boxes.get(root, places.for_lab), root)


def _contested(root: Path, boxes: Mapping[str, Box]) -> dict[str, list[str]]:
    """Who has each name that several have. An editor has one search path for a file, and knows nothing of blocks."""
    holders = defaultdict(list)
    for path in (*root.glob("*.py"), *(each.parent for each in root.glob("*/__init__.py"))):
        holders[path.stem].append("the lab")
    for box in boxes.values():
        for name in ImportLayout(list_repo_files(box.path)).top_level(box.relative_roots):
            holders[name].append(box.name)
    contested = {name: who for name, who in sorted(holders.items()) if len(who) > 1}
    if contested:
        firsts = [f"{name} ({who[0]})" for name, who in contested.items()]
        log.info("In your own files, an editor shows only one module for each of these names: %s", first_few(firsts))
    return contested
