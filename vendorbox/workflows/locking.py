"""From a manifest to a lock. Whatever still answers the manifest is kept, without asking the network."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from vendorbox.environment.request import Ask, asks, private_asks, private_request, request_for
from vendorbox.errors import UsageError, VendorboxError, nearest
from vendorbox.hardware.machine import this_machine
from vendorbox.project import recipes
from vendorbox.project.files import read_text
from vendorbox.project.lock import Lock, PackageSet, Pin, Request, format_lock, read_lock
from vendorbox.project.manifest import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.targets import Target
from vendorbox.project.undo import Undo
from vendorbox.runtime.layout import LOCK
from vendorbox.sources.trees import pin_origin
from vendorbox.workflows.init import with_machine_defaults
from vendorbox.workflows.session import Options, changing

if TYPE_CHECKING:
    from vendorbox.environment.resolve import Resolver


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
        known = [package.name for each in (read_lock(project.lock_path) or Lock()).sets for package in each.packages]
        moves = replace(moves, packages=[canonicalize_name(name) for name in moves.packages])
        for name in set(moves.packages).difference(known):
            raise UsageError(f"{name} is not in {LOCK}", hint=nearest(name, known, "`add --package` adds a package"))
        return lock_project(project, project.read_manifest(), options, undo, moves)


def lock_project(
    project: Project, manifest: Manifest, options: Options, undo: Undo, moves: Moves | None = None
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
    if options.env is None:
        manifest = with_machine_defaults(manifest, project)
        by_target = [_package_sets(project, manifest, target, previous, options, moves) for target in manifest.targets]
        sets = tuple(itertools.chain.from_iterable(by_target))
    lock = Lock(pins, sets)
    _copy_recipes(project, manifest, undo)
    for path, text in ((project.manifest_path, manifest.text), (project.lock_path, format_lock(lock))):
        # Saved with other line ends, a file still says the same.
        if not path.exists() or read_text(path).splitlines() != text.splitlines():
            undo.write(path, text.encode())
    return Locked(manifest, lock, previous)


def targets_of(manifest: Manifest) -> tuple[Target, ...]:
    return manifest.targets or (this_machine(),)


def stale_reasons(manifest: Manifest, lock: Lock | None, *, sources_only: bool) -> list[str]:
    if lock is None:
        return [f"there is no {LOCK}"]
    reasons = [f"box `{name}` is no longer in the manifest" for name in lock.boxes if name not in manifest.boxes]
    for name, box in manifest.boxes.items():
        if name not in lock.boxes:
            reasons.append(f"box `{name}` is not locked")
        elif not lock.boxes[name].answers(box.origin):
            reasons.append(f"the source of box `{name}` has changed")
        elif lock.boxes[name].cures != box.cure_ids:
            reasons.append(f"the cures of box `{name}` have changed")
    for target in () if sources_only else targets_of(manifest):
        reasons += _stale_packages(manifest, lock, target)
    return reasons


def _stale_packages(manifest: Manifest, lock: Lock, target: Target) -> list[str]:
    main = lock.main_set(target.name)
    if main is None:
        return [f"no packages are locked for target `{target.name}`"]
    request = vars(request_for(manifest, target, main))
    if changed := [key.replace("_", "-") for key, value in request.items() if value != vars(main.request)[key]]:
        return [f"what target `{target.name}` needs has changed: {', '.join(changed)}"]
    wanted = {name: private_request(box, main) for name, box in manifest.boxes.items() if box.private}
    locked = {str(each.box): each.request for each in lock.sets if each.key[:2] == (target.name, "private")}
    names = sorted(name for name in wanted | locked if wanted.get(name) != locked.get(name))
    return [f"the private packages of box `{name}` have changed" for name in names]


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
        pin = moves.pins.get(name) or next((pin for pin in known if pin.answers(box.origin)), None)
        pin = pin or pin_origin(box.origin, project.root, offline=options.offline)
        pins[name] = replace(pin, origin=box.origin, cures=box.cure_ids)  # the manifest's URL may hold a login
    return pins


def _package_sets(
    project: Project, manifest: Manifest, target: Target, previous: Lock, options: Options, moves: Moves
) -> list[PackageSet]:
    def resolver(request: Request, asked: list[Ask], *known: PackageSet | None) -> "Resolver":
        """Of the `known` versions, the later win."""
        from vendorbox.environment.resolve import Resolver

        keep = {package.name: package for each in known if each for package in each.packages}
        return Resolver(request, asked, list(keep.values()), project.root, options.offline)

    def without_freed(locked: PackageSet | None) -> PackageSet | None:
        if locked is None or moves.all_packages:
            return None
        return replace(locked, packages=tuple(each for each in locked.packages if each.name not in moves.packages))

    may_stay = not (moves.packages or moves.all_packages)
    main = previous.main_set(target.name)
    request = request_for(manifest, target, main)
    if not (main and main.request == request and may_stay):
        # A target that was renamed keeps its versions too.
        known = main or next((each for each in previous.sets if each.kind == "main"), None)
        main = resolver(request, asks(manifest), without_freed(known)).resolve()
    sets = [main]
    for box in (box for box in manifest.boxes.values() if box.private):
        private, request = previous.private_set(target.name, box.name), private_request(box, main)
        if not (private and private.request == request and may_stay):
            private = resolver(request, private_asks(box), main, without_freed(private)).resolve_private(box.name, main)
        sets.append(private)
    return sets


def _copy_recipes(project: Project, manifest: Manifest, undo: Undo) -> None:
    """So that a colleague with another release of vendorbox builds the same thing."""
    for recipe in manifest.recipes.values():
        copy = project.root / "recipes" / recipe.name
        if not recipe.shipped or recipe.folder == copy:
            continue
        files = recipes.recipe_files(recipe.folder)
        if copy.exists() and any(copy.iterdir()) and not recipes.is_untouched_copy(copy):
            raise VendorboxError(f"{copy} is in the way of the recipe's copy", hint="move that folder elsewhere")
        for name in recipes.recipe_files(copy).keys() - files.keys():
            undo.keep(copy / name)
            (copy / name).unlink()
        for name, data in {**files, recipes.SHIPPED_MARK: f"{recipes.digest(files)}\n".encode()}.items():
            undo.write(copy / name, data)
