"""A box's `build` and `patches`."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from vendorbox.errors import ManifestError
from vendorbox.project.tables import Table
from vendorbox.support.files import leaves_its_folder


@dataclass(frozen=True)
class SetupScript:
    """An entry of `build` that runs one of the box's own setup scripts."""

    setup: str
    args: tuple[str, ...]
    env: Mapping[str, str]
    skip: tuple[str, ...]
    needed: tuple[str, ...] | None = None  # the modules whose failure fails the build; None for all
    deferred: bool | None = None  # nothing is compiled yet. Never False, which would change the keys of stored builds


@dataclass(frozen=True)
class ListedExtension:
    """An entry of `build` that lists an extension's sources, in place of a script."""

    module: str
    sources: tuple[str, ...]
    include: tuple[str, ...]
    flags: tuple[str, ...]
    libraries: tuple[str, ...]
    cuda_sources: tuple[str, ...]
    cuda_flags: tuple[str, ...]


@dataclass(frozen=True)
class Build:
    """All that a box's `build` asks to have compiled."""

    setups: tuple[SetupScript, ...]
    listed: tuple[ListedExtension, ...]
    at_import: bool  # the box compiles by itself, and needs only the toolchain

    @property
    def compiles_nothing(self) -> bool:
        """Whether every entry is a script whose build is deferred."""
        return not (self.listed or self.at_import) and all(each.deferred for each in self.setups)

    def as_json(self) -> dict[str, Any]:
        """The fields, less those that are not set. Bundles store builds under a hash of this."""
        return asdict(self, dict_factory=lambda fields: {key: value for key, value in fields if value is not None})


@dataclass(frozen=True)
class Patch:
    """One of a box's patch files."""

    name: str  # as it is written
    file: Path

    def read(self) -> bytes:
        """The patch's bytes. A file that is missing is an error in the manifest."""
        if not self.file.is_file():
            raise ManifestError(f"there is no patch {self.file}", hint="restore it, or take it out of `patches`")
        return self.file.read_bytes()

    def digest(self) -> str:
        """The patch's hash, the same whichever line ends git checked it out with."""
        return hashlib.sha256(self.read().replace(b"\r\n", b"\n")).hexdigest()


def parse_patches(table: Table, folder: Path) -> tuple[Patch, ...]:
    """Parses a box's `patches`, whose paths start from `folder`."""
    names = _paths(table, "patches", "the project or the recipe")
    if len(set(names)) < len(names):
        raise table.error("patches", "names a patch twice", "list each once, in the order in which they apply")
    return tuple(Patch(name, folder / name) for name in names)


def parse_build(table: Table) -> Build | None:
    """Parses a box's `build`. None if there is nothing to build."""
    given = table.values.get("build", [])
    entries = [
        {"setup": each} if isinstance(each, str) else each for each in (given if type(given) is list else [given])
    ]
    if not all(isinstance(each, dict) for each in entries):
        raise table.error("build", f"must hold paths or tables, not {given!r}", 'write build = "setup.py"')
    setups = []
    listed = []
    at_import = False
    for entry in replace(table, values={"build": entries}).tables("build"):
        if "module" in entry or "sources" in entry:
            listed.append(_listed(entry))
        elif "at-import" in entry:
            entry.allow(["at-import"])
            at_import = at_import or entry.need("at-import", bool)
        else:
            setups.append(_setup(entry))
    return Build(tuple(setups), tuple(listed), at_import) if setups or listed or at_import else None


def _setup(table: Table) -> SetupScript:
    table.allow(["setup", "args", "env", "skip", "needed", "deferred", "module", "at-import"])
    script = path_inside(table, "setup", table.need("setup", str), "the box")
    variables = table.table("env")
    if not script.endswith(".py"):
        hint = 'for a Makefile or a shell script, list the sources: { module = "ops._C", sources = ["csrc/*.cu"] }'
        raise table.error("setup", f"is not a Python script: {script!r}", hint)
    for name in variables.values:
        if not name.isidentifier():
            raise variables.error(name, "is not a variable's name", 'write env = { NAME = "value" }')
    env = {name: variables.need(name, str) for name in variables.values}
    needed = table.strings("needed") if "needed" in table.values else None
    if both := sorted(set(table.strings("skip")).intersection(needed or ())):
        raise table.error("needed", f"names {both[0]}, which `skip` leaves out", "take it out of one of the two")
    deferred = table.get("deferred", bool) or None
    return SetupScript(script, table.strings("args"), env, table.strings("skip"), needed, deferred)


def _listed(table: Table) -> ListedExtension:
    table.allow(["module", "sources", "include", "flags", "libraries", "cuda"])
    module = table.need("module", str)
    cuda = table.table("cuda")
    cuda.allow(["sources", "flags"])
    if not all(part.isidentifier() and part.isascii() for part in module.split(".")):
        raise table.error("module", f"is not a module's name: {module!r}", 'give it as it is imported: "ops._C"')
    if not (table.strings("sources") or cuda.strings("sources")):
        raise table.error("sources", "is missing", 'add sources = ["csrc/*.cpp", "csrc/*.cu"]')
    return ListedExtension(
        module,
        _paths(table, "sources", "the box"),
        table.strings("include"),
        table.strings("flags"),
        table.strings("libraries"),
        _paths(cuda, "sources", "the box"),
        cuda.strings("flags"),
    )


def _paths(table: Table, key: str, what: str) -> tuple[str, ...]:
    return tuple(path_inside(table, key, path, what) for path in table.strings(key))


def path_inside(table: Table, key: str, text: str, what: str) -> str:
    """A key's path with forward slashes. Refuses one that leaves its folder, which `what` names in the error."""
    if leaves_its_folder(text) or "\0" in text:
        raise table.error(key, f"leaves {what}: {text!r}", "give a path from its top folder")
    return PureWindowsPath(text).as_posix()
