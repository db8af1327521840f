"""From a manifest to a lock. Whatever still answers the manifest is kept, without asking the network."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from vendorbox.errors import UsageError, VendorboxError, nearest
from vendorbox.project import recipes
from vendorbox.project.boxes import BoxSpec
from vendorbox.project.files import read_text
from vendorbox.project.lock import File, Lock, Pin, format_lock, read_lock
from vendorbox.project.manifest import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.undo import Undo
from vendorbox.runtime.layout import LOCK
from vendorbox.sources.trees import pin_origin
from vendorbox.workflows.init import with_machine_defaults
from vendorbox.workflows.package_sets import PackageSets, stale_sets
from vendorbox.workflows.session import Options, changing


@dataclass(frozen=True)
class Moves:
    """What is to move although the manifest does not force it to."""

    pins: Mapping[str, Pin] = field(default_factory=dict)
    packages: Collection[str] = ()  # by normalised name
    all_packages: bool = False


@dataclass(frozen=True)
class Locked:
    manifest: Manifest
    lock: Lock
    previous: Lock


def lock(project: Project, options: Options, moves: Moves) -> Locked:
    if options.locked:  # a check writes nothing, and so waits for nobody
        return lock_project(project, project.read_manifest(), options, Undo())
    with changing(project) as undo:
        known = package_names(read_lock(project.lock_path) or Lock())
        moves = replace(moves, packages=[canonicalize_name(name) for name in moves.packages])
        for name in set(moves.packages).difference(known):
            raise UsageError(f"{name} is not in {LOCK}", hint=nearest(name, known, "`add --package` adds a package"))
        return lock_project(project, project.read_manifest(), options, undo, moves)


def lock_project(
    project: Project,
    manifest: Manifest,
    options: Options,
    undo: Undo,
    moves: Moves | None = None,
    *,
    sources_only: bool = False,
) -> Locked:
    """Writes the manifest, its recipes and the lock. With `options.locked` it only checks them."""
    previous = read_lock(project.lock_path)
    if options.locked:
        require_current(manifest, previous, sources_only=options.env is not None)
        assert previous is not None
        return Locked(manifest, replace(previous, boxes=_pins(project, manifest, previous, options, Moves())), previous)
    previous, moves = previous or Lock(), moves or Moves()
    pins = _pins(project, manifest, previous, options, moves)
    sets = previous.sets
    if options.env is None and not sources_only:
        manifest = with_machine_defaults(manifest, project, options.offline)
        freed = package_names(previous) if moves.all_packages else moves.packages
        sets = PackageSets(project.root, manifest, previous, freed, options.offline).resolve()
    lock = Lock(pins, sets)
    _copy_recipes(project, manifest, undo)
    for path, text in ((project.manifest_path, manifest.text), (project.lock_path, format_lock(lock))):
        # Saved with other line ends, a file still says the same.
        if not path.exists() or read_text(path).splitlines() != text.splitlines():
            undo.write(path, text.encode())
    return Locked(manifest, lock, previous)


def package_names(lock: Lock) -> list[str]:
    return [package.name for each in lock.sets for package in each.packages]


def stale_reasons(manifest: Manifest, lock: Lock | None, *, sources_only: bool) -> list[str]:
    if lock is None:
        return [f"there is no {LOCK}"]
    reasons = [f"box `{name}` is no longer in the manifest" for name in lock.boxes if name not in manifest.boxes]
    for name, box in manifest.boxes.items():
        if name not in lock.boxes:
            reasons.append(f"box `{name}` is not locked")
        elif not _serves(lock.boxes[name], box):
            reasons.append(f"the source of box `{name}` has changed")
        elif lock.boxes[name].cures != box.cure_ids:
            reasons.append(f"the cures of box `{name}` have changed")
        elif lock.boxes[name].files != _file_hashes(box):
            reasons.append(f"the files of box `{name}` have changed")
        elif lock.boxes[name].patches != _patch_hashes(box):
            reasons.append(f"the patches of box `{name}` have changed")
    return reasons if sources_only else reasons + stale_sets(manifest, lock)


def require_current(manifest: Manifest, lock: Lock | None, *, sources_only: bool) -> None:
    if reasons := stale_reasons(manifest, lock, sources_only=sources_only):
        raise VendorboxError(
            "\n  ".join([f"{LOCK} is stale:", *reasons]), hint="run `vendorbox lock`, and commit the result"
        )


def _pins(project: Project, manifest: Manifest, previous: Lock, options: Options, moves: Moves) -> dict[str, Pin]:
    departed = [pin for name, pin in previous.boxes.items() if name not in manifest.boxes]
    pins = {}
    for name, box in manifest.boxes.items():
        known = [previous.boxes[name], *departed] if name in previous.boxes else departed  # it may have been renamed
        pin = moves.pins.get(name) or next((pin for pin in known if _serves(pin, box)), None)
        pin = pin or pin_box(box, project, options)
        # The manifest's URL may hold a login.
        pins[name] = replace(
            pin, origin=box.origin, cures=box.cure_ids, patches=_patch_hashes(box), files=_file_hashes(box)
        )
    return pins


def pin_box(box: BoxSpec, project: Project, options: Options) -> Pin:
    return pin_origin(box.origin, project.root, offline=options.offline, to_build=_needs_source(box))


def _serves(pin: Pin, box: BoxSpec) -> bool:
    is_wheel = pin.version is not None and pin.file is not None and pin.file.name.endswith(".whl")
    return pin.answers(box.origin) and not (is_wheel and _needs_source(box))


def _needs_source(box: BoxSpec) -> bool:
    return bool(box.build and (box.build.setups or box.build.listed))


def _file_hashes(box: BoxSpec) -> tuple[File, ...]:
    return tuple(File(file.name, file.sha256) for file in sorted(box.files, key=lambda file: file.name))


def _patch_hashes(box: BoxSpec) -> tuple[File, ...]:
    return tuple(File(patch.name, patch.digest()) for patch in box.patches)


def _copy_recipes(project: Project, manifest: Manifest, undo: Undo) -> None:
    """So that a colleague with another release of vendorbox builds the same thing."""
    for recipe in manifest.recipes.values():
        copy = project.root / "recipes" / recipe.name
        if not recipe.shipped or recipe.folder == copy:
            continue
        files = recipes.recipe_files(recipe.folder)
        is_part_of_it = recipes.recipe_files(copy).items() <= files.items()  # as a kill leaves it
        if not is_part_of_it and not recipes.is_untouched_copy(copy):
            raise VendorboxError(f"{copy} is in the way of the recipe's copy", hint="move that folder elsewhere")
        for name in recipes.recipe_files(copy).keys() - files.keys():
            undo.keep(copy / name)
            (copy / name).unlink()
        files[recipes.SHIPPED_MARK] = f"{recipes.digest(files)}\n".encode()
        for name in sorted(files, key=lambda name: name == recipes.RECIPE):  # which makes the folder count
            undo.write(copy / name, files[name])
