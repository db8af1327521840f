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
from vendorbox.project.state import overlay_plan, read_state
from vendorbox.project.state_folder import StateEntry
from vendorbox.project.systems import version_numbers
from vendorbox.runtime import layout, overlays
from vendorbox.runtime.abi import abi_of
from vendorbox.runtime.boxes import Overlay
from vendorbox.runtime.edits import Inventory, differs
from vendorbox.runtime.native.protocol import COMPILER_VARIABLES
from vendorbox.runtime.overlay_record import BuiltExtensions, OverlayRecord
from vendorbox.sources.overlay.data import link_data, show_data
from vendorbox.sources.overlay.files import OverlayFiles, Staged, staging
from vendorbox.sources.overlay.live import LiveTree
from vendorbox.sources.pinned_files import copies_by_place, rescue
from vendorbox.support.text import first_few
from vendorbox.support.undo import Undo

if TYPE_CHECKING:
    from vendorbox.environment.base import Environment
    from vendorbox.native.failures import BuildError

log = logging.getLogger(__name__)


class Overlays:
    """The overlays of the boxes that run in one environment: whether each is current, and making it so."""

    def __init__(self, project: Project, lock: Lock, environment: "Environment", boxes: Sequence[BoxSpec]) -> None:
        self._project = project
        self._lock = lock
        self._environment = environment
        self._boxes = [box for box in boxes if box.has_overlay]
        self._name = project.environment_name(environment.prefix)

    def imported(self) -> dict[str, Path]:
        """The folders of the overlays that are imported in place of their checkouts, by box."""
        return {box.name: self._folder(box) for box in self._boxes if not _live(self._project, box).is_on()}

    def outdated(self, *, code_only: bool) -> dict[str, str]:
        """The reason why each outdated overlay must be made again, by box."""
        reasons = {}
        for box in self._boxes:
            overlay = self._overlay(box)
            checkout = str(self._project.checkout_of(box))
            if overlay.record and overlay.record.failure:
                reasons[box.name] = "its build failed"
            elif reason := overlays.why_stale(overlay, checkout, self._abi(box), code_only=code_only):
                reasons[box.name] = reason
            elif replaced := self._replaced_files(box, overlay):
                reasons[box.name] = f"{replaced[0]} is no longer the pinned file"
            elif unlinked := self._freed_places(box, overlay):
                reasons[box.name] = f"its pinned file is not linked at {unlinked[0]}"
        return reasons

    def _freed_places(self, box: BoxSpec, overlay: Overlay) -> list[str]:
        """The places of pinned files in a checkout that is being edited, where something else lay until now."""
        checkout = self._project.checkout_of(box)
        places = copies_by_place(self._project, box.files) if overlay.is_live else {}
        return [to for to in places if not os.path.lexists(checkout / to)]

    def _replaced_files(self, box: BoxSpec, overlay: Overlay) -> list[Path]:
        """The places in the overlay at which a pinned file has been deleted or replaced."""
        placed = Inventory.read(overlay.folder).files if box.files else {}
        # A link to an earlier pin is the overlay's own, and an update replaces it.
        copies = {to: copy for to, copy in copies_by_place(self._project, box.files).items() if to in placed}
        paths = {to: os.path.join(overlay.folder, to) for to in copies}
        return [
            Path(path)
            for to, path in paths.items()
            if not os.path.lexists(path) or (differs(path, placed[to]) and not copies[to].is_at(path))
        ]

    def sync(self, options: Options, must_build: Collection[str]) -> list[VendorboxError]:
        """Makes the outdated overlays again, and gives the errors of the builds that failed.

        The error of a box in `must_build` is raised instead.
        """
        outdated = self.outdated(code_only=False)
        failures = []
        for box in self._boxes:
            is_reset = box.name in options.force and options.reset
            needs_refresh = box.name in outdated or self._has_other_flags(box) or is_reset
            if needs_refresh and (failure := self._refresh(box, options, must_build=box.name in must_build)):
                failures.append(failure)
            show_data(self._project, box)
            folder = self._folder(box)
            if edited := overlays.edited_files(str(folder)):
                message = "box `%s` is edited in its overlay, %s: %s. `vendorbox patch %s` keeps the edits as a patch"
                log.warning(message, box.name, folder, first_few(edited), box.name)
        return failures

    def _has_other_flags(self, box: BoxSpec) -> bool:
        """Whether a box was built with other compiler variables than are set now."""
        if not box.build:
            return False
        record = OverlayRecord.read(str(self._folder(box)))
        return record is None or record.compiler_variables != _compiler_variables()

    def _refresh(self, box: BoxSpec, options: Options, *, must_build: bool) -> VendorboxError | None:
        """Makes one overlay again, and gives the error of its build if that failed."""
        overlay = self._overlay(box)
        folder = Path(overlay.folder)
        checkout = self._project.checkout_of(box)
        live = _live(self._project, box)
        # Before the build, so that a change during the build shows afterwards.
        patches = {place: layout.fingerprint(str(self._project.root / place)) for place in box.patch_places()}
        abi = self._abi(box)
        if overlay.is_live:
            live.unlink_outputs()
            box = replace(box, patches=())  # the checkout has them
        with staging(box, checkout, folder) as staged:
            extensions, failure = self._build(box, staged, overlay, options)
            if failure and must_build:
                raise failure
            outputs = [*(extensions.outputs if extensions else ()), *self._link_pinned_files(box, staged)]
            outputs += link_data(self._project, box, staged)
            record = OverlayRecord(
                plan=overlay.plan,
                patches=patches,
                abi=abi,
                architectures=overlay.architectures,
                extensions=extensions,
                failure=failure.summary if failure else None,
                is_live=overlay.is_live,
                links=live.free_among(outputs) if overlay.is_live else [],
                compiler_variables=_compiler_variables(),
            )
            for path in filter(os.path.lexists, self._replaced_files(box, overlay)):
                rescue(self._project, path)
            files = OverlayFiles(folder)
            if box.name in options.force:
                with Undo() as apart:  # an overlay is never taken back, so its copies stay whatever comes after
                    files.clear(staged, Discards(self._project, box.name, apart))
            files.update(staged, record, box.name)
        if overlay.is_live:
            live.link_outputs(folder, record.links)
        return failure

    def _build(
        self, box: BoxSpec, staged: Staged, overlay: Overlay, options: Options
    ) -> tuple[BuiltExtensions | None, "BuildError | None"]:
        """Builds into the staged copy, and gives the result or the error. A box with no `build` has neither."""
        if not box.build:
            return None, None
        from vendorbox.native.build import BoxBuild, Site
        from vendorbox.native.failures import BuildError

        environment = self._environment
        site = Site(environment.python, environment.version, environment.path, overlay.architectures or [])
        log_file = self._project.state_entry(StateEntry.LOGS) / self._name / f"{box.name}.log"
        staged = replace(staged, pin=str(self._lock.boxes[box.name]))
        try:
            return BoxBuild(box, staged, site, log_file, offline=options.offline).run(), None
        except VendorboxError as reason:
            return None, BuildError(box.name, reason)

    def _link_pinned_files(self, box: BoxSpec, staged: Staged) -> list[str]:
        """Links each pinned file that has a `to` into the staged copy, and gives the names of the links."""
        placed = copies_by_place(self._project, box.files)
        for name, copy in placed.items():
            staged.link(name, Path(copy.stored))
        return list(placed)

    def _folder(self, box: BoxSpec) -> Path:
        return Path(layout.overlay_folder(str(self._project.state_folder), self._name if box.build else None, box.name))

    def _overlay(self, box: BoxSpec) -> Overlay:
        folder = str(self._folder(box))
        plan = overlay_plan(box, self._lock.boxes[box.name])
        assert plan is not None
        overlay = Overlay(
            str(self._project.root),
            folder,
            OverlayRecord.read(folder),
            plan=plan,
            is_built=bool(box.build),
            is_live=_live(self._project, box).is_on(),
        )
        if box.build and self._environment.target:
            overlay.architectures = capabilities_of(self._environment.target)
        elif box.build:  # a login node keeps what was built on a node with a GPU
            present = sorted(this_machine().capabilities - {"unknown"}, key=version_numbers)
            built_for = overlay.record and overlay.record.architectures
            overlay.architectures = present or built_for or []
        return overlay

    def _abi(self, box: BoxSpec) -> dict[str, Any] | None:
        return abi_of(self._environment.path, self._environment.version) if box.build else None


