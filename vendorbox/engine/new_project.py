"""Starts a project."""

import logging
from pathlib import Path

from packaging.specifiers import SpecifierSet

from vendorbox.engine.change import changing
from vendorbox.engine.options import Options
from vendorbox.environment.programs.interpreters import default_version
from vendorbox.errors import UsageError
from vendorbox.hardware.machine import this_machine
from vendorbox.project.manifest.document import Manifest, parse_manifest
from vendorbox.project.manifest.pyproject import read_pyproject
from vendorbox.project.paths import Project
from vendorbox.project.systems import DEFAULT_GLIBC, DEFAULT_MACOS, version_numbers
from vendorbox.sources.git.repository import Repository
from vendorbox.support.undo import Undo

log = logging.getLogger(__name__)

_HEADER = "# What this project wants. `vendorbox lock` turns it into vendorbox.lock; commit both.\n"


def init(project: Project, listing: Path | None = None) -> None:
    if project.manifest_path.exists():
        raise UsageError(f"{project.manifest_path} exists already", hint="add to it with `vendorbox add SOURCE`")
    with changing(project) as undo:
        manifest = open_or_begin(project, Options(), undo)
        if listing:
            from vendorbox.engine.onboarding.findings import with_labs_own

            manifest = with_labs_own(manifest, project, listing)
        undo.write(project.manifest_path, manifest.text.encode())


def open_or_begin(project: Project, options: Options, undo: Undo) -> Manifest:
    """A new manifest is not written yet."""
    if project.manifest_path.exists():
        return project.read_manifest()
    Repository.around_or_new(project.root, undo)
    if not options.environment.is_managed:
        return parse_manifest(_HEADER, project.root)
    pyproject = read_pyproject(project.root)
    python = default_version(pyproject.python if pyproject else SpecifierSet())
    text = f'{_HEADER}\n[project]\npython = "{python}"\n'
    return _with_a_target(parse_manifest(text, project.root), project)


def with_machine_defaults(manifest: Manifest, project: Project, offline: bool) -> Manifest:
    """What depends on the machine that locks first is written down, so that it never changes in silence."""
    manifest = _with_a_target(manifest, project)
    if manifest.torch_index:
        return manifest
    from vendorbox.environment.resolving.index_probes import choose_torch_index
    from vendorbox.project.manifest.editing import ManifestText

    text = ManifestText(manifest.text)
    text.set_project_key("torch-index", choose_torch_index(manifest, project.root, offline))
    return parse_manifest(str(text), project.root, manifest.recipes)


def _with_a_target(manifest: Manifest, project: Project) -> Manifest:
    if manifest.targets:
        return manifest
    from vendorbox.project.manifest.editing import ManifestText

    machine = this_machine()
    log.info("Describing this machine as target `default`: %s", machine)
    if machine.driver.trouble and not machine.gpus:
        log.warning("NVIDIA's driver does not answer (%s), so target `default` has no GPUs", machine.driver.trouble)
    keys = machine.target_keys()
    # A newer system is described by the defaults, so that its lock serves older machines too.
    for key, default in (("glibc", DEFAULT_GLIBC), ("macos", DEFAULT_MACOS)):
        if version_numbers(str(keys.get(key))) >= version_numbers(default):
            del keys[key]
    text = ManifestText(manifest.text)
    text.add_target("default", keys)
    return parse_manifest(str(text), project.root, manifest.recipes)
