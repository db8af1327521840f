"""The one way in for new boxes: survey them, bring along what they need, write down what was found, lock and sync."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from packaging.requirements import Requirement

from vendorbox.engine.change import Change
from vendorbox.engine.locking import lock_project, package_names
from vendorbox.engine.onboarding.arrivals import Addition, Arrival, Arrivals
from vendorbox.engine.onboarding.cured_imports import unknown_imports
from vendorbox.engine.onboarding.findings import tell_findings, tell_other_majors, warn_of_unknown, write_findings
from vendorbox.engine.onboarding.neighbours import neighbours_of
from vendorbox.engine.onboarding.newcomers import Newcomer, moves_of
from vendorbox.engine.onboarding.package_trial import PackageTrial
from vendorbox.engine.onboarding.provided import Provided
from vendorbox.engine.sync import SyncResult, sync_to
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.runtime.boxes import needed_by
from vendorbox.runtime.sandbox.generic_names import GENERIC_NAMES
from vendorbox.survey.needs import Need
from vendorbox.survey.survey import Survey, survey

log = logging.getLogger(__name__)


def take_in(change: Change, newcomers: Sequence[Newcomer], must_build: Collection[str] = ()) -> SyncResult:
    """Makes boxes of newcomers that are checked out, and of the dependencies that uv must not install."""
    surveys = {}
    for box in newcomers:
        if len(newcomers) > 1:
            log.info("Reading %s", box.name)
        surveys[box.name] = _survey(box)
    needs = _needs_among(surveys)
    arrivals = Arrivals(change)
    for box in newcomers:
        found = _without_imports_of(surveys[box.name], [surveys[other] for other in needs[box.name]])
        arrivals.add(box, found, needs[box.name])
    return settle(change, arrivals, must_build).synced


class Settled(NamedTuple):
    """The sync that took the arrivals in, and what became of the additions to boxes that were there before."""

    synced: SyncResult
    added: list[str]  # packages, and then needed boxes
    left_out: list[str]  # remarks


def settle(change: Change, arrivals: Arrivals, must_build: Collection[str] = ()) -> Settled:
    """Writes the arrivals, locks and syncs. A package that cannot be had gives way, and it tries again."""
    arrivals.complete()
    boxes = arrivals.boxes
    extra = {package: reason for each in arrivals.additions for package, reason in each.wanted.items()}
    trial = PackageTrial([*extra, *(package for box in boxes for package in box.wanted)])
    alternatives = [each.providers for box in boxes for each in box.found.dependencies]
    alternatives += [each.providers for addition in arrivals.additions for each in addition.dependencies]
    before = change.manifest

    def attempt() -> SyncResult:
        change.manifest = before
        with change.editing_manifest() as text:
            for addition in arrivals.additions:
                _extend(text, before.boxes[addition.name], addition, trial)
            for box in boxes:
                _write(text, box, trial)
        locked = lock_project(change, moves_of([box.newcomer for box in boxes]))
        # A dependency may bring OpenCV, whose headless twin owns the same files.
        if trial.prefer(alternatives, package_names(locked.lock)):
            return attempt()
        return sync_to(change, locked, must_build=must_build)

    synced = trial.until_it_works(attempt)
    _tell(change, boxes, synced)
    for each in (*arrivals.additions, *boxes) if change.options.environment.is_managed else ():
        versions = _locked_versions(synced, each.name, {one.name for one in trial.standing_for(each.wanted)})
        tell_other_majors(each.name, each.dependencies or each.found.dependencies, versions)
    added = [*map(str, trial.standing_for(extra)), *(name for each in arrivals.additions for name in each.needs)]
    left_out = [*trial.left_out(extra), *(remark for each in arrivals.additions for remark in each.left_out)]
    return Settled(synced, added, left_out)


def _locked_versions(synced: SyncResult, box: str, packages: Collection[str]) -> dict[str, str]:
    """The version that a box sees of each of some packages. Its own set outranks the project's."""
    seen = (one for each in synced.sets_seen_by(box) for one in each.packages)
    return {one.name: one.version for one in seen if one.version and one.name in packages}


def _tell(change: Change, boxes: Sequence[Arrival], synced: SyncResult) -> None:
    """Only after the sync is it known that the boxes stay, and which packages others have brought."""
    choice = change.options.environment
    own = Provided.by_own_environment(choice, change.manifest) if boxes else Provided()
    for number, box in enumerate(boxes):
        provided = Provided.by_lock(synced, box.name) if choice.is_managed else own
        if box.newcomer.keys.get("brought-along"):
            warn_of_unknown(unknown_imports(box.found), box.name, provided)
            continue
        later = [each.name for each in boxes[number + 1 :]]  # which tell of the names that they share with this one
        neighbours = neighbours_of(box.newcomer.folder, change.project, change.manifest, without=later)
        tell_findings(box.found, box.name, neighbours, provided)


def _extend(text: ManifestText, box: BoxSpec, addition: Addition, trial: PackageTrial) -> None:
    if needs := {name: reason for name, reason in addition.needs.items() if name not in box.needs}:
        text.add_to_list(box.name, "needs", needs, box.needs)
    if addition.wanted:
        trial.write_build_constraints(text, box.name, box.requirements.build_constraints)
    shared = _write_private(text, addition, trial, box.private)
    if reasons := {str(each): reason for each, reason in shared.items()}:
        text.add_to_list(box.name, "requires", reasons, [str(each) for each in box.requirements.requires])
    # The remark names an import's usual package, and the box may have got another that serves as well.
    got = {each.name for each in trial.standing_for(addition.wanted)}
    served = (each.providers[0] for each in addition.dependencies if got.intersection(each.providers))
    text.drop_from_left_out(box.name, list(served))


def _write_private(
    text: ManifestText, box: Addition, trial: PackageTrial, inherited: Sequence[Requirement] = ()
) -> dict[Requirement, str]:
    """Writes the packages that are to be private, and gives the others."""
    standing = trial.standing_for(box.wanted)
    private = {str(each): reason for each, reason in standing.items() if each.name in box.private}
    if private:
        reasons = {line: f"it imports a needed box; {reason}" for line, reason in private.items()}
        text.add_to_list(box.name, "private", reasons, [str(each) for each in inherited])
    return {each: reason for each, reason in standing.items() if each.name not in box.private}


def _write(text: ManifestText, box: Arrival, trial: PackageTrial) -> None:
    text.add_box(box.name, {**box.newcomer.keys, **({"needs": list(box.needs)} if box.needs else {})})
    trial.write_build_constraints(text, box.name)
    left_out = [*box.left_out, *trial.left_out(box.wanted)]
    write_findings(text, box.name, box.found, box.inferred, _write_private(text, box, trial), left_out)


def _survey(box: Newcomer) -> Survey:
    found = survey(box.folder, box.roots)
    roots = list(dict.fromkeys([*box.labs_roots, *found.roots, *box.more_roots]))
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
