"""`[tool.uv.sources]`: where a dependency comes from, if not from the default index."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.markers import InvalidMarker, Marker
from packaging.utils import canonicalize_name

from vendorbox.project.manifest.dependencies.folders import PackageFolder
from vendorbox.project.manifest.dependencies.parts import extra_part, group_part
from vendorbox.project.manifest.dependencies.places import joined, path_in
from vendorbox.project.tables import Table
from vendorbox.support.urls import is_url

_KINDS = {
    "git": ("rev", "tag", "branch", "subdirectory", "lfs"),
    "url": ("subdirectory",),
    "path": ("editable", "package"),
    "workspace": ("editable",),
    "index": (),
}


@dataclass(frozen=True)
class NamedIndex:
    """An entry of `[[tool.uv.index]]`."""

    name: str
    address: str
    settings: Mapping[str, Any] = field(compare=False)  # the entry as it is written

    @property
    def is_flat(self) -> bool:
        """Whether it is one list of files, as for pip's --find-links."""
        return self.settings.get("format") == "flat"


@dataclass(frozen=True)
class PathSource:
    """A package's folder, wheel or source archive."""

    path: Path
    is_absolute: bool = False  # as it was written
    editable: bool = False
    is_package: bool | None = None  # False takes only its dependencies


@dataclass(frozen=True)
class Source:
    """One source of a dependency, and when it applies."""

    place: str | PathSource | NamedIndex  # a string is a URL
    marker: Marker | None
    part: str | None  # the one group or extra that it is for


def sources_of(name: str, folder: PackageFolder) -> list[Source]:
    """The sources that a folder gives a dependency, or else those that its workspace does."""
    for holder in filter(None, (folder, folder.workspace)):
        table = holder.uv.table("sources")
        for key, value in table.values.items():
            if canonicalize_name(key) == name:
                entries = table.tables(key) if isinstance(value, list) else [table.table(key)]
                return [_parse(name, entry, holder) for entry in entries]
    if folder.workspace and name in folder.workspace.members:  # uv asks for the entry, and never takes a namesake
        return [Source(PathSource(folder.workspace.members[name].path, editable=True), None, None)]
    return []


def sourced_names(folder: PackageFolder) -> list[str]:
    """The packages to which a folder or its workspace gives a source."""
    holders = filter(None, (folder, folder.workspace))
    return sorted({canonicalize_name(key) for holder in holders for key in holder.uv.table("sources").values})


def _parse(name: str, entry: Table, holder: PackageFolder) -> Source:
    kind = next((key for key in _KINDS if key in entry), None)
    if kind is None:
        raise entry.error("", "names no source", f"give it one of {', '.join(_KINDS)}")
    entry.allow([kind, *_KINDS[kind], "marker", "extra", "group"])
    extra, group = entry.get("extra", str), entry.get("group", str)
    part = extra_part(extra) if extra else group_part(group) if group else None
    try:
        marker = Marker(entry.need("marker", str)) if "marker" in entry else None
    except InvalidMarker as error:
        raise entry.error("marker", "is not valid", "write one such as \"sys_platform == 'linux'\"") from error
    match kind:
        case "path":
            return Source(_path(entry, holder), marker, part)
        case "workspace":
            return Source(_member(name, entry, holder), marker, part)
        case "index":
            return Source(_index(entry, holder), marker, part)
    return Source(_url(entry, kind), marker, part)


def _url(entry: Table, kind: str) -> str:
    url = entry.need(kind, str)
    if not is_url(url):
        raise entry.error(kind, "is not a URL", "write https://HOST/…, or ssh://git@HOST/… for git@HOST:…")
    if entry.get("lfs", bool):
        raise entry.error("lfs", "cannot be kept in the lock", "leave it out, and set UV_GIT_LFS=1")
    revisions = [entry.need(key, str) for key in ("rev", "tag", "branch") if key in entry]
    if len(revisions) > 1:
        raise entry.error("", "has more than one of rev, tag and branch", "keep one")
    if kind == "git":
        url = "@".join([f"git+{url.removeprefix('git+')}", *revisions])
    subdirectory = entry.get("subdirectory", str)
    return (f"{url}#subdirectory={subdirectory}" if subdirectory else url).replace(" ", "%20")


def _path(entry: Table, holder: PackageFolder) -> PathSource:
    written = entry.need("path", str)
    written = (written.startswith("file:") and path_in(written)) or written
    path = joined(holder.path, written)
    editable = entry.get("editable", bool)
    if editable is None:
        editable = holder.workspace is not None and path in holder.workspace.member_paths
    return PathSource(path, os.path.isabs(written), editable, entry.get("package", bool))


def _member(name: str, entry: Table, holder: PackageFolder) -> PathSource:
    members = holder.workspace.members if holder.workspace else {}
    if not entry.need("workspace", bool) or name not in members:
        raise entry.error("", "is no member of the workspace", "list its folder in tool.uv.workspace.members")
    return PathSource(members[name].path, editable=entry.get("editable", bool) is not False)


def _index(entry: Table, holder: PackageFolder) -> NamedIndex:
    name = entry.need("index", str)
    for folder in filter(None, (holder, holder.workspace)):
        for table in folder.uv.tables("index"):
            if table.get("name", str) == name:
                url = table.need("url", str)
                address = url if is_url(url) else folder.places.find(joined(folder.path, url)).as_uri()
                return NamedIndex(name, address, table.values)
    raise entry.error("index", f"names `{name}`, which is not defined", "add it under [[tool.uv.index]]")
