"""A project that is synced, for the commands that hand it on."""

from dataclasses import dataclass
from pathlib import Path

from vendorbox.engine.environments import Environment
from vendorbox.engine.status import BoxStatus, ProjectStatus, status
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Lock, read_lock
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.runtime.boxes import Box
from vendorbox.runtime.state import Lab


@dataclass(frozen=True)
class ReadyProject:
    project: Project
    manifest: Manifest
    lock: Lock
    environment: Environment
    status: ProjectStatus
    boxes: dict[str, Box]  # those of the environment's target, as the runtime imports them

    def status_of(self, box: str) -> BoxStatus:
        return next(each for each in self.status.boxes if each.name == box)


def require_ready(project: Project, env: Path | None, target: str | None) -> ReadyProject:
    manifest, lock = project.read_manifest(), read_lock(project.lock_path)
    found = status(project, manifest, env, target)
    if found.problems or found.environment is None or lock is None:
        options = f" --env {env}" * bool(env) + f" --target {target}" * bool(target)
        raise VendorboxError(
            "\n  ".join(["the project is not synced:", *found.problems]), hint=f"run `vendorbox sync{options}` first"
        )
    lab = Lab(str(project.root), str(found.environment.prefix))
    target = found.environment.target.name if found.environment.target else None
    boxes = {name: lab.boxes[name] for name, box in manifest.boxes.items() if box.is_for(target)}
    return ReadyProject(project, manifest, lock, found.environment, found, boxes)
