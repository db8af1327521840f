"""`vendorbox target`: adds and removes the machines that a project is locked for."""

import logging
from collections.abc import Mapping

from vendorbox.engine.change import changing
from vendorbox.engine.locking import LockResult, lock_project
from vendorbox.engine.options import Options
from vendorbox.errors import UsageError, VendorboxError, nearest
from vendorbox.hardware.machine import Machine
from vendorbox.project.manifest.boxes import NAME_RULE, is_valid_name
from vendorbox.project.paths import Project

log = logging.getLogger(__name__)


def keys_of(machine: Machine) -> dict[str, object]:
    """The keys of a target that describes the machine. It raises if the machine's GPUs cannot be known."""
    if machine.driver.trouble and not machine.gpus:
        raise VendorboxError(
            f"NVIDIA's driver does not answer on that machine ({machine.driver.trouble}), so its GPUs are unknown",
            hint="`vendorbox doctor` there says what to do; or describe it with --gpu and --driver",
        )
    return machine.target_keys()


def add_target(project: Project, name: str, keys: Mapping[str, object], options: Options) -> LockResult:
    """Adds a target, and locks for it. Nothing is installed."""
    if not is_valid_name(name):
        raise UsageError(f"{name!r} cannot be the name of a target", hint=NAME_RULE)
    with changing(project, options) as change:
        manifest = change.manifest
        if name.lower() in (target.name.lower() for target in manifest.targets):
            hint = f"choose another name, or run `vendorbox target remove {name}` first"
            raise UsageError(f"there is a target `{name}` already", hint=hint)
        with change.editing_manifest() as text:
            text.add_target(name, keys)
        return lock_project(change)


def remove_target(project: Project, name: str, options: Options) -> LockResult:
    """Takes a target out of the manifest and the lock. Its environment stays."""
    with changing(project, options) as change:
        manifest = change.manifest
        names = [target.name for target in manifest.targets]
        if name not in names:
            raise UsageError(f"there is no target `{name}`", hint=nearest(name, names, "see `vendorbox target list`"))
        if len(names) == 1:
            raise UsageError(f"`{name}` is the only target", hint="add another first, with `vendorbox target add NAME`")
        for box in manifest.boxes.values():
            if name in (box.targets or ()):
                raise UsageError(
                    f"box `{box.name}` names `{name}`", hint=f"take it out of boxes.{box.name}.targets first"
                )
        with change.editing_manifest() as text:
            text.remove_target(name)
        locked = lock_project(change)
    if project.environment(name).exists():
        log.info("The target's environment stays, since a job may be using it: %s", project.environment(name))
    return locked
