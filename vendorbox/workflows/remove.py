"""The reverse of `add`."""

from collections.abc import Sequence
from functools import partial

from packaging.utils import canonicalize_name

from vendorbox.engine.boxes import look_at_boxes, require_no_unsaved_work
from vendorbox.engine.change import changing
from vendorbox.engine.locking import lock_project
from vendorbox.engine.options import Options
from vendorbox.engine.sync import SyncResult, sync_to
from vendorbox.environment.resolving.request import sourced_requirements
from vendorbox.errors import UsageError, nearest
from vendorbox.project.lock import Lock, read_lock
from vendorbox.project.manifest import recipes
from vendorbox.project.manifest.document import Manifest, parse_manifest
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.smoke.saved_results import forget_results
from vendorbox.sources.git.repository import Repository
from vendorbox.support.file_steps import Emptied
from vendorbox.support.undo import Undo


def remove_boxes(project: Project, names: Sequence[str], options: Options) -> SyncResult:
    with changing(project) as undo:
        before = project.read_manifest()
        text = ManifestText(before.text)
        for name in dict.fromkeys(names):
            text.remove_box(before.box(name).name)
            undo.on_success(partial(forget_results, project, name))
        pins = (read_lock(project.lock_path) or Lock()).boxes
        at_risk = Lock({name: pins[name] for name in names if name in pins and name not in options.force})
        for box in look_at_boxes(project, at_risk, Repository.around(project.root)):
            require_no_unsaved_work(box.name, box.tree, "removed", is_asked=True)
        manifest = parse_manifest(str(text), project.root)
        synced = sync_to(project, lock_project(project, manifest, options, undo), options, undo)
        _drop_recipe_copies(project, before, manifest, undo)
        return synced


def remove_packages(project: Project, names: Sequence[str], options: Options) -> SyncResult:
    with changing(project) as undo:
        manifest = project.read_manifest()
        text = ManifestText(manifest.text)
        for name in names:
            _require_own_package(name, manifest)
            text.remove_requirement(name)
        manifest = parse_manifest(str(text), project.root)
        return sync_to(project, lock_project(project, manifest, options, undo), options, undo)


def _require_own_package(name: str, manifest: Manifest) -> None:
    own: list[str] = [canonicalize_name(requirement.name) for requirement in manifest.requirements.requires]
    if canonicalize_name(name) not in own:
        others = [str(each) for each in sourced_requirements(manifest) if each.package == canonicalize_name(name)]
        otherwise = "to keep out a package that another one needs, list it in `exclude`"
        hint = f"{'; '.join(others)}; {otherwise}" if others else nearest(name, own, otherwise)
        raise UsageError(f"{name} is not in project.requires", hint=hint)


def _drop_recipe_copies(project: Project, before: Manifest, after: Manifest, undo: Undo) -> None:
    for name, recipe in before.recipes.items():
        if name not in after.recipes and recipes.is_untouched_copy(recipe.folder):
            undo.set_aside(recipe.folder, project.state_entry(StateEntry.DISCARDED))
            undo.record(Emptied(recipe.folder.parent))
