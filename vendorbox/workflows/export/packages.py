"""`vendorbox export --format`: the lock's packages, for pip and uv."""

import logging
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from vendorbox.engine.environments import EnvironmentChoice
from vendorbox.engine.locking import read_current_lock
from vendorbox.environment import export_formats
from vendorbox.environment.resolving import indexes
from vendorbox.errors import UsageError
from vendorbox.project.lock import PackageSet
from vendorbox.project.manifest.pyproject import parts_asked_for
from vendorbox.project.paths import Project
from vendorbox.project.selection import Selection
from vendorbox.support.files import read_text, write_atomically

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exported:
    """A set of locked packages, and its text in the format that was asked for."""

    packages: PackageSet
    text: str


def export_packages(
    project: Project,
    form: str,
    file: Path | None,
    target: str | None,
    box: str | None,
    *,
    offline: bool,
    selection: Selection | None = None,
) -> Exported:
    """Writes a target's packages, or a box's own, as pylock.toml or requirements.txt. It replaces only an export."""
    if file and file.is_file() and file.stat().st_size and not read_text(file).startswith(export_formats.HEADER):
        raise UsageError(f"{file} exists, and is not an export", hint="move it away, or name another file")
    packages = locked_packages(project, target, box, selection)
    for other in project.read_lock().sets:
        if not box and other.box and other.key[0] == packages.key[0] and other.kind != "build":
            log.warning("box `%s` has packages of its own, which only `export --box %s` gives", other.box, other.box)
    warn_of_what_pip_cannot_know(packages)
    if form == "requirements.txt":
        text = export_formats.as_requirements(packages, project.root, offline=offline)
    else:
        text = export_formats.as_pylock(
            packages, project.root, file.resolve().parent if file else Path.cwd(), offline=offline
        )
        if file and not re.fullmatch(r"pylock(\.[^.]+)?\.toml", file.name):
            log.warning("installers know such a file only by the name pylock.toml or pylock.NAME.toml")
    if file:
        write_atomically(file, text.encode())
    return Exported(packages, text)


def locked_packages(
    project: Project, flag: str | None, box: str | None = None, selection: Selection | None = None
) -> PackageSet:
    """The main package set of the target that `flag` names or that fits, or that of a box. The lock must be current.

    It has only the groups and extras that the `selection` names: the default groups hold development tools.
    """
    manifest = project.read_manifest()
    selection = replace(selection or Selection(), no_default_groups=True)
    lock = read_current_lock(project, manifest, sources_only=False, selection=selection)
    target = EnvironmentChoice(target=flag).target_in_use(project, lock)
    box = box and manifest.box(box).name
    for each in lock.sets:
        if (each.key[0], each.box) == (target, box) and each.kind != "build":
            if manifest.joins_uv:  # uv has made the selection
                return replace(each, packages=tuple(package for package in each.packages if package.folder != "."))
            return each.with_parts(parts_asked_for(selection, manifest.pyproject))
    raise UsageError(f"box `{box}` has no packages of its own on target `{target}`", hint="leave out --box")


def warn_of_what_pip_cannot_know(locked: PackageSet) -> None:
    """Warns where an exported file will not serve others as the lock does."""
    built = [each.name for each in locked.packages if not any(file.name.endswith(".whl") for file in each.files)]
    if built and locked.request.build_constraints:
        bounds = ", ".join(locked.request.build_constraints)
        log.warning("building %s may need %s, which the exported file cannot say", ", ".join(built), bounds)
    if os.environ.get("VENDORBOX_TORCH_INDEX") and any(
        indexes.address_of(each.index or "") for each in locked.packages
    ):
        log.warning("the export names your mirror of PyTorch's index; to publish it, unset VENDORBOX_TORCH_INDEX")
