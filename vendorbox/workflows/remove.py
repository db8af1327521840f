"""`vendorbox remove`: takes out boxes or packages, and what only they needed."""

import logging
from collections.abc import Sequence
from functools import partial

from packaging.utils import canonicalize_name

from vendorbox.engine.boxes import look_at_boxes, require_no_unsaved_work
from vendorbox.engine.brought_along import may_leave
from vendorbox.engine.change import Change, changing
from vendorbox.engine.options import Options
from vendorbox.engine.sync import SyncResult, lock_and_sync
from vendorbox.environment.resolving.request import sourced_requirements
from vendorbox.errors import UsageError, VendorboxError, nearest
from vendorbox.project.lock import Lock
from vendorbox.project.manifest import recipes
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.smoke.saved_results import forget_results
from vendorbox.sources.git.repository import Repository
from vendorbox.support.file_steps import Emptied

log = logging.getLogger(__name__)


def remove_boxes(project: Project, names: Sequence[str], options: Options) -> SyncResult:
    """Takes boxes out of the project. Without --force it refuses one that holds work of the user's."""
    with changing(project, options) as change:
        before = change.manifest
        names = [*names, *_left_behind(change, names)]
        with change.editing_manifest() as text:
            for name in dict.fromkeys(names):
                text.remove_box(before.box(name).name)
                change.undo.on_success(partial(forget_results, project, name))
            _require_nothing_at_risk(project, [name for name in names if name not in options.force])
        synced = lock_and_sync(change)
        _drop_recipe_copies(change, before)
        return synced


def remove_packages(project: Project, names: Sequence[str], options: Options) -> SyncResult:
    """Takes ordinary dependencies out of the project's own list."""
    with changing(project, options) as change:
        with change.editing_manifest() as text:
            for name in names:
                _require_own_package(name, change.manifest)
                text.remove_requirement(name)
        return lock_and_sync(change)


def _left_behind(change: Change, leaving: Sequence[str]) -> list[str]:
    """The boxes that were brought along for those that leave, and that no other box needs."""
    manifest = change.manifest
    theirs = {box.name for name in leaving for box in manifest.needed_boxes(manifest.box(name).name)}
    candidates = {name for name in theirs if manifest.boxes[name].is_brought_along and name not in leaving}
    staying = [name for name in manifest.boxes if name not in (*leaving, *candidates)]
    for name in staying:
        if needed := [each for each in manifest.boxes[name].needs if each in leaving]:
            hint = f"take it out of boxes.{name}.needs first, or remove both"
            raise VendorboxError(f"box `{name}` needs `{needed[0]}`", hint=hint)
    unneeded = sorted(candidates.difference(box.name for name in staying for box in manifest.needed_boxes(name)))
    users = [name for name in unneeded if not may_leave(change, name)]
    kept = {*users, *(box.name for name in users for box in manifest.needed_boxes(name))}
    left = [name for name in unneeded if name not in kept]
    if left:
        log.info("Also removing what was brought along: %s", ", ".join(left))
    return left


def _require_nothing_at_risk(project: Project, names: Sequence[str]) -> None:
    pins = project.read_lock().boxes
    leaving = Lock({name: pins[name] for name in names if name in pins})
    for box in look_at_boxes(project, leaving, Repository.around(project.root)):
        require_no_unsaved_work(box.name, box.tree, "removed", is_asked=True)


def _require_own_package(name: str, manifest: Manifest) -> None:
    own: list[str] = [canonicalize_name(requirement.name) for requirement in manifest.requirements.requires]
    if canonicalize_name(name) not in own:
        others = [str(each) for each in sourced_requirements(manifest) if each.package == canonicalize_name(name)]
        otherwise = "to keep out a package that another one needs, list it in `exclude`"
        hint = f"{'; '.join(others)}; {otherwise}" if others else nearest(name, own, otherwise)
        raise UsageError(f"{name} is not in project.requires", hint=hint)


def _drop_recipe_copies(change: Change, before: Manifest) -> None:
    for name, recipe in before.recipes.items():
        if name not in change.manifest.recipes and recipes.is_untouched_copy(recipe.folder):
            change.undo.set_aside(recipe.folder, change.project.state_entry(StateEntry.DISCARDED))
            change.undo.record(Emptied(recipe.folder.parent))
