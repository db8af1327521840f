"""`vendorbox join`: hands the packages of a project that has both locks over to uv."""

import logging
from collections.abc import Collection, Iterator
from typing import Any

from vendorbox.engine.change import Change
from vendorbox.engine.locking import LockMoves, lock_project
from vendorbox.engine.options import Options
from vendorbox.engine.sync import SyncResult, changing_boxes, sync_to
from vendorbox.environment.uv_project.workspace import Workspace
from vendorbox.errors import UsageError
from vendorbox.project.manifest.document import parse_manifest
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.project.paths import Project
from vendorbox.support.files import parse_toml, read_text

log = logging.getLogger(__name__)


def join(project: Project, options: Options) -> SyncResult:
    """Makes uv.lock the lock of the packages. Its versions stay, and what it lacks keeps vendorbox.lock's."""
    workspace = Workspace.if_locked(project.root)
    if workspace is None:
        hint = "run `uv lock` first, after `uv init` if there is no pyproject.toml"
        raise UsageError(f"{project.root} is not a project with a uv.lock", hint=hint)
    with changing_boxes(project, options) as change:
        before = project.read_lock().main_sets
        _keep_python(change, workspace, {main.request.python for main in before})
        _write_key(change)
        known = {each.name: each.version for main in before for each in main.packages if each.index and each.version}
        synced = sync_to(change, lock_project(change, LockMoves(preferred=known)), choose_afresh=True)
    for folder in (project.environment(main.key[0]) for main in before):
        if folder.exists():
            log.info("The old environment stays, since a job may be using it. Delete it when none is: %s", folder)
    return synced


def _keep_python(change: Change, workspace: Workspace, versions: Collection[str]) -> None:
    """Where uv has not chosen a Python yet, it would take its newest, and not the one that the boxes ran on."""
    pins = [folder / ".python-version" for folder in (workspace.folder, workspace.top)]
    has_own_environment = workspace.prefix.exists() and not workspace.prefix.is_symlink()
    if len(versions) == 1 and not has_own_environment and not any(pin.exists() for pin in pins):
        (version,) = versions
        log.info("Pinning Python %s in %s", version, pins[-1])
        change.undo.write(pins[-1], f"{version}\n".encode())


def _write_key(change: Change) -> None:
    """It edits the text itself, since pyproject.toml may say things that only uv can read."""
    written = read_text(change.project.manifest_path)
    stated = parse_toml(written, change.project.manifest_path.name)
    text = ManifestText(written)
    for keys in _keys_that_are_uvs(stated):
        log.info("Taking %s out of the manifest, since uv chooses that", ".".join(keys))
        text.drop_key(*keys)
    text.set_project_key("environment", "uv")
    change.manifest = parse_manifest(str(text), change.project.root)


def _keys_that_are_uvs(stated: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    if "python" in stated.get("project", ()):
        yield "project", "python"
    for name, target in stated.get("targets", {}).items():
        yield from (("targets", name, key) for key in ("python", "torch") if key in target)
