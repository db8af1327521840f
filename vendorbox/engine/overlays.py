"""Keeps the overlays of boxes, with their patches and built extensions, equal to the lock and the checkouts."""

import logging
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vendorbox.engine.options import Options
from vendorbox.errors import VendorboxError
from vendorbox.hardware.machine import this_machine
from vendorbox.hardware.targets import capabilities_of
from vendorbox.project.discarding import Discards
from vendorbox.project.lock import Lock
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.state import box_record, overlay_plan, read_state
from vendorbox.project.state_folder import StateEntry
from vendorbox.project.systems import version_numbers
from vendorbox.runtime import layout, overlays
from vendorbox.runtime.abi import abi_of
from vendorbox.runtime.boxes import Overlay
from vendorbox.runtime.native.protocol import COMPILER_VARIABLES
from vendorbox.runtime.stored_json import read_json
from vendorbox.sources.condition import first_few
from vendorbox.sources.overlay.files import OverlayFiles, Staged, staging
from vendorbox.sources.overlay.live import LiveTree
from vendorbox.support.undo import Undo

if TYPE_CHECKING:
    from vendorbox.environment.base import Environment

log = logging.getLogger(__name__)


class Overlays:
    def __init__(self, project: Project, lock: Lock, environment: "Environment", boxes: Sequence[BoxSpec]) -> None:
        """`boxes` are those that run in the environment."""
        self._project, self._lock, self._environment = project, lock, environment
        self._boxes = [box for box in boxes if box.has_overlay]
        self._name = project.environment_name(environment.prefix)

    def imported(self) -> dict[str, Path]:
        """Those that stand in for their checkouts."""
        return {box.name: self._folder(box) for box in self._boxes if not _live(self._project, box).is_on()}

    def outdated(self, *, code_only: bool) -> dict[str, str]:
        """The reasons, by box."""
        reasons = {}
        for box in self._boxes:
            overlay, checkout = self._overlay(box), str(self._project.checkout_of(box))
            failure = overlay.made.get("failure") and "its build failed"
            reasons[box.name] = failure or overlays.why_stale(overlay, checkout, self._abi(box), code_only=code_only)
        return {name: reason for name, reason in reasons.items() if reason}

    def sync(self, options: Options, must_build: Collection[str]) -> list[VendorboxError]:
        """Gives the builds that failed. That of a box in `must_build` is raised instead."""
        outdated, failures = self.outdated(code_only=False), []
        for box in self._boxes:
            folder, force = self._folder(box), box.name in options.force
            has_other_flags = box.build and self._overlay(box).made.get("variables") != _compiler_variables()
            if box.name in outdated or has_other_flags or (force and options.reset):
                failures += self._refresh(box, options, must_build=box.name in must_build)
            if edited := overlays.edited_files(str(folder)):
                log.warning("box `%s` is edited in its overlay, %s: %s", box.name, folder, first_few(edited))
        return failures

    def _refresh(self, box: BoxSpec, options: Options, *, must_build: bool) -> list[VendorboxError]:
        overlay, checkout, live = self._overlay(box), self._project.checkout_of(box), _live(self._project, box)
        patches = {place: layout.fingerprint(str(self._project.root / place)) for place in box.patch_places()}
        made: dict[str, Any] = {
            "plan": overlay.plan,
            "patches": patches,
            "abi": self._abi(box),
            "cards": overlay.architectures,
        }
        if overlay.is_live:
            live.unlink_outputs()
            box = replace(box, patches=())  # the checkout has them
        with staging(box, checkout, Path(overlay.folder)) as staged:
            built, failure = self._build(box, replace(staged, pin=str(self._lock.boxes[box.name])), overlay, options)
            if failure and must_build:
                raise failure
            placed = {file.to: self._project.state_folder / file.place for file in box.files if file.to}
            for name, file in placed.items():
                link = staged.make_room(name)
                link.symlink_to(os.path.relpath(file.resolve(), link.parent.resolve()))
            links = _free_in(checkout, [*built.get("outputs", ()), *placed]) if overlay.is_live else []
            made |= built | {"live": overlay.is_live, "links": links, "variables": _compiler_variables()}
            files = OverlayFiles(Path(overlay.folder))
            if box.name in options.force:
                with Undo() as apart:  # an overlay is never taken back, so its copies stay whatever comes after
                    files.clear(staged, Discards(self._project, box.name, apart))
            files.update(staged, made, box.name)
        if overlay.is_live:
            live.link_outputs(Path(overlay.folder), links)
        return [failure] if failure else []

    def _build(
        self, box: BoxSpec, staged: Staged, overlay: Overlay, options: Options
    ) -> tuple[dict[str, Any], VendorboxError | None]:
        if not box.build:
            return {}, None
        from vendorbox.native.build import BoxBuild, Site
        from vendorbox.native.failures import BuildError

        environment = self._environment
        site = Site(environment.python, environment.version, environment.path, overlay.architectures or [])
        log_file = self._project.state_entry(StateEntry.LOGS) / self._name / f"{box.name}.log"
        try:
            return BoxBuild(box, staged, site, log_file, offline=options.offline).run(), None
        except VendorboxError as reason:
            failure = BuildError(box.name, reason)
            return {"failure": failure.summary}, failure

    def _folder(self, box: BoxSpec) -> Path:
        return Path(layout.overlay_folder(str(self._project.state_folder), self._name if box.build else None, box.name))

    def _overlay(self, box: BoxSpec) -> Overlay:
        folder, record = str(self._folder(box)), box_record(box, self._lock.boxes[box.name])
        made, is_live = read_json(layout.overlay_record(folder)), _live(self._project, box).is_on()
        overlay = Overlay(str(self._project.root), folder, record, made, is_live)
        if box.build and self._environment.target:
            overlay.architectures = capabilities_of(self._environment.target)
        elif box.build:  # a login node keeps what was built on a node with a GPU
            present = sorted(this_machine().capabilities - {"unknown"}, key=version_numbers)
            overlay.architectures = present or overlay.made.get("cards") or []
        return overlay

    def _abi(self, box: BoxSpec) -> dict[str, Any] | None:
        return abi_of(self._environment.path, self._environment.version) if box.build else None


