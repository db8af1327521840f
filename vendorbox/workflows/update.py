"""Moves the pins of boxes."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from vendorbox.engine.boxes import place_boxes
from vendorbox.engine.locking import LockMoves, LockResult, lock_project
from vendorbox.engine.options import Options
from vendorbox.engine.pins import pin_box
from vendorbox.engine.sync import SyncResult, changing_boxes, sync_to
from vendorbox.errors import UsageError, VendorboxError
from vendorbox.project.lock import Pin, origin_keys
from vendorbox.project.manifest import recipes
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.document import Manifest, parse_manifest
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.project.manifest.origins import GitOrigin
from vendorbox.project.paths import Project
from vendorbox.sources.git.vendored import VendoredRepo, pin_as_found
from vendorbox.sources.git.worktree import UNCOMMIT_HINT, Worktree
from vendorbox.sources.overlay import diffs
from vendorbox.sources.overlay.live import LiveTree
from vendorbox.sources.pristine import pristine_tree
from vendorbox.support.undo import Undo
from vendorbox.workflows.add.command import without_login

log = logging.getLogger(__name__)


def update(
    project: Project,
    names: Sequence[str],
    git: str | None,
    rev: str | None,
    options: Options,
    *,
    from_checkout: bool = False,
) -> SyncResult:
    """With no `names`, every box."""
    keys = {key: value for key, value in (("git", git), ("rev", rev)) if value is not None}
    if from_checkout and (rev or not names):
        raise UsageError(
            "--from-checkout takes the boxes' names, and no --rev", hint="run `vendorbox update BOX --from-checkout`"
        )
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
        pin = _pin_checkout if from_checkout else pin_box
        pins = {name: pin(to_fetch.boxes[name], project, options) for name in names}
        for name in (each for each in names if from_checkout and origin_keys(manifest.boxes[each].origin)["rev"]):
            text = ManifestText(manifest.text)
            text.set_box_keys(name, {"rev": pins[name].commit})  # the old one no longer says what the box is
            manifest = parse_manifest(str(text), project.root, fresh)
        locked = lock_project(project, manifest, options, undo, LockMoves(pins))
        if _carry_patches(project, locked, names, options, undo):
            locked = replace(lock_project(project, manifest, options, undo, LockMoves(pins)), previous=locked.previous)
        return sync_to(project, locked, options, undo, must_build=names)


def _pin_checkout(box: BoxSpec, project: Project, options: Options) -> Pin:
    tree = Worktree(project.box_folder(box.name, "git"))
    if not isinstance(box.origin, GitOrigin) or not tree.exists():
        raise UsageError(
            f"box `{box.name}` has no git checkout", hint="--from-checkout is for a git box that is synced"
        )
    if LiveTree(project, box.name, tree.folder).is_on() and box.patches:
        hint = f"{UNCOMMIT_HINT}, and then run `vendorbox patch {box.name}`; or take the patches out first"
        raise VendorboxError(f"box `{box.name}` is being edited, so its commits may hold its patches too", hint=hint)
    found = VendoredRepo(tree.folder, box.origin.url, tree.git.commit_of("HEAD"))
    return pin_as_found(found, box.name, offline=options.offline)


def _carry_patches(project: Project, locked: LockResult, names: Sequence[str], options: Options, undo: Undo) -> bool:
    """Rewrites those of the project's own that fit the new commit only after a merge. True if there were any."""
    before, after, carried = locked.previous.boxes, locked.lock.boxes, False
    for box in (
        locked.manifest.boxes[name] for name in names if name in before and str(before[name]) != str(after[name])
    ):
        if not box.written.get("patches") or before[box.name].patches != after[box.name].patches:
            continue
        for patch in box.patches:
            undo.watch(patch.file)
        place_boxes(project, locked, options, undo)
        checkout = project.checkout_of(box)
        with tempfile.TemporaryDirectory(prefix="vendorbox-") as folder:
            scratch = Path(folder)
            old = pristine_tree(before[box.name], checkout, project.root, scratch, offline=options.offline)
            for patch, text in diffs.carry(box.patches, old, diffs.copy_of(checkout, scratch), box.name, scratch):
                log.info("Carried %s to %s", patch.name, after[box.name])
                undo.write(patch.file, text)
                carried = True
    return carried


def _fresh_recipes(manifest: Manifest, names: Sequence[str]) -> dict[str, recipes.Recipe]:
    fresh = {}
    for name in {str(manifest.boxes[name].recipe) for name in names} & manifest.recipes.keys():
        copy, shipped = manifest.recipes[name].folder, recipes.CATALOGUE / name
        if not (shipped / recipes.RECIPE).is_file() or not (copy / recipes.SHIPPED_MARK).exists():
            continue
        if recipes.is_untouched_copy(copy):
            fresh[name] = recipes.read_recipe(shipped)
        else:
            log.warning("recipes/%s has your edits, so it is not refreshed; move it away to take the shipped one", name)
    return fresh
