"""A frozen copy of a project, to submit jobs from."""

import logging
import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from vendorbox.engine.change import changing
from vendorbox.engine.environments import EnvironmentChoice, managed_environment
from vendorbox.engine.ready import ReadyProject, require_ready
from vendorbox.engine.status import status
from vendorbox.environment.copies import copy_environment, tie_to_project
from vendorbox.environment.uv_project.environment import UvEnvironment
from vendorbox.errors import UsageError
from vendorbox.hardware.targets import needs_by_target
from vendorbox.project.lock import Lock, format_lock, read_lock
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.project.manifest.origins import FolderOrigin
from vendorbox.project.paths import Project
from vendorbox.project.state import write_state
from vendorbox.project.state_folder import InSnapshot, StateEntry, overlays_of
from vendorbox.runtime import edits, layout
from vendorbox.runtime.stored_json import read_json
from vendorbox.sources.git.repository import Repository
from vendorbox.sources.lab_files import LabFiles
from vendorbox.support.destination import MadePaths, claim_folder, free_place
from vendorbox.support.files import write_atomically, write_record
from vendorbox.support.hard_links import copy_packages
from vendorbox.support.urls import without_credentials
from vendorbox.workflows.snapshot.files import Freezer, clone_history, freeze_list
from vendorbox.workflows.snapshot.outputs import copy_outputs, data_folders, outputs_in
from vendorbox.workflows.snapshot.packages import HardLinks
from vendorbox.workflows.snapshot.path_packages import PathPackages
from vendorbox.workflows.snapshot.surroundings import note_surroundings
from vendorbox.workflows.snapshot.uv_copy import settle_uv_copy

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot:
    """A snapshot that was written. Its fields are those of `snapshot --json`."""

    snapshot: Path
    boxes: Sequence[str]
    targets: Sequence[str]  # those whose environments it has
    linked: Sequence[str]
    also_uses: Sequence[Path]  # folders outside it that were made for it


class _Place(NamedTuple):
    folder: Path  # with links resolved
    place: Path  # from the top of the snapshot


def take_snapshot(project: Project, given: Path, choice: EnvironmentChoice) -> Snapshot:
    """Copies a synced project, with its boxes and its environments, into a new or empty folder."""
    with changing(project) as change:
        ready = require_ready(project, choice)
        folders = [box.path for box in ready.status.boxes]
        copy = Project(claim_folder(given, [project.state_folder, *folders], change.undo))
        made = MadePaths(change.undo)
        _begin(project, copy, made)
        sharing = HardLinks(project, copy, change.undo)
        places = _places_in_copy(ready)
        path_packages = PathPackages(ready, copy)
        moves = path_packages.moves() | {project.root: copy.root, project.state_folder: copy.state_folder}
        moves |= {folder: copy.root / place for folder, place in places.values()}

        log.info("Copying the code and the boxes")
        freezer = _freeze_files(ready, copy, places, path_packages, moves, made)
        path_packages.copy_files()
        lock = _name_new_places(ready, copy, places)
        here = project.environment_name(ready.environment.prefix)
        # The snapshot of a workspace's member names its own copy as --env would.
        is_copied = choice.is_managed or project.environment(here).resolve() == ready.environment.prefix.resolve()
        note_surroundings(project, copy, ready.environment, list(moves), is_copied=is_copied)
        targets = _synced_targets(ready, choice.target) if choice.is_managed else []
        for name in targets or [here]:
            _freeze_environments(ready, copy, name, moves, sharing, made)
        if isinstance(ready.environment, UvEnvironment):
            settle_uv_copy(ready.environment, copy, lock, made)
        else:
            python = choice.python
            if python and is_copied:
                python = Path(layout.interpreter_in(str(copy.environment(here))))
            write_state(copy, copy.read_manifest(), lock, needs_by_target(lock), python)
            for name in targets:
                managed_environment(copy, ready.manifest, lock, name).take_as_synced()

        repository = Repository.around(project.root)
        if repository and repository.top != project.root and not repository.ignores(project.root):
            clone_history(repository.top, copy.root, made, owner_only=True)
        if repository and copy.root.is_relative_to(repository.top):
            repository.ignore(copy.root)
        copy_outputs(project, copy, ready.manifest, made)
        linked = [link.relative_to(copy.root).as_posix() for link in freezer.linked]
        outside = [each for each in (copy.state_folder, sharing.pool) if each and not each.is_relative_to(copy.root)]
        return Snapshot(copy.root, list(ready.manifest.boxes), targets, linked, outside)


