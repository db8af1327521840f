"""Follows a project's dependencies to their sources, and through the folders among those."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from vendorbox.errors import ManifestError
from vendorbox.project.manifest.dependencies.folders import BUILD_FILES, PackageFolder
from vendorbox.project.manifest.dependencies.parts import Parts, extra_part, in_words
from vendorbox.project.manifest.dependencies.places import as_url, joined, path_in
from vendorbox.project.manifest.dependencies.requirement_files import Declared
from vendorbox.project.manifest.dependencies.sources import NamedIndex, PathSource, sourced_names, sources_of
from vendorbox.runtime.edits import content_hash

TORCHS_OWN = ("torch", "torchvision", "torchaudio")

Conditions = frozenset[tuple[Marker, bool]]  # markers, each with the value that it must have


@dataclass(frozen=True)
class LocalPackage:
    """A package in a folder or a file of this machine's."""

    path: str  # as the lock keeps it: from the project, unless it lies outside and was written as absolute
    place: Path  # where it is read
    editable: bool = False
    folder: PackageFolder | None = None  # None for a file, and where nothing is
    is_virtual: bool = False  # only its dependencies are installed

    @property
    def version(self) -> str | None:
        """The version that its pyproject.toml states."""
        return self.folder.project.get("version", str) if self.folder else None

    @property
    def is_there(self) -> bool:
        """Whether its path leads to a package."""
        return self.folder is not None or self.place.is_file()

    @property
    def is_stated(self) -> bool:
        """Whether it is a folder whose dependencies are known without building it."""
        return self.folder is not None and self.folder.requires is not None and self.folder.extras is not None

    @cached_property
    def description(self) -> str:
        """All but its stated dependencies that a resolve depends on."""
        if self.folder is None:
            return content_hash(str(self.place.resolve()))[:16] if self.place.is_file() else "missing"
        kind = "dependencies" if self.is_virtual else "editable" if self.editable else "folder"
        words = [kind, self.version, not self.is_stated and self.folder.digest()]
        return " ".join(word for word in words if word)


@dataclass(frozen=True)
class Dependency:
    """A requirement with its source applied."""

    who: str
    requirement: Requirement
    source: LocalPackage | NamedIndex | None = None  # a URL stands in the requirement
    conditions: Conditions = frozenset()  # beside the requirement's own marker
    part: str | None = None  # the group or extra that needs it
    parent: str | None = None  # the package in a folder that always needs it


class Dependencies:
    """All that the lab's project depends on. Each question reads the files once."""

    def __init__(self, root: PackageFolder) -> None:
        self.root = root
        self.parts = Parts(root)

    @cached_property
    def required(self) -> list[Dependency]:
        """What it always needs. The root of a workspace that is no project itself needs every member."""
        declared = self.root.requires or [Declared(Requirement(name)) for name in self._members_of_bare_root()]
        return list(_Walk(self.root, None).through(self.root, declared))

    def _members_of_bare_root(self) -> list[str]:
        return [] if self.root.name else list(self.root.members)

    @cached_property
    def optional(self) -> list[Dependency]:
        """What each group and extra adds."""
        found: list[Dependency] = []
        for part in self.parts.stated:
            walk = _Walk(self.root, part)
            waiting = [part]
            for name in waiting:  # which grows
                found += walk.through(self.root, self.parts.stated[name].declared, within=name)
                waiting += [other for other in self.parts.stated[name].includes if other not in waiting]
        return found

    @cached_property
    def spare(self) -> list[Dependency]:
        """The other packages that have a source. If a box or a package needs one, it is to come from there."""
        taken: set[str] = {
            canonicalize_name(each.requirement.name) for each in self.required if each.requirement.url or each.source
        }
        local = [each.source for each in (*self.required, *self.optional) if isinstance(each.source, LocalPackage)]
        unstated = [each.folder for each in local if each.folder and not each.is_stated]  # which may need any of theirs
        walk = _Walk(self.root, None)
        walked: list[Dependency] = []
        for folder in (self.root, *unstated):
            names = [name for name in sourced_names(folder) if name not in taken]
            taken.update(names)
            walked += walk.through(folder, [Declared(Requirement(name)) for name in names], is_certain=False)
        return [each for each in walked if each.parent or each.source or each.requirement.url]

    @cached_property
    def overrides(self) -> tuple[Requirement, ...]:
        """What replaces every other requirement on the same packages."""
        return (self.root.workspace or self.root).uv.requirements("override-dependencies")

    @property
    def torchs_own_with_index(self) -> list[str]:
        """Those of torch's own packages whose source is an index, which is not followed."""
        sources = {name: sources_of(name, self.root) for name in TORCHS_OWN}
        return [name for name in sources if any(isinstance(each.place, NamedIndex) for each in sources[name])]

    @property
    def all(self) -> list[Dependency]:
        """The required, the optional and the spare ones."""
        return [*self.required, *self.optional, *self.spare]

    @property
    def local_packages(self) -> list[LocalPackage]:
        """Every folder and file among them, once."""
        return list(
            {each.source.path: each.source for each in self.all if isinstance(each.source, LocalPackage)}.values()
        )

    def index_named(self, name: str) -> NamedIndex:
        """The index that a source calls by this name."""
        found = {each.source for each in self.all if isinstance(each.source, NamedIndex) and each.source.name == name}
        if len(found) != 1:
            problem = f"{len(found)} indexes named `{name}`" if found else f"no index named `{name}`"
            raise ManifestError(f"the sources in pyproject.toml use {problem}", hint="give each index one name")
        return found.pop()


