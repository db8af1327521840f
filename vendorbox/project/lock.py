"""vendorbox.lock: exactly what the lab gets. docs/reference/lock.md describes the format."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from vendorbox.errors import VendorboxError
from vendorbox.project.limits import LOCK_MIB
from vendorbox.project.manifest import origins
from vendorbox.project.manifest.boxes import is_valid_name
from vendorbox.project.manifest.origins import ArchiveOrigin, FolderOrigin, GitOrigin, Origin, PypiOrigin
from vendorbox.project.manifest.targets import Target, system_word
from vendorbox.project.tables import Table
from vendorbox.runtime.layout import LOCK
from vendorbox.support.files import leaves_its_folder, parse_toml, read_bounded
from vendorbox.support.urls import without_credentials

LOCK_VERSION = 1
FROM_UV = "uv"  # the `torch-index` of a request in a project that has joined its uv.lock

_FROM_PYPROJECT = ("overrides", "optional", "conflicts", "sources")  # a request's keys that only pyproject.toml fills
_REPAIR = (
    f"take the committed one with `git checkout HEAD -- {LOCK}`, which works during a merge too, and run "
    "`vendorbox lock`. If git has no good one, move this one away first: the boxes then keep their commits"
)


@dataclass(frozen=True)
class Submodule:
    """One of a git box's own submodules, at its pinned commit."""

    path: str  # from the box's top, at any depth
    url: str
    commit: str


@dataclass(frozen=True)
class File:
    """A file that is pinned by its hash."""

    name: str
    sha256: str


@dataclass(frozen=True)
class LfsFile:
    """A file of a git box that is kept in Git LFS."""

    name: str  # from the box's top
    sha256: str
    size: int


@dataclass(frozen=True)
class Pin:
    """What a box's origin came to."""

    origin: Origin
    commit: str | None = None
    submodules: tuple[Submodule, ...] = ()
    version: str | None = None
    file: File | None = None
    cures: tuple[str, ...] = ()
    patches: tuple[File, ...] = ()
    files: tuple[File, ...] = ()
    contents: str | None = None  # a digest of the commits' files; older locks have none
    skipped: tuple[str, ...] = ()  # the paths of the submodules that are left out
    lfs: tuple[str, ...] | None = None  # the patterns asked for; None if there is no LFS file, and in older locks
    lfs_files: tuple[LfsFile, ...] = ()  # those that the patterns match

    def __str__(self) -> str:
        return (self.commit or "")[:12] or self.version or (self.file.sha256[:12] if self.file else "")

    def answers(self, origin: Origin) -> bool:
        """Whether the pin was made for this origin, and so still holds."""
        if isinstance(origin, PypiOrigin) and self.file and origin.sha256 not in (None, self.file.sha256):
            return False
        return origin_keys(self.origin) == origin_keys(origin)

    def has_submodules_for(self, origin: Origin) -> bool:
        """Whether it leaves out just the submodules that the origin does."""
        return not isinstance(origin, GitOrigin) or self.skipped == origin.skipped

    def has_lfs_files_for(self, origin: Origin) -> bool:
        """Whether it takes just the LFS files that the origin asks for."""
        if not isinstance(origin, GitOrigin):
            return True
        return not self.lfs if origin.lfs is None else self.lfs == origin.lfs


@dataclass(frozen=True)
class Package:
    """One locked package, with the files that may be installed for it."""

    name: str
    version: str | None  # a package from git may not state one
    index: str | None = "pypi"  # a role, never an address
    url: str | None = None  # for `NAME @ URL`, in place of an index
    files: tuple[File, ...] = ()
    folder: str | None = None  # a path from the project, in place of both
    editable: bool = False
    only: tuple[str, ...] = ()  # the groups and extras that need it, as in `group:dev`, unless it is always needed


@dataclass(frozen=True)
class Request:
    """All that a resolve depends on. A package set is stale when this has changed."""

    target: Target
    python: str
    torch_index: str
    requires: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    build_constraints: tuple[str, ...] = ()
    against: str | None = None  # for a private set: a digest of the main set that it is the difference from
    overrides: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()  # what each group and extra requires
    conflicts: tuple[str, ...] = ()  # pairs of those
    sources: tuple[str, ...] = ()  # what the lines above do not say of folders, files and indexes


@dataclass(frozen=True)
class Alternative:
    """How a main set differs with some groups and extras that conflict with others."""

    parts: tuple[str, ...]
    torch: str | None
    packages: tuple[Package, ...]  # beside the set's, or in place of those of the same names
    without: tuple[str, ...] = ()


