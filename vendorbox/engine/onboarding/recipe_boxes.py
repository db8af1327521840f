"""Takes in a box from a recipe, whose author has done the survey's work, with the recipes that it needs."""

import logging
from collections.abc import Mapping

from vendorbox.engine.boxes import place_boxes
from vendorbox.engine.change import Change
from vendorbox.engine.inferred_cures import infer_cures
from vendorbox.engine.locking import LockMoves, lock_project, pin_boxes
from vendorbox.engine.onboarding.naming import require_free_folder, require_free_name
from vendorbox.engine.onboarding.newcomers import pin_newcomer
from vendorbox.engine.sync import SyncResult, sync_to
from vendorbox.errors import ManifestError
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.recipes import Recipe, find_recipe

log = logging.getLogger(__name__)


def take_in_recipe(change: Change, name: str, keys: Mapping[str, object]) -> tuple[SyncResult, list[str]]:
    """Adds the box of the recipe that `keys` name, and syncs. Also gives the boxes that it brought along."""
    before = change.manifest.boxes
    recipe = find_recipe(str(keys["recipe"]), change.project.root)
    keys = {**keys, **_add_needed(change, recipe, chain=())}
    brought = [box for box in change.manifest.boxes if box not in before]
    newcomer = pin_newcomer(change, name, keys)
    assert newcomer.pin is not None
    with change.editing_manifest() as text:
        text.add_box(name, newcomer.keys)
    pinned = pin_boxes(change, LockMoves({name: newcomer.pin}))
    place_boxes(change, pinned)
    for box in (*brought, name):
        _infer_cures_of(change, box)
    locked = lock_project(change, LockMoves({box: pinned.lock.boxes[box] for box in (*brought, name)}))
    synced = sync_to(change, locked, must_build=[name, *brought])
    for box in (*brought, name):
        _warn_if_unverified(change.manifest, box)
    return synced, brought


def _infer_cures_of(change: Change, name: str) -> None:
    """The age of the code decides on the silent changes for which the recipe has made no choice."""
    box = change.manifest.boxes[name]
    inferred = infer_cures(change.project.checkout_of(box), box)
    inferred.tell(name)
    with change.editing_manifest() as text:
        inferred.write(text, name, box)


def _add_needed(change: Change, recipe: Recipe, chain: tuple[str, ...]) -> dict[str, object]:
    """Adds a box for each recipe that this one needs. Gives a `needs` key if the project has one by another name."""
    names = [_provide(change, wanted, (*chain, recipe.name)) for wanted in recipe.box.needs]
    return {} if tuple(names) == recipe.box.needs else {"needs": names}


def _provide(change: Change, wanted: str, chain: tuple[str, ...]) -> str:
    """The name of the box that serves a recipe's need. It is added if the project lacks it."""
    if wanted in change.manifest.boxes:
        return wanted
    recipe = find_recipe(wanted, change.project.root)
    if recipe.name in chain:
        cycle = " -> ".join([*chain, recipe.name])
        raise ManifestError(f"recipes need each other in a cycle: {cycle}", hint="take one out of `needs`")
    for box in change.manifest.boxes.values():
        if box.recipe == recipe.name:
            return box.name
    if recipe.name not in change.manifest.boxes:
        keys = {"recipe": recipe.name, **_add_needed(change, recipe, chain)}
        require_free_name(recipe.name, change.manifest)
        if recipe.box.origin.kind == "git":
            require_free_folder(recipe.name, change.project)
        with change.editing_manifest() as text:
            text.add_box(recipe.name, keys)
    return recipe.name


def _warn_if_unverified(manifest: Manifest, box: str) -> None:
    recipe = manifest.recipes[str(manifest.boxes[box].recipe)]
    if not recipe.verified:
        message = (
            "recipe `%s` is not verified: it has never run against its real source. "
            "`vendorbox smoke %s` shows whether the box works"
        )
        log.warning(message, recipe.name, box)
