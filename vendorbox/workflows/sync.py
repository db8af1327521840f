"""`vendorbox sync`: what the command does before and after the engine's sync."""

from collections.abc import Sequence

from vendorbox.engine.change import clear_up
from vendorbox.engine.stamps.stamp import remember
from vendorbox.engine.stamps.watched import watched_paths
from vendorbox.engine.sync import SyncResult
from vendorbox.project.paths import Project


def recovered_project() -> Project | None:
    """The project, after clearing up a killed command. None if that command was all there was of it."""
    project = Project.find_or_begin()
    if clear_up(project) and not project.manifest_path.exists():
        return None
    return Project.find()


def leave_stamp(project: Project, synced: SyncResult, arguments: Sequence[str], said: str, started: int) -> None:
    """Lets the next sync with these `arguments` end at once, if this one had nothing to do."""
    is_uvs = synced.locked.manifest.joins_uv  # only uv knows all that it reads
    if is_uvs or synced.changes.installed or synced.changes.removed:
        return
    remember(str(project.root), list(arguments), said, watched_paths(project, synced), started)
