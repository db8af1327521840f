"""Makes boxes of the repos that a project holds already, at their commits and with their edits."""

import logging
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from vendorbox.engine.boxes import place_boxes
from vendorbox.engine.change import changing
from vendorbox.engine.locking import LockMoves, lock_project, package_names, pin_boxes
from vendorbox.engine.new_project import open_or_begin
from vendorbox.engine.onboarding.findings import tell_findings, wanted_packages, with_labs_own, write_findings
from vendorbox.engine.onboarding.package_trial import PackageTrial
from vendorbox.engine.options import Options
from vendorbox.engine.sync import SyncResult, sync_to
from vendorbox.environment.resolving.request import excluded_packages, sourced_requirements
from vendorbox.errors import UsageError
from vendorbox.project.lock import Lock, Pin, read_lock
from vendorbox.project.manifest.boxes import is_valid_name
from vendorbox.project.manifest.document import Manifest, folded_name, parse_manifest
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.project.paths import Project
from vendorbox.runtime.boxes import needed_by
from vendorbox.runtime.sandbox.generic_names import GENERIC_NAMES
from vendorbox.sources.git.repository import Repository
from vendorbox.sources.git.vendored import VendoredRepo, VendoredRepos, pin_as_found
from vendorbox.support.undo import Undo
from vendorbox.survey.path_edits import HandWiring, WiringLine
from vendorbox.survey.repo_files import list_repo_files
from vendorbox.survey.roots import ImportLayout
from vendorbox.survey.survey import Survey, survey
from vendorbox.workflows.add.command import without_login

log = logging.getLogger(__name__)

_LISTINGS = ("requirements.txt", "environment.yml", "environment.yaml")


@dataclass(frozen=True)
class Newcomer:
    name: str
    found_at: str  # from the project's folder, where the lab's code looks for it
    folder: Path
    pin: Pin | None  # None for a `path` box

    @property
    def keys(self) -> dict[str, object]:
        return {"git": str(self.pin.origin)} if self.pin else {"path": self.found_at}


@dataclass(frozen=True)
class Adopted:
    boxes: Sequence[Newcomer]
    lines: Sequence[WiringLine]
    synced: SyncResult | None  # None if there was nothing new


def adopt(project: Project, named: Sequence[Path], options: Options, *, move: bool, listing: Path | None) -> Adopted:
    with changing(project) as undo:
        manifest = _open(project, listing, options, undo)
        repos = VendoredRepos(project.root, Repository.around_or_new(project.root, undo))
        known = {name: _folder_of(project, manifest, name) for name in manifest.boxes}
        new: list[Newcomer] = []
        for vendored in list(_candidates(project, repos, named, known.values())):
            name = _free_name(vendored.folder, [*known, *(each.name for each in new)])
            if newcomer := _take_in(project, repos, vendored, name, move, options, undo):
                new.append(newcomer)
        if not new and not known:
            raise UsageError(
                f"there is nothing to adopt in {project.root}: no submodule, and no folder with Python in external/",
                hint="name the folders, as in `vendorbox adopt third_party/flow`, or start with `vendorbox add SOURCE`",
            )
        if not all(VendoredRepo(each.folder).is_present for each in new):
            _check_out(project, manifest, new, options, undo)
        moved_from = {each.name: each.found_at for each in new}
        wiring = HandWiring(project.root, known | {each.name: each.folder for each in new}, moved_from)
        synced = _survey_and_sync(project, manifest, new, wiring.roots, options, undo) if new else None
        manifest = synced.locked.manifest if synced else manifest
        offered = {
            name: ImportLayout(list_repo_files(_folder_of(project, manifest, name))).top_level(box.roots)
            for name, box in manifest.boxes.items()
        }
        return Adopted(new, wiring.lines(offered), synced)


def _open(project: Project, listing: Path | None, options: Options, undo: Undo) -> Manifest:
    is_new = not project.manifest_path.exists()
    if listing and not is_new:
        raise UsageError("--from is for a project with no manifest yet", hint="use `vendorbox add --package SPEC`")
    manifest = open_or_begin(project, options, undo)
    if listing:
        return with_labs_own(manifest, project, listing)
    if is_new and options.environment.is_managed and not manifest.pyproject:
        for name in [name for name in _LISTINGS if (project.root / name).is_file()][:1]:
            log.warning("%s is not read without --from; `vendorbox add --package` adds what your own code needs", name)
    return manifest


def _candidates(
    project: Project, repos: VendoredRepos, named: Sequence[Path], known: Collection[Path]
) -> Iterator[VendoredRepo]:
    taken = [folder.resolve() for folder in known]
    for folder in [Path(os.path.abspath(each)) for each in named] or repos.folders():
        if project.root.is_relative_to(folder.resolve()):
            raise UsageError(f"{folder} holds the project itself", hint="name the folder of the borrowed code")
        if any(folder.resolve().is_relative_to(each) or each.is_relative_to(folder.resolve()) for each in taken):
            continue
        vendored = repos.look_at(folder if folder.is_relative_to(project.root) else folder.resolve())
        if not (vendored.is_present or vendored.url):
            log.warning("%s is left out, since it is empty and has no address", _from_project(project, folder))
        elif vendored.is_present and not named and not list_repo_files(folder).python:
            log.info("Leaving out %s, which holds no Python", _from_project(project, folder))
        else:
            taken.append(folder.resolve())
            yield vendored


def _free_name(folder: Path, taken: Collection[str]) -> str:
    """The folder's own where possible, since a git box lies in external/NAME."""
    plain = re.sub("[^a-z0-9]+", "-", folder.name.lower())[:90].strip("-") or "box"
    names = [folder.name, plain, *(f"{plain}-{number}" for number in range(2, len(taken) + 3))]
    return next(name for name in names if is_valid_name(name) and folded_name(name) not in map(folded_name, taken))


