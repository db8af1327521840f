"""The packages of uv.lock, as the package set of each target. vendorbox.lock holds no copy of them."""

import re
import tomllib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet

from vendorbox.environment.programs import interpreters
from vendorbox.environment.programs.uv import UvError
from vendorbox.environment.resolving import indexes
from vendorbox.environment.resolving.pylock import ResolvedPackage, read_entry
from vendorbox.environment.resolving.request import build_constraints, excluded_packages, markers_of
from vendorbox.environment.resolving.resolver import TORCHS_OWN
from vendorbox.environment.torch_builds import label_on_pypi
from vendorbox.environment.uv_project.workspace import Workspace
from vendorbox.project.lock import FROM_UV, PackageSet, Request
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.targets import Target
from vendorbox.project.selection import Selection
from vendorbox.support.files import bytes_of, read_text


def requests_of(workspace: Workspace, manifest: Manifest) -> list[Request]:
    """Each target with uv's Python. What is required of it stands in pyproject.toml."""
    requests = []
    for target in manifest.targets:
        excluded = tuple(sorted(excluded_packages(manifest, target)))
        for_builds = build_constraints(manifest, target)
        requests.append(Request(target, python_of(workspace), FROM_UV, exclude=excluded, build_constraints=for_builds))
    return requests


def main_sets(workspace: Workspace, manifest: Manifest, selection: Selection) -> list[PackageSet]:
    """What `uv sync` would install on each target, but for the packages that are folders."""
    sets = []
    for request in requests_of(workspace, manifest):
        packages = {name: each.package for name, each in resolved_for(workspace, request, selection).items()}
        torch = packages["torch"].version if "torch" in packages else None
        sets.append(PackageSet(request, tuple(packages.values()), torch and _with_build(torch, request.target)))
    return sets


def resolved_for(workspace: Workspace, request: Request, selection: Selection) -> dict[str, ResolvedPackage]:
    """The packages for a request's target and Python, with the addresses of their files."""
    markers = markers_of(request)
    found = {}
    for entry in exported(workspace, selection):
        if "directory" not in entry and ("marker" not in entry or Marker(entry["marker"]).evaluate(markers)):
            resolved = read_entry(entry, workspace.top, workspace.folder, may_lack_hashes=True)
            found[entry["name"]] = _with_role(resolved, entry.get("index", ""))
    return found


def exported(workspace: Workspace, selection: Selection) -> list[dict[str, Any]]:
    """The entries of the pylock.toml that uv makes of uv.lock, for all machines. It needs no network."""
    contents = tuple(map(bytes_of, workspace.files))
    return _export(workspace, tuple(workspace.arguments_for(selection)), contents)


@cache
def _export(workspace: Workspace, choice: tuple[str, ...], contents: object) -> list[dict[str, Any]]:
    """`contents` only tell calls apart. It keeps out of uv's cache, which a read-only image cannot have."""
    text = workspace.run("export", "--frozen", "--format=pylock.toml", "--no-cache", *choice, doing="reading uv.lock")
    entries: list[dict[str, Any]] = tomllib.loads(text).get("packages", [])
    return entries


def folders_of(workspace: Workspace, selection: Selection) -> dict[str, Path]:
    """The packages that are installed from folders: the project, members of its workspace, and `path` sources."""
    entries = (each for each in exported(workspace, selection) if "directory" in each)
    return {each["name"]: (workspace.top / each["directory"]["path"]).resolve() for each in entries}


@cache
def python_of(workspace: Workspace) -> str:
    """The version of Python that uv takes for the project here, such as 3.12."""
    try:
        version = workspace.run("python", "find", "--show-version", "--no-cache", doing="finding Python")
    except UvError:  # uv is yet to fetch it
        pins = (each / ".python-version" for each in (workspace.folder, workspace.top))
        version = next((read_text(pin) for pin in pins if pin.is_file()), "")
    if found := re.search(r"\b3\.\d+", version):
        return found[0]
    return interpreters.default_version(
        SpecifierSet(workspace.settings().get("project", {}).get("requires-python", ""))
    )


def _with_role(resolved: ResolvedPackage, index: str) -> ResolvedPackage:
    variant = re.search(r"/(cpu|xpu|cu\d+|rocm[\d.]+)/?$", index)
    if variant and resolved.package.name in TORCHS_OWN:
        return replace(resolved, package=replace(resolved.package, index=indexes.role_of(variant[1])))
    return resolved


def _with_build(version: str, target: Target) -> str:
    return version if "+" in version else label_on_pypi(version, target.platform)
