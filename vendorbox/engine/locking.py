"""From a manifest to a lock. Whatever still answers the manifest is kept, without asking the network."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from vendorbox.engine.new_project import with_machine_defaults
from vendorbox.engine.options import Options
from vendorbox.engine.package_sets import PackageSets, stale_sets
from vendorbox.engine.pins import Pins, file_hashes, patch_hashes, serves
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Lock, Pin, format_lock, read_lock
from vendorbox.project.manifest import recipes
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.runtime.layout import LOCK
from vendorbox.sources.git.command import Git
from vendorbox.sources.git.steps import HeadAtStart
from vendorbox.support.files import decode
from vendorbox.support.undo import Undo


@dataclass(frozen=True)
class LockMoves:
    """What is to move although the manifest does not force it to."""

    pins: Mapping[str, Pin] = field(default_factory=dict)
    packages: Collection[str] = ()  # by normalised name
    all_packages: bool = False


@dataclass(frozen=True)
class LockResult:
    manifest: Manifest
    lock: Lock
    previous: Lock
    updated: Collection[str] = ()  # boxes whose pins this command was told to move


def lock_project(
    project: Project, manifest: Manifest, options: Options, undo: Undo, moves: LockMoves | None = None
) -> LockResult:
    """Writes the manifest, its recipes and the lock. With `options.locked` it only checks them."""
    if options.locked:
        return check_lock(project, manifest, options, from_merges_only=True)
    moves = moves or LockMoves()
    pinned = pin_boxes(project, manifest, options, moves)
    lock, previous = pinned.lock, pinned.previous
    if options.environment.is_managed:
        manifest = with_machine_defaults(manifest, project, options.offline)
        freed = package_names(previous) if moves.all_packages else moves.packages
        lock = replace(lock, sets=PackageSets(project.root, manifest, previous, freed, options.offline).resolve())
    _copy_recipes(project, manifest, undo)
    for path, text in ((project.manifest_path, manifest.text), (project.lock_path, format_lock(lock))):
        # Saved with other line ends, a file still says the same.
        if decode(undo.seen(path) or b"").splitlines() != text.splitlines():
            undo.record(HeadAtStart(Git(project.root, exact=False).commit_of("HEAD")))
            undo.write(path, text.encode())
    undo.require_unchanged(project.lock_path)
    return LockResult(manifest, lock, previous, list(moves.pins))


def pin_boxes(project: Project, manifest: Manifest, options: Options, moves: LockMoves) -> LockResult:
    """Enough to place the boxes. It writes nothing, so nobody meets a box that has not been surveyed yet."""
    previous = read_lock(project.lock_path) or Lock()
    return LockResult(
        manifest, Lock(Pins(project, manifest, previous, options).choose(moves.pins), previous.sets), previous
    )


def check_lock(project: Project, manifest: Manifest, options: Options, *, from_merges_only: bool) -> LockResult:
    previous = read_lock(project.lock_path)
    require_current(manifest, previous, sources_only=not options.environment.is_managed)
    assert previous is not None
    _refuse_if_stale(Pins(project, manifest, previous, options).disagreements(from_merges_only=from_merges_only))
    # The manifest's URL may hold a login.
    pins = {name: replace(previous.boxes[name], origin=box.origin) for name, box in manifest.boxes.items()}
    return LockResult(manifest, replace(previous, boxes=pins), previous)


def package_names(lock: Lock) -> list[str]:
    return [package.name for each in lock.sets for package in each.packages]


def stale_reasons(manifest: Manifest, lock: Lock | None, *, sources_only: bool) -> list[str]:
    if lock is None:
        return [f"there is no {LOCK}"]
    reasons = [f"box `{name}` is no longer in the manifest" for name in lock.boxes if name not in manifest.boxes]
    for name, box in manifest.boxes.items():
        if name not in lock.boxes:
            reasons.append(f"box `{name}` is not locked")
        elif not serves(lock.boxes[name], box):
            reasons.append(f"the source of box `{name}` has changed")
        elif lock.boxes[name].cures != box.cure_ids:
            reasons.append(f"the cures of box `{name}` have changed")
        elif lock.boxes[name].files != file_hashes(box):
            reasons.append(f"the files of box `{name}` have changed")
        elif lock.boxes[name].patches != patch_hashes(box):
            reasons.append(f"the patches of box `{name}` have changed")
    return reasons if sources_only else reasons + stale_sets(manifest, lock)


def require_current(manifest: Manifest, lock: Lock | None, *, sources_only: bool) -> None:
    _refuse_if_stale(stale_reasons(manifest, lock, sources_only=sources_only))


def _refuse_if_stale(reasons: list[str]) -> None:
    if reasons:
        raise VendorboxError(
            "\n  ".join([f"{LOCK} is stale:", *reasons]), hint="run `vendorbox lock`, and commit the result"
        )


def _copy_recipes(project: Project, manifest: Manifest, undo: Undo) -> None:
    """So that a colleague with another release of vendorbox builds the same thing."""
    for recipe in manifest.recipes.values():
        copy = project.root / "recipes" / recipe.name
        if not recipe.shipped or recipe.folder == copy:
            continue
        files = recipes.recipe_files(recipe.folder)
        is_part_of_it = recipes.recipe_files(copy).items() <= files.items()
        if not is_part_of_it and not recipes.is_untouched_copy(copy):
            raise VendorboxError(f"{copy} is in the way of the recipe's copy", hint="move that folder elsewhere")
        for name in recipes.recipe_files(copy).keys() - files.keys():
            undo.write(copy / name, None)
        files[recipes.SHIPPED_MARK] = f"{recipes.recipe_digest(files)}\n".encode()
        for name in sorted(files, key=lambda name: name == recipes.RECIPE):  # which makes the folder count
            undo.write(copy / name, files[name])
