"""`vendorbox doctor`: examines this machine, an environment, and the project if there is one. It changes nothing."""

import logging
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from vendorbox.doctor import packages, system
from vendorbox.doctor.examined_environment import ExaminedEnvironment, Problem
from vendorbox.doctor.kernel import run_kernel
from vendorbox.doctor.uv_hints import ExaminedUvEnvironment
from vendorbox.engine.beside_uv.two_locks import word_on_two_locks
from vendorbox.engine.environments import EnvironmentChoice
from vendorbox.engine.locking import locked_names
from vendorbox.engine.status import status
from vendorbox.environment.existing import ExistingEnvironment
from vendorbox.environment.installed import Installed
from vendorbox.environment.uv_project import torch_lines
from vendorbox.environment.uv_project.packages import python_of
from vendorbox.environment.uv_project.torch_fit import misfits, question_for
from vendorbox.environment.uv_project.workspace import Workspace
from vendorbox.errors import VendorboxError
from vendorbox.hardware import fit, host
from vendorbox.hardware.devices import visible_devices
from vendorbox.hardware.machine import Machine, this_machine
from vendorbox.hardware.targets import needs_by_target
from vendorbox.project.lock import Lock, PackageSet
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.remembered_env import EnvironmentGone
from vendorbox.runtime import launch, layout

log = logging.getLogger(__name__)

# The facts can be wrong about these, as in a container with its own driver library. A kernel that ran is not.
_REFUTED_BY_A_KERNEL = ("driver-too-old", "gpu-arch-unsupported")


@dataclass
class Examination:
    """All that `doctor` found out, with the problems among it."""

    machine: Machine
    nvcc: host.Nvcc | None
    shared_memory: int | None
    target: str | None = None
    examined: ExaminedEnvironment | None = None
    differences: list[str] = field(default_factory=list)  # from the lock
    kernel_ran_on: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def doctor(env: Path | None, target: str | None) -> Examination:
    """Examines the machine with the environment that --env names, or else the project's."""
    found = Examination(this_machine(), host.find_nvcc(), host.shared_memory())
    found.problems += system.driver_problems(found.machine.driver)
    found.problems += system.shared_memory_problems(found.shared_memory)
    root = layout.find_project(os.getcwd())
    project = Project(Path(root)) if root else None
    if project:
        env = EnvironmentChoice.of(project, env).python
    manifest = _manifest_of(project) if project else None
    if project and manifest and manifest.joins_uv and env is None:
        _examine_uv_project(found, project, manifest, target)
        return found
    locked = _locked_set(found, project, target, is_managed=env is None) if project else None
    if project and manifest and locked and (word := word_on_two_locks(project, manifest, project.read_lock())):
        log.warning("%s", word)
    python = env or (_managed_python(project, found) if project else None)
    if python and not python.exists():
        gone = EnvironmentGone(str(python))
        found.problems.append(Problem("not-synced", gone.message, gone.hint))
    elif python:
        environment = ExistingEnvironment.probe(python)
        found.examined = ExaminedEnvironment(
            found.machine, python, environment.version, Installed(environment.path), env is None
        )
        _examine(found, found.examined, manifest)
        if locked:
            _compare_with_lock(found, found.examined, locked)
    return found


def _manifest_of(project: Project) -> Manifest | None:
    """A broken manifest must not keep a machine from being described."""
    with suppress(VendorboxError):
        return project.read_manifest()
    return None


