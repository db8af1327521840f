"""`uv pip compile`, by way of the pylock.toml that it writes."""

import json
import tempfile
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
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

    def as_pyproject(self) -> str:
        """A pyproject.toml that ties the packages to the index.

        Only this format can say so: with `--index`, NumPy would come from there too.
        """
        sources = "".join(f'{name}.index = "torch"\n' for name in self.packages)
        return (
            f'[project]\nname = "vendorbox-request"\nversion = "0"\ndependencies = {json.dumps(self.packages)}\n'
            f'[[tool.uv.index]]\nname = "torch"\nurl = {json.dumps(self.address)}\nexplicit = true\n'
            f"[tool.uv.sources]\n{sources}"
        )


def compile_requirements(
    requirements: Iterable[str],
    options: Sequence[str | Path],
    *,
    cwd: Path,
    doing: str,
    offline: bool,
    lists: Mapping[str, Iterable[str]] | None = None,
    source: PinnedIndex | None = None,
    prefer: Iterable[Package] = (),
    env: process.Variables | None = None,
) -> dict[str, ResolvedPackage]:
    """Resolves requirements with uv, and gives the packages by name.

    `lists` are uv's options that take a file, such as `constraints`. The versions in `prefer` stay where they can.
    """
    with tempfile.TemporaryDirectory(prefix="vendorbox-") as folder:
        scratch = Path(folder)
        inputs = {scratch / "requirements.in": "".join(f"{line}\n" for line in requirements)}
        output = scratch / "pylock.toml"
        if source:
            inputs[scratch / "pyproject.toml"] = source.as_pyproject()
        for path, text in inputs.items():
            path.write_text(text, "utf-8")
        # uv keeps the versions that it finds in its output file, where it can.
        if kept := [f'[[packages]]\nname="{p.name}"\nversion="{p.version}"\n' for p in prefer if p.index]:
            output.write_text('lock-version = "1.0"\ncreated-by = "vendorbox"\n' + "".join(kept), "utf-8")
        arguments = ["pip", "compile", *inputs, "--output-file", output, "--generate-hashes", *options]
        uv.run([*arguments, *uv.list_options(scratch, lists or {})], cwd=cwd, doing=doing, offline=offline, env=env)
        entries = tomllib.loads(output.read_text("utf-8")).get("packages", [])
        resolved = {entry["name"]: _read_entry(entry, scratch, cwd) for entry in entries}
    if source:
        for name in source.packages:
            if name in resolved:
                resolved[name] = replace(resolved[name], package=replace(resolved[name].package, index=source.role))
    return resolved


def _read_entry(entry: dict[str, Any], base: Path, root: Path) -> ResolvedPackage:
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
        if "sha256" not in file.get("hashes", {}):
            raise VendorboxError(f"the index gives no SHA-256 for {file_name}", hint="use an index that does")
        files.append(File(file_name, file["hashes"]["sha256"]))
        addresses[file_name] = address
    files.sort(key=lambda file: file.name)
    if "archive" in entry:
        url = without_credentials(addresses[files[0].name]) + _subdirectory(entry["archive"])
        url = url.replace(f"{root.as_uri()}/", "file://${PROJECT_ROOT}/", 1)  # uv fills it in again
        return ResolvedPackage(Package(name, version, index=None, url=url, files=tuple(files)), addresses)
    return ResolvedPackage(Package(name, version, files=tuple(files)), addresses)


def _subdirectory(source: dict[str, Any]) -> str:
    return f"#subdirectory={source['subdirectory']}" if source.get("subdirectory") else ""
