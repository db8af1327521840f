"""A locked package set as a file that pip and uv install."""

import logging
import os
import re
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import tomlkit

from vendorbox.environment.programs import uv
from vendorbox.environment.resolving import indexes
from vendorbox.environment.resolving.pylock import ResolvedPackage, compile_requirements
from vendorbox.environment.resolving.request import markers_of, url_to_fetch
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Package, PackageSet
from vendorbox.support.urls import without_credentials

log = logging.getLogger(__name__)

HEADER = "# Written by `vendorbox export`"

_IN_PROJECT = "file://${PROJECT_ROOT}/"


def file_in_project(package: Package) -> str | None:
    """The path from the project's folder of a package that is installed from there."""
    url = (package.url or "").partition("#")[0]
    return unquote(url.removeprefix(_IN_PROJECT)) if url.startswith(_IN_PROJECT) else None


def pip_options(locked: PackageSet) -> str:
    """The options that pip needs beside the exported file.

    pip would look for what is excluded, and no line in the file can tell it not to.
    """
    return "--no-deps " if locked.request.exclude else ""


def as_requirements(locked: PackageSet) -> str:
    """A package set as a requirements.txt, with hashes if every package has them. Writing it needs no network."""
    unhashed = [package.name for package in locked.packages if not package.files]
    if unhashed:
        log.warning("pip takes hashes for all or none, and %s comes from git, so there are none", ", ".join(unhashed))
    if pip_options(locked):
        log.warning("install it with --no-deps, which keeps out %s", ", ".join(locked.request.exclude))
    lines = [_header(locked), f"#   pip install {pip_options(locked)}-r requirements.txt"]
    for package in locked.packages:
        # With --extra-index-url, uv would take NumPy from there too.
        if address := package.index and indexes.address_of(package.index):
            lines.append(f"--find-links {without_credentials(address)}/{package.name}/")
    for package in locked.packages:
        hashes = [f"--hash=sha256:{file.sha256}" for file in package.files if not unhashed]
        lines.append(" \\\n    ".join([_requirement(package), *hashes]))
    return "\n".join(lines) + "\n"


def _requirement(package: Package) -> str:
    if path := file_in_project(package):
        return f"./{path}"
    return (
        f"{package.name} @ {without_credentials(package.url)}" if package.url else f"{package.name}=={package.version}"
    )


def as_pylock(locked: PackageSet, root: Path, folder: Path, *, offline: bool) -> str:
    """A package set as a pylock.toml that is to lie in `folder`.

    The lock has no addresses, so this machine's indexes are asked for them.
    """
    markers = markers_of(locked.request)
    entries = dict[str, dict[str, Any]]()
    for role in {package.index for package in locked.packages if package.index}:
        packages = [package for package in locked.packages if package.index == role]
        found, served_by = _look_up(packages, role, locked.request.python, root, offline)
        entries |= {each.name: _from_index(each, found[each.name], served_by.get(each.name)) for each in packages}
    entries |= {each.name: _from_url(each, root, folder) for each in locked.packages if each.url}
    document = {
        "lock-version": "1.0",
        "environments": [" and ".join(f"{key} == '{markers[key]}'" for key in ("sys_platform", "platform_machine"))],
        "requires-python": f"=={markers['python_version']}.*",
        "created-by": "vendorbox",
        "packages": [{"name": name, **entry} for name, entry in sorted(entries.items())],
    }
    return f"{_header(locked)}\n{tomlkit.dumps(document)}"


def addresses_of(packages: Sequence[Package], python: str, root: Path, offline: bool) -> dict[str, str]:
    """The URLs of these packages' files, by file name."""
    addresses: dict[str, str] = {}
    for role in {package.index for package in packages if package.index}:
        found, _ = _look_up([package for package in packages if package.index == role], role, python, root, offline)
        addresses |= {name: address for each in found.values() for name, address in each.addresses.items()}
    for package in packages:
        if package.url and package.files:
            path = file_in_project(package)
            address = (root / path).as_uri() if path else url_to_fetch(package, root).partition("#")[0]
            addresses[package.files[0].name] = address
    return addresses


def _header(locked: PackageSet) -> str:
    request = locked.request
    return f"{HEADER} for target {request.target.name}: Python {request.python} on {request.target.platform}"


def _look_up(
    packages: Sequence[Package], role: str, python: str, root: Path, offline: bool
) -> tuple[dict[str, ResolvedPackage], Mapping[str, str]]:
    """Asks for the files of these packages, and the index of each.

    Without that, uv would not find the wheels that it has cached.
    """
    pins = [f"{each.name}=={each.version}" for each in packages]
    names = [each.name for each in packages]
    options = ["--no-deps", "--universal", "--python", sys.executable, "--python-version", python]
    source = indexes.pinned_index(role, names)
    doing = "looking up the locked files"
    with indexes.reaching(role):
        found = compile_requirements(pins, options, source=source, cwd=root, doing=doing, offline=offline)
    if source:
        return found, dict.fromkeys(names, source.address)
    with tempfile.TemporaryDirectory(prefix="vendorbox-") as scratch:
        listing = Path(scratch, "requirements.in")
        listing.write_text("\n".join(pins), "utf-8")
        arguments = ["pip", "compile", str(listing), *options, "--emit-index-annotation", "--no-annotate"]
        annotated = uv.run(arguments, cwd=root, doing=doing, offline=offline)
    return found, dict(re.findall(r"(?m)^([\w.-]+)==.*\n\s+# from (https?://\S+)", annotated))


def _from_index(package: Package, found: ResolvedPackage, index: str | None) -> dict[str, Any]:
    files = [file for file in package.files if file in found.package.files]
    if not files or any(file.name in found.addresses for file in set(package.files).difference(files)):
        raise VendorboxError(
            f"the index does not serve the files of {package.name} {package.version} that were locked",
            hint="check your mirror before you lock anew",
        )
    entry: dict[str, Any] = {"version": package.version, **({"index": without_credentials(index)} if index else {})}
    wheels = tomlkit.array().multiline(True)
    for file in files:
        table = _file({"name": file.name, "url": without_credentials(found.addresses[file.name])}, file.sha256)
        if file.name.endswith(".whl"):
            wheels.append(table)
        else:
            entry["sdist"] = table
    return entry | ({"wheels": wheels} if wheels else {})


def _from_url(package: Package, root: Path, folder: Path) -> dict[str, Any]:
    url, _, subdirectory = without_credentials(str(package.url)).partition("#subdirectory=")
    inside = {"subdirectory": subdirectory} if subdirectory else {}
    if not package.files:
        repo, _, commit = url.removeprefix("git+").rpartition("@")
        return {"vcs": _inline({"type": "git", "url": repo, "commit-id": commit, **inside})}
    path = file_in_project(package)
    place = {"path": Path(os.path.relpath(root / path, folder)).as_posix()} if path else {"url": url}
    return {"version": package.version, "archive": _file(place | inside, package.files[0].sha256)}


def _file(keys: Mapping[str, str], sha256: str) -> object:
    return _inline({**keys, "hashes": _inline({"sha256": sha256})})


def _inline(keys: Mapping[str, object]) -> object:
    table = tomlkit.inline_table()
    table.update(keys)
    return table
