"""A project that is synced, for the commands that hand it on."""

from dataclasses import dataclass

from vendorbox.engine.environments import EnvironmentChoice
from vendorbox.engine.status import BoxStatus, ProjectStatus, status
from vendorbox.environment.base import Environment
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Lock
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.runtime.boxes import Box
from vendorbox.runtime.state import Lab


@dataclass(frozen=True)
class ReadyProject:
    """A project in which the lock, the boxes and the environment all agree."""

    project: Project
    manifest: Manifest
    lock: Lock
    environment: Environment
    status: ProjectStatus
    boxes: dict[str, Box]  # those of the environment's target, as the runtime imports them

    def status_of(self, box: str) -> BoxStatus:
        """How one box stands, by its name."""
        return next(each for each in self.status.boxes if each.name == box)


def require_ready(project: Project, choice: EnvironmentChoice) -> ReadyProject:
    """The project with all that it consists of. It raises if a sync is due."""
    manifest = project.read_manifest()
    found = status(project, manifest, choice)
    lock = found.lock
    if found.problems or found.environment is None or lock is None:
        hint = f"run `{choice.command_line('sync')}` first"
        raise VendorboxError("\n  ".join(["the project is not synced:", *found.problems]), hint=hint)
    lab = Lab(str(project.root), str(found.environment.prefix))
    target = found.environment.target_name
    boxes = {name: lab.boxes[name] for name, box in manifest.boxes.items() if box.is_for(target)}
    return ReadyProject(project, manifest, lock, found.environment, found, boxes)
