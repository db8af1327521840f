"""A locked package set as a file that pip and uv install."""

import logging
import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import tomlkit

from vendorbox.environment.resolving import indexes, unhashed
from vendorbox.environment.resolving.pylock import Compilation, ResolvedPackage
from vendorbox.environment.resolving.request import markers_of, url_to_fetch
from vendorbox.environment.wheel_tags import can_install, wheel_for
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import File, Package, PackageSet
from vendorbox.project.manifest.dependencies.places import IN_PROJECT, Places
from vendorbox.support.urls import without_credentials

log = logging.getLogger(__name__)

HEADER = "# Written by `vendorbox export`"


def file_in_project(package: Package) -> str | None:
    """The path from the project's folder of a package that is installed from there."""
    url = (package.url or "").partition("#")[0]
    return unquote(url.removeprefix(IN_PROJECT)) if url.startswith(IN_PROJECT) else None


def pip_options(locked: PackageSet) -> str:
    """The options that pip needs beside the exported file.

    pip would look for what is excluded or overridden, and for a folder's dependencies without their sources. No line in
    the file can tell it not to.
    """
    has_folders = any(package.folder for package in locked.packages)
    return "--no-deps " if locked.request.exclude or locked.request.overrides or has_folders else ""


def as_requirements(locked: PackageSet, root: Path, *, offline: bool = False) -> str:
    """A package set as a requirements.txt, with hashes if every package has them.

    A package from an index of the lab's own is named by its file's address, since pip cannot tie one package to an
    index, and might take a namesake from PyPI. Only that needs the network, and a file that uv.lock has no hash for.
    """
    locked = _with_all_hashes(locked, root, offline)
    hashless = [package.name for package in locked.packages if not any(file.sha256 for file in package.files)]
    if hashless:
        message = "the exported file has no hashes, since pip needs one for every package and there is none for %s"
        log.warning(message, ", ".join(hashless))
    if locked.request.exclude:
        log.warning("install the exported file with --no-deps, which keeps out %s", ", ".join(locked.request.exclude))
    elif locked.request.overrides:
        log.warning("install the exported file with --no-deps, since pip knows nothing of the overrides")
    lines = [_header(locked), f"#   pip install {pip_options(locked)}-r requirements.txt"]
    for package in locked.packages:
        # With --extra-index-url, uv would take NumPy from there too.
        if address := package.index and indexes.address_of(package.index):
            lines.append(f"--find-links {without_credentials(address)}/{package.name}/")
    for package in _with_own_addresses(locked, root, offline):
        hashes = [f"--hash=sha256:{file.sha256}" for file in package.files if not hashless]
        lines.append(" \\\n    ".join([_requirement(package), *hashes]))
    return "\n".join(lines) + "\n"


def _with_all_hashes(locked: PackageSet, root: Path, offline: bool) -> PackageSet:
    """uv.lock may lack hashes. Such a file is downloaded if the target would install it, and otherwise left out."""
    if locked.whereabouts is None:
        return locked
    addresses = locked.whereabouts.files

    def files_of(package: Package) -> Iterator[File]:
        has_wheel = wheel_for(package, locked.request) is not None
        for file in package.files:
            if file.sha256:
                yield file
            elif can_install(file.name, locked.request) or not (has_wheel or file.name.endswith(".whl")):
                yield File(file.name, unhashed.hash_of_download(addresses[file.name], root, offline=offline))

    return replace(locked, packages=tuple(replace(each, files=tuple(files_of(each))) for each in locked.packages))


def _with_own_addresses(locked: PackageSet, root: Path, offline: bool) -> Iterator[Package]:
    named = [each for each in locked.packages if (each.index or "").startswith(indexes.NAMED)]
    addresses = addresses_of(named, locked, root, offline)
    for package in locked.packages:
        if package in named:
            file = wheel_for(package, locked.request) or max(
                package.files, key=lambda each: not each.name.endswith(".whl")
            )
            if file.name not in addresses:
                raise _not_served(package)
            package = replace(package, url=addresses[file.name], files=(file,))
        yield package


def _requirement(package: Package) -> str:
    if path := package.folder or file_in_project(package):
        path = path if path.startswith(("/", "../")) else f"./{path}"
        return f"-e {shlex.quote(path)}" if package.editable else path
    return (
        f"{package.name} @ {without_credentials(package.url)}" if package.url else f"{package.name}=={package.version}"
    )


