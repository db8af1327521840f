"""Makes the copy of uv's `.venv` the environment of a snapshot."""

import os
from pathlib import Path

from vendorbox.environment.copies import site_packages_of
from vendorbox.environment.runtime_copy import link_to_state
from vendorbox.environment.uv_project.environment import UvEnvironment
from vendorbox.environment.uv_project.workspace import Workspace
from vendorbox.hardware.targets import needs_by_target
from vendorbox.project.lock import Lock
from vendorbox.project.paths import Project
from vendorbox.project.state import write_state
from vendorbox.runtime import layout
from vendorbox.support.destination import MadePaths


def settle_uv_copy(original: UvEnvironment, copy: Project, lock: Lock, made: MadePaths) -> None:
    """Writes the snapshot's state. That of a workspace's member has no uv.lock, and names the copy as --env would."""
    copied = copy.environment(original.target.name)
    (copy.root / ".venv").symlink_to(os.path.relpath(copied, copy.root), target_is_directory=True)
    made.add(copy.root / ".venv")
    manifest = copy.read_manifest()
    if (copy.root / layout.UV_LOCK).is_file():
        write_state(copy, manifest, lock, needs_by_target(lock), None, workspace=copy.root)
        UvEnvironment(copy, Workspace(copy.root, copy.root), original.locked, original.selection).take_as_synced()
    else:
        write_state(copy, manifest, lock, needs_by_target(lock), Path(layout.interpreter_in(str(copied))))
        link_to_state(site_packages_of(copied)[0])