def _examine_uv_project(found: Examination, project: Project, manifest: Manifest, target: str | None) -> None:
    """uv's torch is judged twice: as installed, against this machine, and as locked, against each target."""
    try:
        workspace = Workspace.of(project.root)
        standing = status(project, manifest, EnvironmentChoice(target=target))
        unfit = misfits(workspace, manifest) if standing.lock and standing.lock.main_sets else []
    except VendorboxError as error:
        found.problems.append(Problem("lock-unreadable", error.message, error.hint))
        return
    found.target = standing.environment.target_name if standing.environment else None
    questions = [question_for(each, python_of(workspace)) for each in manifest.targets]
    questions = [each for each in questions if each.has_facts]
    python = Path(layout.interpreter_in(str(workspace.prefix)))
    if python.exists():
        environment = ExistingEnvironment.probe(python)
        installed = Installed(environment.path)
        found.examined = ExaminedUvEnvironment(
            found.machine, python, environment.version, installed, True, workspace, questions
        )
        _examine(found, found.examined, manifest)
    here = fit.closest_fit(needs_by_target(standing.lock or Lock()), found.machine)
    told = {(here, each.cause) for each in found.problems}
    for each in unfit:
        if (each.target, each.cause) not in told:
            companions = locked_names(project, manifest)
            hint = torch_lines.for_machines(workspace, [each.question, *questions], each.release, companions)
            found.problems.append(Problem(each.cause, each.message, hint))
    if standing.outdated:
        found.problems.append(Problem("not-synced", "; ".join(standing.outdated), "run `vendorbox sync`"))


def _locked_set(found: Examination, project: Project, target: str | None, *, is_managed: bool) -> PackageSet | None:
    """A broken project must not keep a machine from being described, since `target add --from` may be the cure."""
    try:
        lock = project.read_lock()
        targets = needs_by_target(lock)
    except VendorboxError as error:
        found.problems.append(Problem("lock-unreadable", error.message, error.hint))
        return None
    if not launch.named_target(list(targets), target) and not targets:
        return None
    try:
        found.target = fit.target_in_use(project.state_folder, targets, target)
    except fit.NoTarget as error:
        if is_managed:
            found.problems.append(Problem("no-target", error.message, error.hint))
        return None
    reason = fit.misfit(targets[found.target], found.machine)
    if reason and is_managed and (found.machine.gpus or targets[found.target].platform != found.machine.platform):
        message = f"target `{found.target}` does not fit this machine: {reason}"
        found.problems.append(Problem("no-target", message, "add this machine with `vendorbox target add NAME`"))
    return lock.main_set(found.target)


def _managed_python(project: Project, found: Examination) -> Path | None:
    python = Path(layout.interpreter_in(str(project.environment(found.target)))) if found.target else None
    if python and python.exists():
        return python
    if not any(problem.cause in ("no-target", "lock-unreadable") for problem in found.problems):
        found.problems.append(Problem("not-synced", "this project has no environment yet", "run `vendorbox sync`"))
    return None


def _examine(found: Examination, examined: ExaminedEnvironment, manifest: Manifest | None) -> None:
    torch = examined.builds.get("torch")
    of_torch = list(packages.torch_problems(examined))
    if torch and torch.cuda != () and visible_devices(found.machine.driver) and not packages.would_hang(examined):
        found.kernel_ran_on, problem = run_kernel(examined)
        if problem is None:
            of_torch = [each for each in of_torch if each.cause not in _REFUTED_BY_A_KERNEL]
        elif not of_torch:
            of_torch = [problem]
    found.problems += [*of_torch, *packages.companion_problems(examined), *packages.numpy_problems(examined)]
    if manifest is None or any(box.build for box in manifest.boxes.values()):
        found.problems += system.nvcc_problems(found.nvcc, torch)


def _compare_with_lock(found: Examination, examined: ExaminedEnvironment, locked: PackageSet) -> None:
    varying = {name for each in locked.alternatives for name in (*each.without, *(one.name for one in each.packages))}
    for package in (each for each in locked.packages if each.name not in varying):  # with the groups and extras
        present = examined.installed.versions.get(package.name)
        if present is None or Version(present) != Version(package.version or present):
            found.differences.append(f"{package.name} is {present or 'missing'}, and the lock has {package.version}")
    if found.differences and examined.is_managed:
        message = "\n  ".join(["the environment differs from the lock:", *found.differences])
        found.problems.append(Problem("not-synced", message, "run `vendorbox sync`"))