@dataclass(frozen=True)
class Whereabouts:
    """The addresses that uv.lock has. They never reach vendorbox.lock."""

    files: Mapping[str, str]  # by file name
    indexes: Mapping[str, str]  # by package


@dataclass(frozen=True)
class PackageSet:
    """The locked packages of one environment or one box, with the request that they answer."""

    request: Request
    packages: tuple[Package, ...]  # those that are always needed
    torch: str | None  # release and build: 2.14.1+cu130
    kind: str = "main"
    box: str | None = None  # for every kind but main
    as_of: str | None = None
    optional: tuple[Package, ...] = ()  # those that only some groups and extras need
    alternatives: tuple[Alternative, ...] = ()
    left_out: tuple[str, ...] = ()  # the groups and extras that the target cannot have
    whereabouts: Whereabouts | None = field(default=None, compare=False)  # for a set from uv.lock

    @property
    def every_package(self) -> list[Package]:
        """The packages of any choice of groups and extras. Of two with one name, the later is the usual one."""
        return [*(package for each in self.alternatives for package in each.packages), *self.packages, *self.optional]

    def with_parts(self, parts: Collection[str]) -> "PackageSet":
        """The set whose `packages` are those of an environment with these groups and extras."""
        if lacking := set(parts).intersection(self.left_out):
            kind, _, name = min(lacking).partition(":")
            raise VendorboxError(
                f"the {kind} `{name}` is not locked for target `{self.key[0]}`, which cannot have it",
                hint=f"run `vendorbox sync` without that {kind}. `vendorbox lock --upgrade` tries again, and says why",
            )
        contested = {part for each in self.alternatives for part in each.parts}.intersection(parts)
        chosen = next((each for each in self.alternatives if contested and contested.issubset(each.parts)), None)
        chosen = chosen or Alternative((), self.torch, ())
        packages = {each.name: each for each in (*self.packages, *self.optional, *chosen.packages)}
        needed = [each for each in packages.values() if not each.only or not set(each.only).isdisjoint(parts)]
        kept = tuple(sorted((each for each in needed if each.name not in chosen.without), key=lambda each: each.name))
        return replace(self, packages=kept, torch=chosen.torch, optional=(), alternatives=())

    @property
    def key(self) -> tuple[str, str, str]:
        """What tells the set from the lock's others: its target, its kind and its box."""
        return self.request.target.name, self.kind, self.box or ""

    @property
    def is_uvs(self) -> bool:
        """Whether it is read from uv.lock, and so never written into vendorbox.lock."""
        return self.kind == "main" and self.request.torch_index == FROM_UV


@dataclass(frozen=True)
class Lock:
    """The pin of every box, and the package sets of every target."""

    boxes: Mapping[str, Pin] = field(default_factory=dict)
    sets: tuple[PackageSet, ...] = ()

    @property
    def main_sets(self) -> list[PackageSet]:
        """The set of each target's shared environment."""
        return [each for each in self.sets if each.kind == "main"]

    def main_set(self, target: str) -> PackageSet | None:
        """The packages of a target's shared environment."""
        return next((each for each in self.sets if each.key == (target, "main", "")), None)

    def isolated_set(self, target: str, box: str) -> PackageSet | None:
        """The packages of an isolated box's own environment, on a target."""
        return next((each for each in self.sets if each.key == (target, "isolated", box)), None)

    def private_set(self, target: str, box: str) -> PackageSet | None:
        """A box's private packages, on a target."""
        return next((each for each in self.sets if each.key == (target, "private", box)), None)


def origin_keys(origin: Origin) -> dict[str, str | None]:
    """An origin as the lock writes it, without credentials."""
    match origin:
        case GitOrigin(url, rev):
            return {"git": without_credentials(url), "rev": rev}
        case PypiOrigin(requirement):
            return {"pypi": str(requirement)}
        case ArchiveOrigin(location, sha256):
            return {"archive": without_credentials(location), "sha256": sha256}
        case FolderOrigin(path):
            return {"path": path}