def _begin(project: Project, copy: Project, made: MadePaths) -> None:
    """The manifest comes first: without it, a snapshot that was cut off would run the project around it."""
    if copy.state_folder.exists():
        hint = "name another folder; what that project's jobs wrote may still be there"
        raise UsageError(f"{copy.state_folder} is left from an earlier project in {copy.root}", hint=hint)
    copy.state_folder.mkdir(parents=True)
    made.add_tree(copy.state_folder)
    layout.make_state_folder(str(copy.state_folder))
    for folder in (copy.root, copy.state_folder):
        _close_like(project.root, folder)
    for file in (project.manifest_path, project.lock_path):
        freeze_list(file, copy.root / file.name, made)


def _close_like(original: Path, folder: Path) -> None:
    """Whoever cannot enter the project cannot enter its snapshot."""
    mode = original.stat().st_mode
    barred = (0 if mode & stat.S_IXGRP else stat.S_IRWXG) | (0 if mode & stat.S_IXOTH else stat.S_IRWXO)
    if folder.stat().st_mode & barred:
        folder.chmod(stat.S_IMODE(folder.stat().st_mode) & ~barred)


def _places_in_copy(ready: ReadyProject) -> dict[str, _Place]:
    """Where each git box and `path` box goes in the snapshot."""
    root = ready.project.root
    places = dict[str, _Place]()
    for name, box in ready.manifest.boxes.items():
        if box.origin.kind in ("git", "path"):
            written = Path(os.path.normpath(ready.status_of(name).path))
            real = written.resolve()
            inside = [each.relative_to(root) for each in (real, written) if each.is_relative_to(root)]
            shared = [each.place for each in places.values() if each.folder == real]
            places[name] = _Place(real, [*inside, *shared, free_place(root, name)][0])
    return places


def _freeze_files(
    ready: ReadyProject,
    copy: Project,
    places: Mapping[str, _Place],
    packages: PathPackages,
    moves: Mapping[Path, Path],
    made: MadePaths,
) -> Freezer:
    project = ready.project
    link = ready.project.root / ".venv"
    inside = {project.root / place for _, place in places.values() if (project.root / place).is_dir()}
    outside = {folder for folder, place in places.values() if project.root / place not in inside}
    is_our_link = link.is_symlink() and link.resolve().parent == project.state_entry(StateEntry.ENVIRONMENTS).resolve()
    left_out = [copy.root, project.root, project.state_folder, project.manifest_path, project.lock_path]
    if is_our_link:
        left_out.append(link)
    if isinstance(ready.environment, UvEnvironment):
        left_out += [link, ready.environment.prefix]
    left_out += outputs_in(project, ready.manifest)
    data = data_folders(project, ready.manifest)
    pinned = LabFiles(project, ready.manifest).paths
    freezer = Freezer(moves, inside | outside, left_out, made, packages.holders, pinned, data)
    for tree in [project.root, *outside, *packages.outside - outside]:
        freezer.freeze_own(tree)
    for entry in StateEntry:
        if project.state_entry(entry).exists():
            _freeze_state_entry(entry, project, copy, freezer, made)
    _update_inventories(ready, freezer)
    return freezer


def _freeze_state_entry(entry: StateEntry, project: Project, copy: Project, freezer: Freezer, made: MadePaths) -> None:
    original = project.state_entry(entry)
    copied = copy.state_entry(entry)
    match entry.value.in_snapshot:
        case InSnapshot.AS_FILES:
            freezer.freeze_made(original)
        case InSnapshot.AS_PACKAGES:
            copy_packages(original, copied)
        case InSnapshot.AS_LOCKS:
            copied.mkdir()
            for lock in original.glob("*.lock"):
                freeze_list(lock, copied / lock.name, made)


