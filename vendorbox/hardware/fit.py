"""Which of a project's targets is this machine's."""

import logging
import platform
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from vendorbox.errors import VendorboxError
from vendorbox.hardware.machine import Machine, this_machine
from vendorbox.project.state_folder import StateEntry
from vendorbox.project.systems import version_numbers, wheel_glibc
from vendorbox.runtime.launch import named_target
from vendorbox.runtime.stored_json import read_json
from vendorbox.support.files import write_record

log = logging.getLogger(__name__)


class TargetNeeds(NamedTuple):
    """What a locked target asks of a machine. The state keeps it, so that `run` need not read the lock."""

    platform: str
    glibc: str | None
    macos: str | None
    capabilities: Sequence[str]
    driver: str | None  # as the target states it
    lowest_driver: str | None  # that its build of torch runs on


Targets = Mapping[str, TargetNeeds]


class NoTarget(VendorboxError):
    """None of a project's targets fits this machine. The message gives the reason for each."""

    def __init__(self, targets: Targets) -> None:
        machine = this_machine()
        reasons = [f"`{name}` does not fit this machine: {misfit(needs, machine)}" for name, needs in targets.items()]
        hint = "add this machine with `vendorbox target add NAME`"
        if installable := [name for name, needs in targets.items() if not _other_system(needs, machine)]:
            hint += f". To use a target all the same, as on a login node, give --target {' or '.join(installable)}"
        message = "\n  ".join([f"no target is for this machine ({machine}):", *reasons])
        super().__init__(message, hint=hint, cause="no-target")


def misfit(needs: TargetNeeds, machine: Machine) -> str | None:
    """Why a target does not fit a machine, or None if it does."""
    return _other_system(needs, machine) or _other_gpus(needs, machine)


def _other_system(needs: TargetNeeds, machine: Machine) -> str | None:
    if needs.platform != machine.platform:
        return f"it is for {needs.platform}"
    if needs.glibc and machine.glibc and version_numbers(machine.glibc)[1] < wheel_glibc(needs.glibc):
        return f"it needs glibc {needs.glibc}, and this machine has {machine.glibc}"
    if needs.macos and machine.macos and version_numbers(machine.macos)[0] < version_numbers(needs.macos)[0]:
        return f"it needs macOS {needs.macos}, and this machine has {machine.macos}"
    return None


def _other_gpus(needs: TargetNeeds, machine: Machine) -> str | None:
    if not needs.capabilities:
        return "it is for a CPU" if machine.gpus else None
    if not machine.gpus or not machine.capabilities.issubset(needs.capabilities):
        return f"it is for GPUs of capability {', '.join(needs.capabilities)}"
    if (
        needs.lowest_driver
        and machine.driver.version
        and version_numbers(machine.driver.version) < version_numbers(needs.lowest_driver)
    ):
        return f"its torch needs driver {needs.lowest_driver}"
    return None


def closest_fit(targets: Targets, machine: Machine) -> str | None:
    """Of the targets that fit, the one that says most nearly what this machine is; then the first by name."""

    def closeness(name: str) -> tuple[object, ...]:
        needs = targets[name]
        driver = version_numbers(needs.driver or "0")
        is_within = driver <= version_numbers(machine.driver.version or "0")
        return (
            -len(needs.capabilities),
            is_within,
            is_within and driver,
            version_numbers(needs.glibc or needs.macos or "0"),
        )

    return max((name for name, needs in targets.items() if not misfit(needs, machine)), key=closeness, default=None)


def target_in_use(state_folder: Path, targets: Targets, flag: str | None) -> str:
    """The target for a command that installs nothing: the named one, the only one, the last synced, or the closest."""
    if name := named_target(list(targets), flag):
        return name
    if len(targets) == 1:
        return next(iter(targets))
    return _last_synced(state_folder, targets) or closest_fit(targets, this_machine()) or _refuse(targets)


def warn_of_driver(machine: Machine) -> None:
    """Warns of a driver that does not answer, in the same words from every step, so that a command shows it once."""
    if machine.driver.trouble:
        log.warning("NVIDIA's driver does not answer (%s); `vendorbox doctor` says more", machine.driver.trouble)


def target_to_sync(state_folder: Path, targets: Targets, flag: str | None, *, afresh: bool) -> str:
    """The target to install on this machine.

    With `afresh`, a target that fits comes before the one that this machine synced last.
    """
    machine = this_machine()
    warn_of_driver(machine)
    last = _last_synced(state_folder, targets)
    fitting = closest_fit(targets, machine)
    name = named_target(list(targets), flag) or ((fitting or last) if afresh else (last or fitting)) or _refuse(targets)
    if reason := _other_system(targets[name], machine):
        raise VendorboxError(
            f"target `{name}` does not fit this machine: {reason}",
            hint=f"use --target {fitting}" if fitting else "add this machine with `vendorbox target add NAME`",
        )
    if machine.gpus and (reason := _other_gpus(targets[name], machine)):
        log.warning("target `%s` is not for this machine's GPUs: %s", name, reason)
    return name


def remember_target(state_folder: Path, name: str) -> None:
    """Records the target that this machine has synced."""
    write_record(_record_path(state_folder), {"target": name})


def _last_synced(state_folder: Path, targets: Targets) -> str | None:
    name: str = (read_json(str(_record_path(state_folder))) or {}).get("target", "")
    return name if name in targets and not _other_system(targets[name], this_machine()) else None


def _record_path(state_folder: Path) -> Path:
    """The record of this machine, among those that share the folder.

    New cards, or a new driver, make it a new machine.
    """
    machine = f"{platform.node()} {this_machine()}"
    return StateEntry.MACHINES.path_in(state_folder) / f"{zlib.crc32(machine.encode(errors='replace')):08x}.json"


def _refuse(targets: Targets) -> NoReturn:
    raise NoTarget(targets)
