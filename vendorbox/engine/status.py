"""How a project stands. It changes nothing and needs no network."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vendorbox.engine.boxes import look_at_boxes
from vendorbox.engine.environments import EnvironmentChoice
from vendorbox.engine.isolated import isolated_environments
from vendorbox.engine.locking import judge_lock
from vendorbox.engine.overlays import Overlays
from vendorbox.engine.private import PrivatePackages
from vendorbox.environment.base import Environment
from vendorbox.environment.runtime_copy import has_runtime
from vendorbox.hardware.fit import NoTarget
from vendorbox.project.lock import Lock
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.remembered_env import EnvironmentGone
from vendorbox.project.state import read_state
from vendorbox.runtime import layout
from vendorbox.runtime.overlays import edited_files
from vendorbox.runtime.pinned.copies import title_of
from vendorbox.runtime.state import HALF_CHANGED
from vendorbox.smoke.result_basis import Circumstances
from vendorbox.smoke.saved_results import last_outcome
from vendorbox.sources.condition import Condition
from vendorbox.sources.lab_files import LabFiles
from vendorbox.sources.overlay.live import LiveTree
from vendorbox.sources.pinned_files import is_in_place


@dataclass(frozen=True)
class BoxStatus:
    """How one box stands. Its fields are those of `status --json`."""

    name: str
    source: str
    commit: str | None
    state: str
    pin: str
    checked_out: str | None
    edits: tuple[str, ...]
    path: Path
    cures: tuple[str, ...]
    licence: str | None
    smoke: dict[str, Any] | None  # filled in by `with_last_results`
    targets: tuple[str, ...] | None
    patches: tuple[str, ...]
    overlay: Path | None = None  # what is imported in place of `path`
    editing: bool = False  # between `edit` and `patch`
    python: Path | None = None  # of its own environment
    brought_for: tuple[str, ...] = ()  # the boxes that need it, if it was brought along for them


@dataclass(frozen=True)
class ProjectStatus:
    """How the boxes, the lock and the environment stand."""

    boxes: tuple[BoxStatus, ...]
    outdated: tuple[str, ...]  # why the lock, the state or the environment needs a sync
    lock: Lock | None
    environment: "Environment | None"  # None if it cannot be told yet
    unready: Mapping[str, str] = field(default_factory=dict)  # why, by box

    @property
    def problems(self) -> list[str]:
        """Every reason for a sync, in words. An edited box is none."""
        displaced = [f"box `{box.name}` is {box.state}" for box in self.boxes if box.state in ("missing", "moved")]
        stale = [f"box `{name}` is not ready: {reason}" for name, reason in self.unready.items()]
        return [*self.outdated, *displaced, *stale]

    def box(self, name: str) -> BoxStatus:
        """How the box of that name stands."""
        return next(each for each in self.boxes if each.name == name)

    def circumstances(self, manifest: Manifest) -> Circumstances:
        """All that the results of checks depend on."""
        edited = {
            box.name: [folder / name for name in box.edits for folder in (box.path, box.overlay) if folder]
            for box in self.boxes
        }
        unpinned = {box.name: box.path for box in self.boxes if manifest.boxes[box.name].origin.kind == "path"}
        return Circumstances(manifest, self.lock or Lock(), self.environment, edited, unpinned)


def with_last_results(found: ProjectStatus, project: Project, manifest: Manifest) -> ProjectStatus:
    """Adds what each box's checks gave in their last run, and whether that still holds."""
    now = found.circumstances(manifest)
    boxes = [replace(box, smoke=last_outcome(project, box.name, box.pin, now.change_since)) for box in found.boxes]
    return replace(found, boxes=tuple(boxes))


def status(project: Project, manifest: Manifest, choice: EnvironmentChoice) -> ProjectStatus:
    """Compares the manifest, the lock, the boxes and the chosen environment with each other."""
    lock, stale_lock = judge_lock(project, manifest, sources_only=not choice.is_managed)
    placed = {box.name: box for box in look_at_boxes(project, lock or Lock(), None)}
    boxes = []
    for name, box in manifest.boxes.items():
        folder = project.checkout_of(box)
        found = placed.get(name)
        condition = found.condition if found else Condition(missing=box.origin.kind != "path" or not folder.is_dir())
        pin = str(found.pin) if found else ""
        boxes.append(
            BoxStatus(
                name=name,
                source=str(box.origin),
                commit=found.pin.commit if found else None,
                state=condition.state,
                pin=pin,
                checked_out=condition.at,
                edits=condition.edits,
                path=folder,
                cures=box.cure_ids,
                licence=box.licence,
                targets=box.targets,
                editing=LiveTree(project, name, folder).is_on(),
                patches=tuple(patch.name for patch in box.patches),
                smoke=None,
                brought_for=tuple(
                    each.name for each in manifest.boxes.values() if box.is_brought_along and name in each.needs
                ),
            )
        )
    outdated, environment = _standing(project, manifest, lock, stale_lock, choice)
    if not (environment and lock):
        return ProjectStatus(tuple(boxes), outdated, lock, environment)
    overlays = []
    stale = {}
    pythons = {}
    for own in isolated_environments(project, manifest, lock, environment):
        pythons[own.box.name] = own.python
        if found_environment := own.find():
            overlays.append(own.overlays(found_environment))
        else:
            stale[own.box.name] = "its own environment does not match the lock"
    overlays.append(Overlays(project, lock, environment, manifest.boxes_for(environment.target)))
    folders = {name: folder for each in overlays for name, folder in each.imported().items()}
    if not outdated and not any(box.state == "missing" for box in boxes):
        stale |= {name: why for each in overlays for name, why in each.outdated(code_only=True).items()}
    boxes = [replace(_with_overlay(box, folders.get(box.name)), python=pythons.get(box.name)) for box in boxes]
    return ProjectStatus(tuple(boxes), outdated, lock, environment, stale)


def _with_overlay(box: BoxStatus, overlay: Path | None) -> BoxStatus:
    edits = tuple(dict.fromkeys([*box.edits, *(edited_files(str(overlay)) if overlay else ())]))
    return replace(box, overlay=overlay, edits=edits, state="edited" if edits and box.state == "ok" else box.state)


def _standing(
    project: Project, manifest: Manifest, lock: Lock | None, stale_lock: list[str], choice: EnvironmentChoice
) -> "tuple[tuple[str, ...], Environment | None]":
    if layout.is_half_changed(str(project.state_folder)):
        return (HALF_CHANGED,), None
    if stale_lock:
        return tuple(stale_lock), None
    assert lock is not None
    try:
        environment = choice.find(project, manifest, lock)
    except (NoTarget, EnvironmentGone) as error:
        return (error.message,), None
    return tuple(_outdated(project, manifest, lock, environment)), environment


def _outdated(project: Project, manifest: Manifest, lock: Lock, environment: Environment) -> list[str]:
    state = read_state(project)
    if state is None or not has_runtime(project.state_folder):
        return ["it has not been synced on this machine"]
    if not state.is_current(project, manifest, lock):
        return ["the lock or a box has changed since the last sync"]
    if not environment.matches_lock():
        return ["the environment does not match the lock"]
    for owner, file in manifest.pinned_files(environment.target_name):
        if not is_in_place(project, file):
            return [f"{title_of(file.name, owner)} is missing or changed"]
    if unplaced := LabFiles(project, manifest).outdated():
        return [f"{unplaced[0].relative_to(project.root)} is not the pinned file"]
    boxes = PrivatePackages(project, manifest, lock, environment).outdated()
    return [f"the private packages of box `{box.name}` are not installed" for box in boxes]