def require_patches_to_apply(project: Project, manifest: Manifest, lock: Lock) -> None:
    """Raises for a patch that does not apply. It runs before packages are installed, which cannot be taken back."""
    state = read_state(project)
    synced = state.boxes if state else {}
    for box in manifest.boxes.values():
        live = _live(project, box)
        if live.is_on():
            if [each.digest() for each in live.applied()] != [each.digest() for each in box.patches]:
                message = f"the patches of box `{box.name}` have changed while it is being edited"
                raise VendorboxError(message, hint=f"run `vendorbox patch {box.name}` first")
        elif box.patches and synced.get(box.name, {}).get("overlay") != overlay_plan(box, lock.boxes[box.name]):
            folder = Path(layout.overlay_folder(str(project.state_folder), None, box.name))
            with staging(box, project.checkout_of(box), folder):
                log.debug("the patches of %s apply", box.name)


def remove_departed_overlays(project: Project, manifest: Manifest, undo: Undo) -> None:
    """Removes the overlays that no box needs any more, and the editing marks of boxes that have left the manifest."""
    for mark in project.state_entry(StateEntry.EDITING).glob("*"):
        if mark.name not in manifest.boxes:
            undo.set_aside(mark, project.state_entry(StateEntry.DISCARDED))
    builds = project.state_entry(StateEntry.BUILDS)
    for inventory in (*project.state_entry(StateEntry.OVERLAYS).glob(".*.json"), *builds.glob("*/.*.json")):
        name = inventory.stem[1:]
        is_built = inventory.is_relative_to(builds)
        box = manifest.boxes.get(name)
        if "+" not in name and not (box and box.has_overlay and bool(box.build) == is_built):
            OverlayFiles(inventory.with_name(name)).remove()


def _compiler_variables() -> dict[str, str]:
    """The variables that a build depends on. Search paths do not count: they differ from one shell to the next."""
    return {name: os.environ[name] for name in COMPILER_VARIABLES if name in os.environ}


def _live(project: Project, box: BoxSpec) -> LiveTree:
    return LiveTree(project, box.name, project.checkout_of(box))