class _Walk:
    """One walk from the lab's project, for one part. It enters each folder once, so a circle ends."""

    def __init__(self, root: PackageFolder, part: str | None) -> None:
        self._root = root
        self._part = part
        self._seen: set[tuple[Path, str | None, Conditions]] = {(root.path, None, frozenset())}

    def through(
        self,
        folder: PackageFolder,
        declared: Iterable[Declared],
        conditions: Conditions = frozenset(),
        within: str | None = None,
        *,
        is_certain: bool = True,
    ) -> Iterator[Dependency]:
        """What some lines of a folder's pyproject.toml come to. They stand `within` that part of it.

        Unless it `is_certain`, the folder only may need them.
        """
        who = f"{in_words(within)} of {folder.file}" if within else folder.file
        parent = folder.name if is_certain and not within and folder is not self._root else None
        for requirement, editable in declared:
            name = canonicalize_name(requirement.name)
            plain = Dependency(who, requirement, None, conditions, self._part, parent)
            if name in (folder.name, self._root.name):
                yield from self._into(folder if name == folder.name else self._root, plain)
            elif name == "vendorbox":  # which `sync` provides
                continue
            elif requirement.url and (path := path_in(requirement.url)) is not None:
                source = PathSource(joined(folder.path, path), Path(path).is_absolute(), editable)
                yield from self._from_path(plain, source)
            else:
                yield from self._from_sources(plain, folder, within)

    def _from_sources(self, plain: Dependency, folder: PackageFolder, within: str | None) -> Iterator[Dependency]:
        name = canonicalize_name(plain.requirement.name)
        sources = [each for each in sources_of(name, folder) if each.part in (None, within)]
        conditions = plain.conditions
        for source in sorted(sources, key=lambda each: each.part is None):
            if name in TORCHS_OWN and isinstance(source.place, NamedIndex):
                continue  # the target decides on their build
            sourced = replace(plain, conditions=conditions | {(source.marker, True)} if source.marker else conditions)
            if isinstance(source.place, PathSource):
                yield from self._from_path(sourced, source.place)
            elif isinstance(source.place, NamedIndex):
                yield replace(sourced, source=source.place)
            else:
                yield replace(sourced, requirement=with_url(plain.requirement, source.place))
            if source.marker is None:
                return
            conditions |= {(source.marker, False)}
        yield replace(plain, conditions=conditions)

    def _from_path(self, plain: Dependency, source: PathSource) -> Iterator[Dependency]:
        places = self._root.places
        is_absolute = source.is_absolute and not source.path.is_relative_to(places.origin)
        path = source.path.as_posix() if is_absolute else places.from_project(source.path)
        local = LocalPackage(path, places.find(source.path))
        if any(places.find(source.path / name).is_file() for name in BUILD_FILES):
            folder = PackageFolder(source.path, places)
            if folder.name not in (None, canonicalize_name(plain.requirement.name)):
                message = f"{plain.who} takes {plain.requirement.name} from {path}, which holds {folder.name}"
                raise ManifestError(message, hint="correct the name or the path")
            is_package = folder.uv.get("package", bool) if source.is_package is None else source.is_package
            local = replace(local, editable=source.editable, folder=folder, is_virtual=is_package is False)
        subdirectory = "".join((plain.requirement.url or "").partition("#subdirectory=")[1:])
        yield replace(plain, requirement=with_url(plain.requirement, as_url(path) + subdirectory), source=local)
        if local.folder:
            yield from self._into(local.folder, plain)

    def _into(self, folder: PackageFolder, asker: Dependency) -> Iterator[Dependency]:
        marker = asker.requirement.marker
        conditions = asker.conditions | {(marker, True)} if marker else asker.conditions
        for extra in (None, *sorted(map(canonicalize_name, asker.requirement.extras))):
            if self._seen.isdisjoint((folder.path, extra, each) for each in (conditions, frozenset())):
                self._seen.add((folder.path, extra, conditions))
                declared = (folder.extras or {}).get(extra) if extra else folder.requires
                yield from self.through(folder, declared or (), conditions, extra and extra_part(extra))


def with_url(requirement: Requirement, url: str) -> Requirement:
    """The requirement with a URL in place of its versions."""
    changed = copy.copy(requirement)
    changed.specifier = SpecifierSet()
    changed.url = url
    return changed