def _update_inventories(ready: ReadyProject, freezer: Freezer) -> None:
    """Describes anew each link whose text had to change, which would otherwise count as an edit."""
    project = ready.project
    for box in ready.status.boxes:
        unpacked = project.state_entry(StateEntry.SOURCES) / box.name
        for folder in (unpacked, *overlays_of(project.state_folder, box.name)):
            file = freezer.copy_of(Path(edits.inventory_path(str(folder))))
            if file and (fields := read_json(str(file))):
                inventory = edits.Inventory(fields)
                freezer.redescribe(inventory.files, folder)
                freezer.redescribe(inventory.sources, Path(os.path.normpath(box.path)))
                freezer.redescribe(inventory.sources, box.path.resolve())
                write_record(file, inventory.as_json())


def _name_new_places(ready: ReadyProject, copy: Project, places: Mapping[str, _Place]) -> Lock:
    """Rewrites each `path` that is absolute or leads out of the project, since it would still name the original."""
    text = ManifestText(ready.manifest.text)
    pins = dict(ready.lock.boxes)
    for name, (_, place) in places.items():
        origin = pins[name].origin
        if (
            isinstance(origin, FolderOrigin)
            and copy.box_folder(name, "path", origin.path).resolve() != copy.root / place
        ):
            text.set_box_keys(name, {"path": place.as_posix()})
            pins[name] = replace(pins[name], origin=FolderOrigin(place.as_posix()))
    lock = replace(ready.lock, boxes=pins)
    if lock != ready.lock:
        write_atomically(copy.manifest_path, without_credentials(str(text)).encode())
        write_atomically(copy.lock_path, without_credentials(format_lock(lock)).encode())
    return lock if ready.manifest.joins_uv else read_lock(copy.lock_path) or lock


def _synced_targets(ready: ReadyProject, only: str | None) -> list[str]:
    """Every synced target, or the `only` one: the job may well run on another kind of machine than this."""
    here = ready.environment.target
    if here and ready.manifest.joins_uv:  # which has one environment
        return [here.name]
    targets = []
    for target in ready.manifest.targets:
        if only not in (None, target.name):
            continue
        if target == here or not status(ready.project, ready.manifest, EnvironmentChoice(target=target.name)).problems:
            targets.append(target.name)
        elif here and target.platform == here.platform:
            message = (
                "target `%s` is not synced, so the snapshot cannot run there; run `vendorbox sync --target %s` first"
            )
            log.warning(message, target.name, target.name)
    return targets


def _freeze_environments(
    ready: ReadyProject, copy: Project, lab_name: str, moves: Mapping[Path, Path], sharing: HardLinks, made: MadePaths
) -> None:
    """Copies one environment of the lab's, unless it is the user's own, and those of the isolated boxes beside it."""
    isolated = [
        layout.isolated_name(lab_name, name) for name, box in copy.read_manifest().boxes.items() if box.isolation
    ]
    project = ready.project
    for name in (*isolated, lab_name):
        is_uvs = name == lab_name and isinstance(ready.environment, UvEnvironment)
        prefix = ready.environment.prefix if is_uvs else project.environment(name)
        if not prefix.is_dir():
            continue
        log.info("Copying the environment %s", name)
        copied = copy.environment(name)
        copy_environment(prefix, copied, {**moves, prefix: copied}, sharing.share)
        tie_to_project(copied, copy.root)
        if is_uvs:
            continue
        if (prefix / layout.ENVIRONMENT_RECORD).exists():
            shutil.copy(prefix / layout.ENVIRONMENT_RECORD, copied)
        if (project.root / ".venv").is_symlink() and (project.root / ".venv").resolve() == prefix.resolve():
            (copy.root / ".venv").symlink_to(os.path.relpath(copied, copy.root), target_is_directory=True)
            made.add(copy.root / ".venv")