def _take_in(
    project: Project, repos: VendoredRepos, vendored: VendoredRepo, name: str, move: bool, options: Options, undo: Undo
) -> Newcomer | None:
    place, home = _from_project(project, vendored.folder), project.box_folder(name, "git")
    if vendored.url is None:
        if vendored.commit:
            log.warning("%s has no remote, so the lock cannot pin it, and it is a `path` box", place)
        elif repos.is_ignored(vendored.folder):
            log.warning("git ignores %s and the lock cannot pin a copy, so a clone of this project will lack it", place)
        return Newcomer(name, place, vendored.folder, None)
    if vendored.folder != home and not move:
        if not vendored.is_present:
            log.warning("%s is left out, since it is not checked out; --move takes it into external/", place)
            return None
        remedy = f"To have it pinned, run `vendorbox remove {name}` and `vendorbox adopt --move {place}`"
        log.warning(
            "%s is not at external/%s, so it is a `path` box, which the lock does not pin. %s", place, name, remedy
        )
        return Newcomer(name, place, vendored.folder, None)
    pin = pin_as_found(replace(vendored, url=without_login(vendored.url)), name, offline=options.offline)
    if vendored.folder != home:
        if os.path.lexists(home):
            raise UsageError(f"{place} cannot be moved, since external/{name} exists", hint="rename one of the two")
        repos.move(vendored.folder, home, undo)
    return Newcomer(name, place, home, pin)


def _check_out(project: Project, manifest: Manifest, new: Sequence[Newcomer], options: Options, undo: Undo) -> None:
    """Submodules that were never initialised, so that they can be surveyed."""
    text = ManifestText(manifest.text)
    for each in new:
        text.add_box(each.name, each.keys)
    bare = parse_manifest(str(text), project.root)
    place_boxes(project, pin_boxes(project, bare, options, _moves(new)), options, undo)


def _survey_and_sync(
    project: Project,
    manifest: Manifest,
    new: Sequence[Newcomer],
    labs_roots: Mapping[str, Sequence[str]],
    options: Options,
    undo: Undo,
) -> SyncResult:
    present = [each.package for each in sourced_requirements(manifest)] + package_names(
        read_lock(project.lock_path) or Lock()
    )
    surveys = {each.name: _survey(each, labs_roots.get(each.name, ())) for each in new}
    needs, wanted = _needs_among(surveys), {}
    for each in new:
        provided = {name for other in needs[each.name] for name in surveys[other].top_level}
        packages = [one for one in surveys[each.name].dependencies if one.module.partition(".")[0] not in provided]
        found = surveys[each.name] = replace(surveys[each.name], dependencies=packages)
        tell_findings(found, each.name, project, manifest, each.folder)
        wanted[each.name] = wanted_packages(found, present, excluded_packages(manifest))
        present += [requirement.name for requirement in wanted[each.name]]
    trial = PackageTrial({package: reason for packages in wanted.values() for package, reason in packages.items()})

    def attempt() -> SyncResult:
        text = ManifestText(manifest.text)
        for each in new:
            text.add_box(each.name, each.keys | ({"needs": needs[each.name]} if needs[each.name] else {}))
            trial.write_build_constraints(text, each.name)
            packages = _still_in(trial, wanted[each.name], surveys[each.name])
            left_out = [line for line in trial.left_out if line.split()[-1] in (p.name for p in wanted[each.name])]
            write_findings(text, each.name, surveys[each.name], packages, left_out)
        locked = lock_project(project, parse_manifest(str(text), project.root), options, undo, _moves(new))
        alternatives = [each.providers for found in surveys.values() for each in found.dependencies]
        return (
            attempt()
            if trial.prefer(alternatives, package_names(locked.lock))
            else sync_to(project, locked, options, undo)
        )

    return trial.until_it_works(attempt)


def _survey(box: Newcomer, labs_roots: Sequence[str]) -> Survey:
    """What the lab had on the path comes first."""
    log.info("Reading %s", box.name)
    found = survey(box.folder)
    roots = list(dict.fromkeys([*labs_roots, *found.roots]))
    return found if roots == list(found.roots) else survey(box.folder, roots)


def _needs_among(surveys: Mapping[str, Survey]) -> dict[str, list[str]]:
    """On one `sys.path` the repos saw each other. A package from the index must not take such a one's place."""
    needs: dict[str, list[str]] = {name: [] for name in surveys}
    for name, found in surveys.items():
        for top in sorted({each.module.partition(".")[0] for each in found.dependencies} - GENERIC_NAMES):
            holders = [other for other in surveys if other != name and top in surveys[other].top_level]
            if len(holders) == 1 and holders[0] not in needs[name] and name not in needed_by(holders[0], needs):
                needs[name] += holders
    return needs


def _still_in(trial: PackageTrial, wanted: Mapping[Requirement, str], found: Survey) -> dict[Requirement, str]:
    """One box's share of the trial, in which a package may have lost its bounds, or given way to its twin."""
    share = {}
    for package, reason in wanted.items():
        alternatives = next(
            (each.providers for each in found.dependencies if package.name in each.providers), [package.name]
        )
        standing = [each for each in (package, *trial.packages) if each in trial.packages and each.name in alternatives]
        share.update(dict.fromkeys(standing[:1], reason))
    return share


def _moves(new: Sequence[Newcomer]) -> LockMoves:
    return LockMoves({each.name: each.pin for each in new if each.pin})


def _folder_of(project: Project, manifest: Manifest, name: str) -> Path:
    origin = manifest.boxes[name].origin
    return project.box_folder(name, origin.kind, str(origin))


def _from_project(project: Project, folder: Path) -> str:
    return Path(os.path.relpath(folder, project.root)).as_posix()