def format_lock(lock: Lock) -> str:
    """The text of a lock file, in a fixed order."""
    blocks = [f"# Written by vendorbox. Commit it; do not edit it.\nversion = {LOCK_VERSION}\n"]
    for name, pin in sorted(lock.boxes.items()):
        keys: dict[str, Any] = {**origin_keys(pin.origin), "commit": pin.commit, "release": pin.version}
        if pin.file:
            keys |= {"file": pin.file.name, "sha256": pin.file.sha256}
        keys["contents"] = pin.contents
        keys["cures"] = pin.cures
        keys["patches"] = [vars(patch) for patch in pin.patches]
        keys["files"] = [vars(file) for file in pin.files]
        keys["submodules"] = [vars(submodule) for submodule in pin.submodules]
        keys["skip-submodules"] = pin.skipped
        keys |= {"lfs": pin.lfs, "lfs-files": [vars(file) for file in pin.lfs_files]}
        block = _block(f"[boxes.{_value(name) if '.' in name else name}]", keys)
        blocks.append(block + ("lfs = false\n" if pin.lfs == () else ""))
    for each in sorted((each for each in lock.sets if not each.is_uvs), key=lambda each: each.key):
        request = each.request
        target = each.request.target
        keys = {"target": target.name, "kind": each.kind, "box": each.box, "python": request.python}
        keys |= {"torch": each.torch, "as-of": each.as_of, "left-out": each.left_out}
        blocks.append(_block("[[sets]]", keys))
        keys = {"platform": target.platform, "glibc": target.glibc, "macos": target.macos}
        keys |= {"gpus": target.gpus, "driver": target.driver}
        keys |= {"torch-index": request.torch_index, "requires": request.requires, "exclude": request.exclude}
        keys |= {"constraints": request.constraints, "build-constraints": request.build_constraints}
        keys |= {key: getattr(request, key) for key in ("against", *_FROM_PYPROJECT)}
        blocks.append(_block("[sets.request]", keys))
        blocks += _package_blocks("[[sets.packages]]", (*each.packages, *each.optional))
        for other in each.alternatives:
            keys = {"parts": other.parts, "torch": other.torch, "without": other.without}
            blocks.append(_block("[[sets.alternatives]]", keys))
            blocks += _package_blocks("[[sets.alternatives.packages]]", other.packages)
    return "\n".join(blocks)


def _package_blocks(header: str, packages: tuple[Package, ...]) -> list[str]:
    return [_block(header, {**vars(each), "files": [vars(file) for file in each.files]}) for each in packages]


def _block(header: str, keys: Mapping[str, Any]) -> str:
    return "".join([header + "\n", *(f"{key} = {_value(value)}\n" for key, value in keys.items() if value)])


