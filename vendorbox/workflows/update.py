"""Moves the pins of boxes."""

import logging
from collections.abc import Sequence

from vendorbox.errors import UsageError
from vendorbox.project import recipes
from vendorbox.project.editing import ManifestText
from vendorbox.project.manifest import Manifest, parse_manifest
from vendorbox.project.paths import Project
from vendorbox.workflows.add import without_login
from vendorbox.workflows.locking import Moves, lock_project, pin_box
from vendorbox.workflows.session import Options
from vendorbox.workflows.sync import Synced, changing_boxes, sync_to

log = logging.getLogger(__name__)


def update(project: Project, names: Sequence[str], git: str | None, rev: str | None, options: Options) -> Synced:
    """With no `names`, every box."""
    keys = {key: value for key, value in (("git", git), ("rev", rev)) if value is not None}
    if keys and len(names) != 1:
        raise UsageError("--git and --rev move one box", hint="name it: `vendorbox update BOX --rev REV`")
    with changing_boxes(project, options) as undo:
        before = project.read_manifest()
        names = [before.box(name).name for name in names] or list(before.boxes)
        fresh = _fresh_recipes(before, names)

        def with_keys(keys: dict[str, str]) -> Manifest:
            text = ManifestText(before.text)
            if keys:
                text.set_box_keys(names[0], keys)
            return parse_manifest(str(text), project.root, fresh)

        if keys and before.boxes[names[0]].origin.kind != "git":
            raise UsageError(f"box `{names[0]}` does not come from git", hint="change its source in vendorbox.toml")
        to_fetch, manifest = with_keys(keys), with_keys(keys | ({"git": without_login(git)} if git else {}))
        pins = {name: pin_box(to_fetch.boxes[name], project, options) for name in names}
        locked = lock_project(project, manifest, options, undo, Moves(pins))
        return sync_to(project, locked, options, undo, must_build=names)


def _fresh_recipes(manifest: Manifest, names: Sequence[str]) -> dict[str, recipes.Recipe]:
    fresh = {}
    for name in {str(manifest.boxes[name].recipe) for name in names} & manifest.recipes.keys():
        copy, shipped = manifest.recipes[name].folder, recipes.CATALOGUE / name
        if not (shipped / recipes.RECIPE).is_file() or not (copy / recipes.SHIPPED_MARK).exists():
            continue
        if recipes.is_untouched_copy(copy):
            fresh[name] = recipes.read_recipe(shipped)
        else:
            log.warning("recipes/%s has your edits, so it is not refreshed; delete it to take the shipped one", name)
    return fresh