def require_patches_to_apply(project: Project, manifest: Manifest, lock: Lock) -> None:
    """Before packages are installed, which cannot be taken back."""
    state = read_state(project)
    for box in (each for each in manifest.boxes.values() if each.patches or _live(project, each).is_on()):
        if (live := _live(project, box)).is_on():
            if [each.digest() for each in live.applied()] != [each.digest() for each in box.patches]:
                message = f"the patches of box `{box.name}` have changed while it is being edited"
                raise VendorboxError(message, hint=f"run `vendorbox patch {box.name}` first")
        elif not state or state.boxes.get(box.name, {}).get("overlay") != overlay_plan(box, lock.boxes[box.name]):
            folder = Path(layout.overlay_folder(str(project.state_folder), None, box.name))
            with staging(box, project.checkout_of(box), folder):
                log.debug("the patches of %s apply", box.name)


def remove_departed_overlays(project: Project, manifest: Manifest, undo: Undo) -> None:
    for mark in (each for each in project.state_entry(StateEntry.EDITING).glob("*") if each.name not in manifest.boxes):
        undo.set_aside(mark, project.state_entry(StateEntry.DISCARDED))
    builds = project.state_entry(StateEntry.BUILDS)
    for inventory in (*project.state_entry(StateEntry.OVERLAYS).glob(".*.json"), *builds.glob("*/.*.json")):
        name = inventory.stem[1:]
        is_built = inventory.is_relative_to(builds)
        box = manifest.boxes.get(name)
        if "+" not in name and not (box and box.has_overlay and bool(box.build) == is_built):
            OverlayFiles(inventory.with_name(name)).remove()


def _compiler_variables() -> dict[str, str]:
    """Not the search paths, which differ from one shell to the next."""
    return {name: os.environ[name] for name in COMPILER_VARIABLES if name in os.environ}


def _free_in(checkout: Path, names: list[str]) -> list[str]:
    for name in (each for each in names if os.path.lexists(checkout / each)):
        log.warning("%s is in the way, so while the box is being edited it is used as it is", checkout / name)
    return [name for name in names if not os.path.lexists(checkout / name)]


def _live(project: Project, box: BoxSpec) -> LiveTree:
    return LiveTree(project, box.name, project.checkout_of(box))