def _value(value: Any) -> str:
    """A value as TOML, with one entry a line for the sake of diffs. A JSON string is a TOML string too, but for DEL."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[\n" + "".join(f"    {_value(item)},\n" for item in value) + "]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def read_lock(path: Path) -> Lock | None:
    """Reads a lock file. None if there is none."""
    return parse_lock(read_bounded(path, LOCK_MIB)) if path.exists() else None


def parse_lock(text: str) -> Lock:
    """Checks the text of a lock file, and gives what it says."""
    try:
        document = _LockTable(parse_toml(text, LOCK), LOCK)
    except VendorboxError as error:
        raise VendorboxError(error.message, hint=_REPAIR) from error
    version = document.need("version", int)
    if version > LOCK_VERSION:
        raise VendorboxError(
            f"{LOCK} has format version {version}, from a newer vendorbox; this one reads up to {LOCK_VERSION}",
            hint="upgrade vendorbox",
        )
    document.allow(["version", "boxes", "sets"])
    boxes = document.table("boxes")
    for name in boxes.values:
        if not is_valid_name(name):
            raise boxes.error(name, "is not a valid name", "")
    return Lock(
        {name: _parse_pin(boxes.table(name)) for name in boxes.values},
        tuple(_parse_set(table) for table in document.tables("sets")),
    )


class _LockTable(Table):
    """A table of the lock. Nobody edits that by hand, so its errors say how to restore it."""

    def error(self, key: str, problem: str, hint: str) -> VendorboxError:
        return VendorboxError(super().error(key, problem, hint).message, hint=_REPAIR)

    def allow(self, known: Any) -> None:
        if unknown := [key for key in self.values if key not in known]:
            raise VendorboxError(
                f"{LOCK} holds {self.name_of(unknown[0])}, which this release of vendorbox does not know",
                hint="upgrade vendorbox: a newer one wrote this lock",
            )


def _matching(table: Table, key: str, pattern: str) -> str:
    """A string that must have a certain form, since it reaches git's or uv's command line."""
    value = table.need(key, str)
    if not re.fullmatch(pattern, value):
        raise table.error(key, f"is not valid: {value!r}", "")
    return value


def _commit(table: Table) -> str:
    return _matching(table, "commit", "[0-9a-f]{40}|[0-9a-f]{64}")


def _file(table: Table, key: str) -> File:
    return File(_matching(table, key, r"[^/\\]+"), origins.parse_sha256(table))


def _parse_pin(table: Table) -> Pin:
    of_git = ["commit", "contents", "submodules", "lfs-files"]
    table.allow([*origins.KEYS, *of_git, "release", "file", "cures", "patches", "files"])
    stated = {key: value for key, value in table.values.items() if key != "sha256" or "archive" in table}
    origin = origins.parse_origin(replace(table, values=stated))
    patches, files = (
        tuple(File(each.need("name", str), origins.parse_sha256(each)) for each in table.tables(key))
        for key in ("patches", "files")
    )
    pin = Pin(origin, cures=table.strings("cures"), patches=patches, files=files)
    if isinstance(origin, GitOrigin):
        return replace(
            pin,
            commit=_commit(table),
            submodules=tuple(map(_parse_submodule, table.tables("submodules"))),
            contents=table.get("contents", str),
            skipped=origin.skipped,
            lfs=origin.lfs,
            lfs_files=tuple(map(_parse_lfs_file, table.tables("lfs-files"))),
        )
    if isinstance(origin, FolderOrigin):
        return pin
    version = _matching(table, "release", r"[\w.+!-]+") if isinstance(origin, PypiOrigin) else None
    return replace(pin, version=version, file=_file(table, "file"))


def _parse_submodule(table: Table) -> Submodule:
    table.allow(["path", "url", "commit"])
    return Submodule(_path_in_box(table, "path"), table.need("url", str), _commit(table))


def _parse_lfs_file(table: Table) -> LfsFile:
    table.allow(["name", "sha256", "size"])
    return LfsFile(_path_in_box(table, "name"), origins.parse_sha256(table), table.need("size", int))


def _path_in_box(table: Table, key: str) -> str:
    path = table.need(key, str)
    if leaves_its_folder(path):
        raise table.error(key, "leaves the box", "")
    return path


def _parse_set(table: Table) -> PackageSet:
    table.allow(
        ["target", "kind", "box", "python", "torch", "as-of", "left-out", "request", "packages", "alternatives"]
    )
    asked = table.table("request")
    lists = ["requires", "exclude", "constraints", "build-constraints"]
    asked.allow(["platform", "glibc", "macos", "gpus", "driver", "torch-index", "against", *lists, *_FROM_PYPROJECT])
    target = Target(
        table.need("target", str),
        asked.need("platform", str),
        system_word(asked, "glibc"),
        system_word(asked, "macos"),
        asked.strings("gpus"),
        system_word(asked, "driver"),
    )
    python = _matching(table, "python", r"3[.\d]+")
    requires, exclude, constraints, for_builds = (tuple(map(without_credentials, asked.strings(k))) for k in lists)
    index = asked.need("torch-index", str)
    against = asked.get("against", str)
    stated = {key: asked.strings(key) for key in _FROM_PYPROJECT}
    packages = list(map(_parse_package, table.tables("packages")))
    return PackageSet(
        Request(target, python, index, requires, exclude, constraints, for_builds, against, **stated),
        tuple(each for each in packages if not each.only),
        torch=table.get("torch", str),
        kind=_matching(table, "kind", "main|private|isolated|build"),
        box=table.get("box", str),
        as_of=table.get("as-of", str),
        optional=tuple(each for each in packages if each.only),
        alternatives=tuple(map(_parse_alternative, table.tables("alternatives"))),
        left_out=table.strings("left-out"),
    )


def _parse_alternative(table: Table) -> Alternative:
    table.allow(["parts", "torch", "without", "packages"])
    packages = tuple(map(_parse_package, table.tables("packages")))
    return Alternative(table.strings("parts"), table.get("torch", str), packages, table.strings("without"))


def _parse_package(table: Table) -> Package:
    table.allow(["name", "version", "index", "url", "files", "folder", "editable", "only"])
    url = _matching(table, "url", r"[a-z+]+://\S+") if "url" in table else None
    folder = _matching(table, "folder", r".+") if "folder" in table else None
    return Package(
        _matching(table, "name", r"[a-z0-9][a-z0-9-]*"),
        _matching(table, "version", r"[\w.+!-]+") if "version" in table or not (url or folder) else None,
        index=None if url or folder else _matching(table, "index", r"pypi|pytorch/[a-z0-9][a-z0-9.]*|named/\w[\w.-]*"),
        url=url,
        files=tuple(_file(file, "name") for file in table.tables("files")),
        folder=folder,
        editable=bool(table.get("editable", bool)),
        only=table.strings("only"),
    )
