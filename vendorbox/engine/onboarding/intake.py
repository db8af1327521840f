"""The one way in for new boxes: pin them, check them out, survey them, write down what was found, lock and sync."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from vendorbox.engine.boxes import place_boxes
from vendorbox.engine.change import Change
from vendorbox.engine.inferred_cures import infer_cures
from vendorbox.engine.locking import LockMoves, lock_project, package_names, pin_boxes
from vendorbox.engine.onboarding.findings import tell_findings, wanted_packages, write_findings
from vendorbox.engine.onboarding.naming import require_free_folder
from vendorbox.engine.onboarding.package_trial import PackageTrial
from vendorbox.engine.pins import pin_box, without_login
from vendorbox.engine.sync import SyncResult, sync_to
from vendorbox.environment.resolving.request import excluded_packages, sourced_requirements
from vendorbox.project.lock import Pin
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.project.manifest.origins import PypiOrigin
from vendorbox.runtime.boxes import needed_by
from vendorbox.runtime.sandbox.generic_names import GENERIC_NAMES
from vendorbox.survey.needs import Need
from vendorbox.survey.survey import Survey, survey

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Newcomer:
    """A box that is about to enter the manifest."""

    name: str
    keys: Mapping[str, object]  # of its table, before the survey adds to them
    folder: Path
    pin: Pin | None = None  # None leaves the pinning to the lock
    roots: Sequence[str] = ()  # that the user gave, in place of the survey's
    labs_roots: Sequence[str] = ()  # that the lab's code had on its path, which come before the survey's
    is_in_use: bool = False  # the lab's code already imports from it, and perhaps not only the model


def pin_newcomer(change: Change, name: str, keys: Mapping[str, object]) -> Newcomer:
    """Finds the commit or the release that a new box's keys name. The result's keys are fit to be saved."""
    text = ManifestText(change.manifest.text)
    text.add_box(name, keys)
    box = change.parse(text).boxes[name]
    if box.origin.kind == "git":
        require_free_folder(name, change.project)
    pin = pin_box(box, change.project, change.options)
    to_save = dict(keys)
    for key in keys.keys() & {"git", "archive", "pypi"}:
        to_save[key] = without_login(str(keys[key]))
    if "pypi" in keys and isinstance(box.origin, PypiOrigin) and not box.origin.requirement.specifier:
        to_save["pypi"] = f"{box.origin.requirement.name}=={pin.version}"
    return Newcomer(name, to_save, change.project.checkout_of(box), pin)


def check_out(change: Change, newcomers: Sequence[Newcomer]) -> None:
    """Puts the newcomers' files in place, so that they can be surveyed. The manifest stays without them."""
    before = change.manifest
    with change.editing_manifest() as text:
        for box in newcomers:
            text.add_box(box.name, box.keys)
    place_boxes(change, pin_boxes(change, _moves(newcomers)))
    change.manifest = before


def take_in(change: Change, newcomers: Sequence[Newcomer], must_build: Collection[str] = ()) -> SyncResult:
    """Makes boxes of newcomers that are checked out. A package that cannot be had gives way, and it tries again."""
    surveys = {}
    for box in newcomers:
        if len(newcomers) > 1:
            log.info("Reading %s", box.name)
        surveys[box.name] = _survey(box)
    needs = _needs_among(surveys)
    inferred = {box.name: infer_cures(box.folder) for box in newcomers}
    for box in newcomers:
        inferred[box.name].tell(box.name)
        surveys[box.name] = _without_imports_of(surveys[box.name], [surveys[other] for other in needs[box.name]])
        tell_findings(surveys[box.name], box.name, change.project, change.manifest, box.folder)
    wanted = _packages_by_box(change, surveys)
    trial = PackageTrial(package for packages in wanted.values() for package in packages)
    alternatives = [each.providers for found in surveys.values() for each in found.dependencies]
    before = change.manifest

    def attempt() -> SyncResult:
        change.manifest = before
        with change.editing_manifest() as text:
            for box in newcomers:
                keys = dict(box.keys)
                if needs[box.name]:
                    keys["needs"] = needs[box.name]
                text.add_box(box.name, keys)
                trial.write_build_constraints(text, box.name)
                packages = wanted[box.name]
                installed, left_out = trial.standing_for(packages), trial.left_out(packages)
                write_findings(text, box.name, surveys[box.name], inferred[box.name], installed, left_out)
        locked = lock_project(change, _moves(newcomers))
        # A dependency may bring OpenCV, whose headless twin owns the same files.
        if trial.prefer(alternatives, package_names(locked.lock)):
            return attempt()
        return sync_to(change, locked, must_build=must_build)

    return trial.until_it_works(attempt)


def present_packages(change: Change) -> list[str]:
    """The packages that the project asks for, and then those that it has locked."""
    asked = [each.package for each in sourced_requirements(change.manifest)]
    return [*asked, *package_names(change.project.read_lock())]


def _survey(box: Newcomer) -> Survey:
    found = survey(box.folder, box.roots)
    roots = list(dict.fromkeys([*box.labs_roots, *found.roots]))
    found = found if roots == list(found.roots) else survey(box.folder, roots)
    if not box.is_in_use:
        return found
    whole = [
        replace(each, need=Need.REQUIRED) if each.need == Need.OTHER_PARTS else each for each in found.dependencies
    ]
    return replace(found, dependencies=whole)


def _needs_among(surveys: Mapping[str, Survey]) -> dict[str, list[str]]:
    """Which newcomers each one imports. On the lab's one `sys.path` they saw each other."""
    needs: dict[str, list[str]] = {name: [] for name in surveys}
    for name, found in surveys.items():
        for top in sorted({each.module.partition(".")[0] for each in found.dependencies} - GENERIC_NAMES):
            holders = [other for other in surveys if other != name and top in surveys[other].top_level]
            if len(holders) == 1 and holders[0] not in needs[name] and name not in needed_by(holders[0], needs):
                needs[name] += holders
    return needs


def _without_imports_of(found: Survey, needed: Sequence[Survey]) -> Survey:
    """A package from the index must not take the place of a box that is needed."""
    provided = {name for other in needed for name in other.top_level}
    dependencies = [each for each in found.dependencies if each.module.partition(".")[0] not in provided]
    return replace(found, dependencies=dependencies)


def _packages_by_box(change: Change, surveys: Mapping[str, Survey]) -> dict[str, dict[Requirement, str]]:
    present = present_packages(change)
    wanted = {}
    for name, found in surveys.items():
        wanted[name] = wanted_packages(found, present, excluded_packages(change.manifest))
        present += [requirement.name for requirement in wanted[name]]
    return wanted


def _moves(newcomers: Sequence[Newcomer]) -> LockMoves:
    return LockMoves({box.name: box.pin for box in newcomers if box.pin})