def as_pylock(locked: PackageSet, root: Path, folder: Path, *, offline: bool) -> str:
    """A package set as a pylock.toml that is to lie in `folder`.

    The lock has no addresses, so this machine's indexes are asked for them.
    """
    locked = _with_all_hashes(locked, root, offline)
    markers = markers_of(locked.request)
    entries = dict[str, dict[str, Any]]()
    for role in {package.index for package in locked.packages if package.index}:
        packages = [package for package in locked.packages if package.index == role]
        if known := locked.whereabouts:
            found, served_by = {each.name: ResolvedPackage(each, known.files) for each in packages}, known.indexes
        else:
            found, served_by = _look_up(packages, role, locked.request.python, root, offline)
        entries |= {each.name: _from_index(each, found[each.name], served_by.get(each.name)) for each in packages}
    entries |= {each.name: _from_url(each, root, folder) for each in locked.packages if each.url}
    entries |= {each.name: _from_folder(each, root, folder) for each in locked.packages if each.folder}
    document = {
        "lock-version": "1.0",
        "environments": [" and ".join(f"{key} == '{markers[key]}'" for key in ("sys_platform", "platform_machine"))],
        "requires-python": f"=={markers['python_version']}.*",
        "created-by": "vendorbox",
        "packages": [{"name": name, **entry} for name, entry in sorted(entries.items())],
    }
    return f"{_header(locked)}\n{tomlkit.dumps(document)}"


def addresses_of(packages: Sequence[Package], locked: PackageSet, root: Path, offline: bool) -> dict[str, str]:
    """The URLs of the files of some packages of a set, by file name."""
    if locked.whereabouts:
        return dict(locked.whereabouts.files)
    addresses: dict[str, str] = {}
    rounds: dict[tuple[str, int], list[Package]] = {}  # uv takes one version of a package at a time
    for place, package in enumerate(packages):
        if package.index:
            namesakes = sum(each.name == package.name for each in packages[:place])
            rounds.setdefault((package.index, namesakes), []).append(package)
    for (role, _), group in rounds.items():
        found, _served_by = _look_up(group, role, locked.request.python, root, offline)
        addresses |= {name: address for each in found.values() for name, address in each.addresses.items()}
    for package in packages:
        if package.url and package.files:
            path = file_in_project(package)
            address = Places(root).locate(path).as_uri() if path else url_to_fetch(package, root).partition("#")[0]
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
    named = indexes.named_index(role, root)
    pinned = [indexes.pinned_to_named(named, names)] if named else indexes.pinned_index(role, names)
    compilation = Compilation(
        pins, options, root, "looking up the locked files", offline, pinned=pinned, prefer=packages
    )
    locked_files = {file.name for each in packages for file in each.files}
    with indexes.reaching(role):
        found = unhashed.resolve(compilation, locked_files.__contains__)
    if pinned:
        return found, {} if named and named.is_flat else dict.fromkeys(names, pinned[0].address)
    annotated = compilation.listing("--emit-index-annotation")
    return found, dict(re.findall(r"(?m)^([\w.-]+)==.*\n\s+# from (https?://\S+)", annotated))


def _from_index(package: Package, found: ResolvedPackage, index: str | None) -> dict[str, Any]:
    files = [file for file in package.files if file in found.package.files]
    if not files or any(file.name in found.addresses for file in set(package.files).difference(files)):
        raise _not_served(package)
    entry: dict[str, Any] = {"version": package.version, **({"index": without_credentials(index)} if index else {})}
    wheels = tomlkit.array().multiline(True)
    for file in files:
        table = _file({"name": file.name, "url": without_credentials(found.addresses[file.name])}, file.sha256)
        if file.name.endswith(".whl"):
            wheels.append(table)
        else:
            entry["sdist"] = table
    return entry | ({"wheels": wheels} if wheels else {})


def _not_served(package: Package) -> VendorboxError:
    return VendorboxError(
        f"the index does not serve the files of {package.name} {package.version} that were locked",
        hint="check your mirror before you lock anew",
    )


def _from_folder(package: Package, root: Path, folder: Path) -> dict[str, Any]:
    path = Path(os.path.relpath(Places(root).locate(str(package.folder)), folder)).as_posix()
    return {"directory": _inline({"path": path, "editable": package.editable})}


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
