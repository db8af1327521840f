"""What a manifest starts with: its header, and what it says of the machine that locks it first."""

import logging

from packaging.specifiers import SpecifierSet

from vendorbox.engine.change import Change
from vendorbox.environment.programs.interpreters import default_version
from vendorbox.environment.uv_project.workspace import Workspace
from vendorbox.hardware.fit import warn_of_driver
from vendorbox.hardware.machine import this_machine
from vendorbox.project.manifest.document import parse_manifest
from vendorbox.project.manifest.pyproject import read_pyproject
from vendorbox.project.systems import DEFAULT_GLIBC, DEFAULT_MACOS, version_numbers
from vendorbox.runtime.layout import UV_LOCK
from vendorbox.sources.git.repository import Repository

log = logging.getLogger(__name__)

_HEADER = "# What this project wants. `vendorbox lock` turns it into vendorbox.lock; commit both.\n"


def begin_project_if_new(change: Change) -> None:
    """Where there is no manifest, gives the change a new one, and starts a git repository if need be."""
    root = change.project.root
    if change.project.manifest_path.exists():
        return
    Repository.around_or_new(root, change.undo)
    is_managed = change.options.environment.is_managed
    settings = ""
    if Workspace.if_locked(root):
        log.info("Joining uv.lock, which keeps the packages and .venv")
        settings = '\n[project]\nenvironment = "uv"\n'
    elif is_managed:
        if above := next((each for each in root.parents if (each / UV_LOCK).is_file()), None):
            message = "this project gets an environment of its own; to share uv's environment, start the project in %s"
            log.warning(message, above)
        pyproject = read_pyproject(root)
        settings = f'\n[project]\npython = "{default_version(pyproject.python if pyproject else SpecifierSet())}"\n'
    change.manifest = parse_manifest(_HEADER + settings, root)
    if is_managed:
        _describe_this_machine(change)


def write_machine_defaults(change: Change) -> None:
    """Writes down what depends on the machine that locks first, so that it never changes in silence."""
    if not change.manifest.targets:
        _describe_this_machine(change)
    chooses_torch = not change.manifest.joins_uv or any(box.isolation for box in change.manifest.boxes.values())
    if chooses_torch and not change.manifest.torch_index:
        from vendorbox.environment.resolving.index_probes import choose_torch_index

        if index := choose_torch_index(change.manifest, change.project.root, change.options.offline):
            with change.editing_manifest() as text:
                text.set_project_key("torch-index", index)


def _describe_this_machine(change: Change) -> None:
    machine = this_machine()
    log.info("Describing this machine as target `default`: %s", machine)
    if machine.driver.trouble and not machine.gpus:
        warn_of_driver(machine)
        log.info("So target `default` has no GPUs; once the driver answers, write `gpus` in [targets.default]")
    keys = machine.target_keys()
    # A newer system is described by the defaults, so that its lock serves older machines too.
    for key, default in (("glibc", DEFAULT_GLIBC), ("macos", DEFAULT_MACOS)):
        if version_numbers(str(keys.get(key))) >= version_numbers(default):
            del keys[key]
    with change.editing_manifest() as text:
        text.add_target("default", keys)
