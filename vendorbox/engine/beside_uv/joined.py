"""Locking for a project that has joined its uv.lock. Only private and isolated packages stay in vendorbox.lock."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from vendorbox.engine.change import Change
from vendorbox.engine.package_sets import PackageSets, stale_beside
from vendorbox.environment.resolving import indexes
from vendorbox.environment.uv_project.lock_file import versions_in
from vendorbox.environment.uv_project.packages import main_sets, python_of
from vendorbox.environment.uv_project.relocking import Relocking, why_outdated
from vendorbox.environment.uv_project.selections import same_everywhere, selection_in_use
from vendorbox.environment.uv_project.torch_fit import misfits, preferred_versions
from vendorbox.environment.uv_project.wishes import Wishes
from vendorbox.environment.uv_project.workspace import GROUP, Workspace
from vendorbox.project.lock import Lock, PackageSet, parse_lock
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.selection import Selection
from vendorbox.support.files import bytes_of, decode


def with_uv_packages(project: Project, manifest: Manifest, lock: Lock, selection: Selection | None = None) -> Lock:
    """The lock with uv.lock's packages as its main sets. Without a `selection`, they are those in use here."""
    workspace = Workspace.of(project.root)
    mains = main_sets(workspace, manifest, selection_in_use(workspace, selection))
    sets = [*mains, *(each for each in lock.sets if each.kind != "main")]
    return replace(lock, sets=tuple(sorted(sets, key=lambda each: each.key)))


def stale_in_uv(project: Project, manifest: Manifest, lock: Lock, *, offline: bool) -> list[str]:
    """Each way in which uv's files, or the sets beside them, no longer answer the manifest."""
    workspace = Workspace.of(project.root)
    if not workspace.lock_path.is_file():
        return ["there is no uv.lock"]
    if not manifest.targets or lock.main_sets:
        return ["its packages have not been handed to uv yet"]
    if reason := why_outdated(workspace, offline=offline):
        return [reason]
    wishes = Wishes(workspace, manifest, {path: bytes_of(path) for path in workspace.files})
    if wishes.changes(wishes.companions):
        return [f"what the boxes need has changed, and pyproject.toml's group `{GROUP}` does not say so yet"]
    names = [target.name for target in manifest.targets]
    gone = [f"target `{each.key[0]}` is no longer in the manifest" for each in lock.sets if each.key[0] not in names]
    if not _has_other_sets(manifest) and not lock.sets:
        return []
    pairs = zip(manifest.targets, _shared_sets(workspace, manifest), strict=True)
    return gone + [reason for target, main in pairs for reason in stale_beside(target, manifest, lock, main)]


def lock_in_uv(
    change: Change, pinned: Lock, freed: Sequence[str], *, frees_all: bool, preferred: Mapping[str, str]
) -> Lock:
    """Brings pyproject.toml and uv.lock up to the manifest, and gives the lock with every package set.

    `preferred` are versions for packages that are new to uv.lock.
    """
    project = change.project
    manifest = change.manifest
    offline = change.options.offline
    workspace = Workspace.of(project.root)
    at_start = {path: change.undo.at_start(path) for path in workspace.files}
    written = change.undo.at_start(project.lock_path)
    before = parse_lock(decode(written)) if written else Lock()
    wishes = Wishes(workspace, manifest, at_start)
    relocking = Relocking(workspace, wishes, change.undo, offline=offline)
    upgrades = ["--upgrade"] if frees_all else [f"--upgrade-package={name}" for name in freed]

    # torchvision is added wherever it fits, and whether it does is asked only as boxes come and go.
    has_news = before.boxes.keys() != manifest.boxes.keys() or before.main_sets or wishes.changes(wishes.companions)
    if has_news:
        locked = versions_in(at_start[workspace.lock_path])
        ranges = preferred_versions(manifest, python_of(workspace), locked, preferred)
        relocking.take_in_wishes(ranges, with_torchvision=any(map(manifest.boxes_for, manifest.targets)))
    else:
        relocking.start_over()
    if upgrades or not has_news:
        relocking.lock_plainly(upgrades)

    others = PackageSets(project.root, manifest, pinned, freed, offline)
    sets = others.beside(_shared_sets(workspace, manifest)) if _has_other_sets(manifest) else ()
    lock = with_uv_packages(project, manifest, replace(pinned, sets=sets), change.options.selection)
    remarks = [
        f"{move}, since the requirements cannot be met otherwise"
        for move in relocking.moves()
        if has_news and not upgrades
    ]
    if has_news or upgrades or decode(change.undo.at_start(project.manifest_path) or b"") != manifest.text:
        remarks += [
            f"{each.message}. `vendorbox doctor` says how to mend that" for each in misfits(workspace, manifest)
        ]
    change.undo.warn_at_the_end("uv.lock", remarks)
    return lock


def _has_other_sets(manifest: Manifest) -> bool:
    return any(box.private or box.isolation for box in manifest.boxes.values())


def _shared_sets(workspace: Workspace, manifest: Manifest) -> list[PackageSet]:
    """The sets that private packages are resolved beside.

    What has a source of its own is excluded, since the index may have a stranger's package of that name.
    """
    sets = []
    for main in main_sets(workspace, manifest, same_everywhere(workspace)):
        own = {*workspace.sources(), *(each.name for each in main.packages if each.index != indexes.PYPI)}
        request = replace(main.request, exclude=tuple(sorted({*main.request.exclude, *own})))
        sets.append(replace(main, request=request, packages=tuple(p for p in main.packages if p.name not in own)))
    return sets
