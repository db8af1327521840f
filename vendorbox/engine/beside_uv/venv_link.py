"""The `.venv` link in a project, by which editors find the environment that vendorbox made."""

import logging
import os
from pathlib import Path

from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime import layout
from vendorbox.sources.git.repository import Repository, append_line
from vendorbox.support.undo import Undo

log = logging.getLogger(__name__)


def link_venv(
    project: Project, environment: Path, repository: Repository | None, *, locked: bool, is_new: bool
) -> None:
    """Points `.venv` at the environment, and has git ignore it. A `.venv` of the user's or of uv's is left alone."""
    link = project.root / ".venv"
    wanted = Path(os.path.relpath(environment, project.root))
    if not os.access(project.root, os.W_OK):
        return
    if link.is_symlink() and link.readlink() != wanted and is_ours(link, project):
        link.unlink()
    if not os.path.lexists(link) and not (project.root / layout.UV_LOCK).exists():
        try:
            link.symlink_to(wanted, target_is_directory=True)
        except OSError as error:  # Windows allows links only to some users
            level = logging.WARNING if is_new else logging.DEBUG  # every sync tries again
            log.log(level, "there is no .venv link (%s); point your editor at %s", error.strerror, environment)
    if link.is_symlink() and link.readlink() == wanted:
        if repository:
            repository.ignore(link)
        elif not locked:  # which changes no file of the user's
            append_line(project.root / ".gitignore", "/.venv")


def unlink_venv(project: Project, undo: Undo) -> None:
    """Takes the link away, as a step. uv would install through it, into the environment of another lock."""
    link = project.root / ".venv"
    if link.is_symlink() and is_ours(link, project) and not project.state_entry(StateEntry.FROZEN).exists():
        undo.set_aside(link, project.state_entry(StateEntry.DISCARDED))


def is_ours(link: Path, project: Project) -> bool:
    """Whether the link leads to `envs/TARGET` in the project's state folder, wherever that was."""
    *_, state, envs, _ = ("", "", *link.readlink().parts)
    return envs == layout.ENVIRONMENTS and state in (layout.DEFAULT_STATE_FOLDER, layout.state_name(str(project.root)))
