"""`uv pip compile`, by way of the pylock.toml that it writes."""

import os
import tempfile
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from vendorbox import process
from vendorbox.environment.programs import uv
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import File, Package
from vendorbox.support.urls import without_credentials


@dataclass(frozen=True)
class ResolvedPackage:
    """A package as uv resolved it, with the URLs of its files."""

    package: Package
    addresses: Mapping[str, str]  # by file name; they never reach the lock


@dataclass(frozen=True)
class PinnedIndex:
    """An index that gives these packages, and no others."""

    role: str
    address: str
    packages: tuple[str, ...]
    settings: Mapping[str, Any] = field(default_factory=lambda: {"name": "vendorbox-torch"})  # as in [[tool.uv.index]]


def _as_pyproject(pinned: Sequence[PinnedIndex]) -> str:
    """A pyproject.toml that ties packages to their indexes.

    Only this format can say so: with `--index`, NumPy would come from there too.
    """
    import tomlkit  # which a sync with nothing to do does not load

    sources = {name: {"index": each.settings["name"]} for each in pinned for name in each.packages}
    entries = [{**each.settings, "url": each.address, "explicit": True, "default": False} for each in pinned]
    project = {"name": "vendorbox-request", "version": "0", "dependencies": list(sources)}
    return tomlkit.dumps({"project": project, "tool": {"uv": {"index": entries, "sources": sources}}})


def compile_requirements(
    requirements: Iterable[str],
    options: Sequence[str | Path],
    *,
    cwd: Path,
    doing: str,
    offline: bool,
    lists: Mapping[str, Iterable[str]] | None = None,
    source: PinnedIndex | None = None,
    named: Sequence[PinnedIndex] = (),
    takes_folders: bool = False,
    prefer: Iterable[Package] = (),
    env: process.Variables | None = None,
) -> dict[str, ResolvedPackage]:
    """Resolves requirements with uv, and gives the packages by name.

    `lists` are uv's options that take a file, such as `constraints`. The versions in `prefer` stay where they can.
    `source` is PyTorch's index, and `named` are the lab's own.
    """
    pinned = [source, *named] if source else named
    with tempfile.TemporaryDirectory(prefix="vendorbox-") as folder:
        scratch = Path(folder)
        inputs = {scratch / "requirements.in": "".join(f"{line}\n" for line in requirements)}
        output = scratch / "pylock.toml"
        if pinned:
            inputs[scratch / "pyproject.toml"] = _as_pyproject(pinned)
        for path, text in inputs.items():
            path.write_text(text, "utf-8")
        # uv keeps the versions that it finds in its output file, where it can.
        if kept := [f'[[packages]]\nname="{p.name}"\nversion="{p.version}"\n' for p in prefer if p.index]:
            output.write_text('lock-version = "1.0"\ncreated-by = "vendorbox"\n' + "".join(kept), "utf-8")
        arguments = ["pip", "compile", *inputs, "--output-file", output, "--generate-hashes", *options]
        uv.run([*arguments, *uv.list_options(scratch, lists or {})], cwd=cwd, doing=doing, offline=offline, env=env)
        entries = tomllib.loads(output.read_text("utf-8")).get("packages", [])
        folders = [entry for entry in entries if takes_folders and "directory" in entry]
        resolved = {entry["name"]: read_entry(entry, scratch, cwd) for entry in entries if entry not in folders}
        resolved |= {entry["name"]: read_folder(entry, scratch, cwd) for entry in folders}
    for index in pinned:
        for name in index.packages:
            if name in resolved:
                resolved[name] = replace(resolved[name], package=replace(resolved[name].package, index=index.role))
    return resolved


def read_entry(entry: dict[str, Any], base: Path, root: Path, *, may_lack_hashes: bool = False) -> ResolvedPackage:
    """One package of a pylock.toml in the folder `base`. With `may_lack_hashes`, a file without one has "" for it."""
    name = entry["name"]
    version = entry.get("version")
    if "directory" in entry:
        raise VendorboxError(
            f"the package {name} comes from a folder, which no lock can pin",
            hint="make that folder a box instead: `vendorbox add FOLDER`",
        )
    if vcs := entry.get("vcs"):
        url = f"git+{without_credentials(vcs['url'])}@{vcs['commit-id']}{_subdirectory(vcs)}"
        return ResolvedPackage(Package(name, version, index=None, url=url), {})
    files = []
    addresses = {}
    for file in [*entry.get("wheels", ()), *(entry[key] for key in ("sdist", "archive") if key in entry)]:
        address = file.get("url") or (base / file["path"]).resolve().as_uri()
        file_name = file.get("name") or unquote(urlsplit(address).path.rpartition("/")[2])
        sha256 = file.get("hashes", {}).get("sha256", "")
        if not (sha256 or may_lack_hashes):
            raise VendorboxError(f"the index gives no SHA-256 for {file_name}", hint="use an index that does")
        files.append(File(file_name, sha256))
        addresses[file_name] = address
    files.sort(key=lambda file: file.name)
    if "archive" in entry:
        url = without_credentials(addresses[files[0].name]) + _subdirectory(entry["archive"])
        url = url.replace(f"{root.as_uri()}/", "file://${PROJECT_ROOT}/", 1)  # uv fills it in again
        return ResolvedPackage(Package(name, version, index=None, url=url, files=tuple(files)), addresses)
    return ResolvedPackage(Package(name, version, files=tuple(files)), addresses)


def read_folder(entry: dict[str, Any], base: Path, root: Path) -> ResolvedPackage:
    """As `read_entry`, for a package that is a folder."""
    folder = Path(os.path.relpath(base / entry["directory"]["path"], root)).as_posix()
    editable = entry["directory"].get("editable", False)
    return ResolvedPackage(Package(entry["name"], None, index=None, folder=folder, editable=editable), {})


def _subdirectory(source: dict[str, Any]) -> str:
    return f"#subdirectory={source['subdirectory']}" if source.get("subdirectory") else ""
