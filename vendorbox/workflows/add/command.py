"""Adds a box or a package: all of it, or nothing."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from vendorbox.engine.boxes import place_boxes
from vendorbox.engine.change import changing
from vendorbox.engine.locking import LockMoves, lock_project, package_names, pin_boxes
from vendorbox.engine.new_project import open_or_begin
from vendorbox.engine.onboarding.findings import tell_findings, wanted_packages, write_findings
from vendorbox.engine.onboarding.package_trial import PackageTrial
from vendorbox.engine.options import Options
from vendorbox.engine.pins import pin_box
from vendorbox.engine.sync import SyncResult, changing_boxes, sync_to
from vendorbox.environment.resolving.request import excluded_packages, sourced_requirements
from vendorbox.errors import ManifestError, UsageError
from vendorbox.project.lock import Lock, read_lock
from vendorbox.project.manifest.boxes import NAME_RULE, is_valid_name
from vendorbox.project.manifest.document import Manifest, folded_name, parse_manifest
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.project.manifest.origins import PypiOrigin
from vendorbox.project.manifest.recipes import Recipe, find_recipe
from vendorbox.project.paths import Project
from vendorbox.sources.download import download
from vendorbox.sources.git.repository import Repository
from vendorbox.sources.release import address_of
from vendorbox.support.undo import Undo
from vendorbox.support.urls import has_broken_login, without_credentials
from vendorbox.survey.survey import survey
from vendorbox.workflows.add.source_argument import SourceArgument, parse_source

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NewBox:
    source: str
    name: str | None = None
    rev: str | None = None
    roots: Sequence[str] = ()
    sha256: str | None = None
    is_recipe: bool = False  # even where the working directory has a folder of that name


class Added(NamedTuple):
    name: str
    licence: str | None
    synced: SyncResult
    brought: Sequence[str]  # boxes that its recipe needs


def add_box(project: Project, new: NewBox, options: Options) -> Added:
    source = (
        SourceArgument("recipe", new.source, new.source) if new.is_recipe else parse_source(new.source, project.root)
    )
    name = source.name if new.name is None else new.name
    with changing_boxes(project, options) as undo:
        manifest = open_or_begin(project, options, undo)
        _require_free_name(name, manifest)
        keys = _keys(source, new, project, options)
        brought: list[str] = []
        if source.key == "recipe":
            manifest = _with_needed(manifest, find_recipe(source.value, project.root), keys, project, brought)
        # The login in a URL serves this one fetch, and is written nowhere.
        box = _with_box(manifest, name, keys, project).boxes[name]
        origin = box.origin
        if origin.kind == "git":
            _require_free_folder(name, project)
        pin = pin_box(box, project, options)
        keys[source.key] = without_login(source.value)
        if source.key == "pypi" and isinstance(origin, PypiOrigin) and not origin.requirement.specifier:
            keys["pypi"] = f"{origin.requirement.name}=={pin.version}"
        manifest = _with_box(manifest, name, keys, project)
        moves = LockMoves({name: pin})
        if source.key == "recipe":  # whose author has done the survey's work
            locked = lock_project(project, manifest, options, undo, moves)
            synced = sync_to(project, locked, options, undo, must_build=[name, *brought])
            _warn_of_unverified(locked.manifest, [*brought, name])
        else:
            place_boxes(project, pin_boxes(project, manifest, options, moves), options, undo)
            synced = _survey_and_sync(project, manifest, name, new.roots, options, undo, moves)
        return Added(name, synced.locked.manifest.boxes[name].licence, synced, brought)


def _with_needed(
    manifest: Manifest,
    recipe: Recipe,
    keys: dict[str, object],
    project: Project,
    brought: list[str],
    chain: tuple[str, ...] = (),
) -> Manifest:
    """Adds a box for each recipe that this one needs. `keys` get `needs` if the project has one under another name."""
    chain, names = (*chain, recipe.name), []
    for wanted in recipe.box.needs:
        if wanted not in manifest.boxes:
            needed = find_recipe(wanted, project.root)
            if needed.name in chain:
                cycle = " -> ".join([*chain, needed.name])
                raise ManifestError(f"recipes need each other in a cycle: {cycle}", hint="take one out of `needs`")
            wanted = next((box.name for box in manifest.boxes.values() if box.recipe == needed.name), needed.name)
            if wanted not in manifest.boxes:
                own: dict[str, object] = {"recipe": needed.name}
                manifest = _with_needed(manifest, needed, own, project, brought, chain)
                _require_free_name(wanted, manifest)
                if needed.box.origin.kind == "git":
                    _require_free_folder(wanted, project)
                manifest = _with_box(manifest, wanted, own, project)
                brought.append(wanted)
        names.append(wanted)
    if tuple(names) != recipe.box.needs:
        keys["needs"] = names
    return manifest


def _warn_of_unverified(manifest: Manifest, names: Sequence[str]) -> None:
    for name in names:
        recipe = manifest.recipes[str(manifest.boxes[name].recipe)]
        if not recipe.verified:
            message = (
                "recipe `%s` is not verified: it has never run against its real source. `vendorbox smoke %s` tells"
            )
            log.warning(message, recipe.name, name)


def _survey_and_sync(
    project: Project,
    manifest: Manifest,
    name: str,
    roots: Sequence[str],
    options: Options,
    undo: Undo,
    moves: LockMoves,
) -> SyncResult:
    origin = manifest.boxes[name].origin
    folder = project.box_folder(name, origin.kind, str(origin))
    found = survey(folder, roots)
    tell_findings(found, name, project, manifest, folder)
    present = [each.package for each in sourced_requirements(manifest)] + package_names(
        read_lock(project.lock_path) or Lock()
    )
    trial = PackageTrial(wanted_packages(found, present, excluded_packages(manifest)))

    def attempt() -> SyncResult:
        text = ManifestText(manifest.text)
        trial.write_build_constraints(text, name)
        write_findings(text, name, found, trial.packages, trial.left_out)
        locked = lock_project(project, parse_manifest(str(text), project.root), options, undo, moves)
        # A dependency may bring OpenCV, whose headless twin owns the same files.
        if trial.prefer([each.providers for each in found.dependencies], package_names(locked.lock)):
            return attempt()
        return sync_to(project, locked, options, undo, must_build=[name])

    return trial.until_it_works(attempt)


def add_packages(project: Project, specs: Sequence[str], options: Options) -> SyncResult:
    requirements = [_requirement(spec) for spec in specs]
    with changing(project) as undo:
        manifest = open_or_begin(project, options, undo)
        text = ManifestText(manifest.text)
        for requirement in requirements:
            if canonicalize_name(requirement.name) in excluded_packages(manifest):
                raise UsageError(f"{requirement.name} is excluded", hint="take it out of `exclude` first")
            text.add_requirement(requirement)
        manifest = parse_manifest(str(text), project.root)
        return sync_to(project, lock_project(project, manifest, options, undo), options, undo)


def without_login(url: str) -> str:
    bare = without_credentials(url)
    if bare != url:
        log.warning("the login in that URL is not saved; other machines need a credential helper or an ssh key")
    return bare


def _requirement(spec: str) -> Requirement:
    if without_credentials(spec) != spec or has_broken_login(spec.partition("@")[2].strip()):
        hint = "put the login in ~/.netrc or a git credential helper, where every sync will find it"
        raise UsageError("the URL of a package cannot hold a login", hint=hint)
    try:
        return Requirement(spec)
    except InvalidRequirement as error:
        hint = 'write a name and versions, as in "scipy>=1.10", or "NAME @ URL"'
        raise UsageError(f"{spec!r} is not a requirement", hint=hint) from error


def _require_free_name(name: str, manifest: Manifest) -> None:
    if not is_valid_name(name):
        raise UsageError(f"{name!r} cannot be the name of a box", hint=f"choose one with --name; {NAME_RULE}")
    for other in manifest.boxes:
        if folded_name(other) == folded_name(name):
            hint = f"choose another with --name, or move that box with `vendorbox update {other}`"
            raise UsageError(f"the name `{other}` is taken by another box", hint=hint)


def _require_free_folder(name: str, project: Project) -> None:
    folder, repository = project.box_folder(name, "git"), Repository.around(project.root)
    is_empty = not folder.is_symlink() and (not folder.exists() or (folder.is_dir() and not any(folder.iterdir())))
    if not is_empty or (repository and repository.knows(folder)):
        raise UsageError(
            f"the name `{name}` is taken: external/{name} exists already",
            hint=f"choose another with --name, or use that folder as it is with `vendorbox add external/{name}`",
        )


def _keys(source: SourceArgument, new: NewBox, project: Project, options: Options) -> dict[str, object]:
    if new.rev is not None and source.key not in ("git", "recipe"):
        raise UsageError("--rev applies only to a git source", hint="for a repo on this machine, give its file:// URL")
    if new.sha256 is not None and source.key != "archive":
        raise UsageError("--sha256 applies only to an archive", hint="leave it out")
    keys: dict[str, object] = {source.key: source.value, "rev": new.rev, "roots": list(new.roots) or None}
    if source.key == "archive":
        address = address_of(source.value, project.root)
        keys["sha256"] = new.sha256 or source.sha256 or download(address, None, offline=options.offline).name
    return {key: value for key, value in keys.items() if value is not None}


def _with_box(manifest: Manifest, name: str, keys: dict[str, object], project: Project) -> Manifest:
    text = ManifestText(manifest.text)
    text.add_box(name, keys)
    return parse_manifest(str(text), project.root)
