"""How uv is told where packages come from, and how its answer becomes a lock that holds in any clone.

For a folder, uv gets a *stand-in*: a project with its name and version alone. The folder's dependencies are among the
requirements already, with their sources applied. So no code runs, and the folder cannot choose the index of torch.
"""

import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from vendorbox.environment.resolving import indexes
from vendorbox.environment.resolving.pylock import PinnedIndex
from vendorbox.environment.resolving.request import SourcedRequirement
from vendorbox.errors import ManifestError
from vendorbox.project.lock import Package, Request
from vendorbox.project.manifest.dependencies.following import LocalPackage, with_url
from vendorbox.project.manifest.dependencies.sources import NamedIndex, sourced_names
from vendorbox.support.urls import without_credentials, without_revision


class Sourcing:
    """The requirements of one run of uv. Stand-ins are written into `scratch`.

    A package with a `spare` source gets a stand-in too. If that is in the answer, something needs the package.
    """

    def __init__(
        self,
        requirements: Sequence[SourcedRequirement],
        spare: Sequence[SourcedRequirement],
        request: Request,
        scratch: Path,
    ) -> None:
        self._requirements = [each for each in requirements if each.meets_conditions(request)]
        self._request = request
        self._scratch = scratch
        self._spare = [each for each in spare if each.applies_to(request)]
        self._sourced: dict[str, SourcedRequirement] = {}
        for each in self._requirements:
            if each.has_source and each.is_direct_on(request):
                self._add_source(each)
        self._dormant = {each.package for each in self._spare if each.has_source} - self._sourced.keys()

    def _add_source(self, new: SourcedRequirement) -> None:
        known = self._sourced.setdefault(new.package, new)
        if (known.source or new.source) and _place_of(known) != _place_of(new):
            message = f"{new.package} has two sources:\n  {known}\n  {new}"
            raise ManifestError(without_credentials(message), hint="give it one, under [tool.uv.sources]")
        if isinstance(new.source, LocalPackage) and new.source.editable:
            self._sourced[new.package] = new

    @property
    def has_folders(self) -> bool:
        """Whether uv's answer may name a folder: one of the lab's, or a stand-in."""
        return bool(self._dormant) or any(isinstance(each.source, LocalPackage) for each in self._sourced.values())

    def to_be_built(self) -> list[str]:
        """The packages whose folders uv builds to learn their versions or their dependencies."""
        local = {name: each.source for name, each in self._sourced.items() if isinstance(each.source, LocalPackage)}
        return [name for name, each in local.items() if each.folder and not _has_stand_in(each)]

    def not_for_uv_to_source(self, from_role: Collection[str]) -> list[str]:
        """The packages for which a folder that uv builds has sources, which are applied here instead.

        Not so those that are tied to an index, such as `from_role`: uv would pass over that tie too.
        """
        local = [self._sourced[name].source for name in self.to_be_built()]
        folders = [each.folder for each in local if isinstance(each, LocalPackage) and each.folder]
        names = {name for folder in folders for name in sourced_names(folder)}
        return sorted(name for name in names.difference(from_role) if not self._is_from_index(name))

    def requirements(self, role: str) -> list[str]:
        """The lines to resolve. `role` is the index of torch's own packages."""
        direct = [each for each in self._requirements if not each.is_constraint]
        return [
            self._with_address(each).line(role) for each in direct if not each.source or each.applies_to(self._request)
        ]

    def constraints(self, role: str) -> list[str]:
        """The bounds, but for those that a stand-in with no version could not meet."""
        unversioned = self._unversioned()
        bounds = [
            each.line(role) for each in self._requirements if each.is_constraint and each.package not in unversioned
        ]
        return bounds + [line for line in self._request.overrides if self._is_from_index(_name_in(line))]

    def overrides(self) -> list[str]:
        """The lab's overrides, and those by which a stand-in with no version meets any requirement.

        An override would take the place of a source too, so a package that has one keeps it.
        """
        lines = [line for line in self._request.overrides if _name_in(line) not in (*self._sourced, *self._dormant)]
        overridden = {_name_in(line) for line in self._request.overrides} | self._unversioned()
        for name, each in self._sourced.items():
            if name in overridden and each.requirement.url:
                lines.append(str(self._with_address(each).requirement))
        return lines + [f"{name} @ {self._stand_in(name, None)}" for name in sorted(self._dormant)]

    def pinned_indexes(self) -> list[PinnedIndex]:
        """The indexes that the sources name, each with its packages."""
        names: dict[NamedIndex, list[str]] = {}
        for name, each in self._sourced.items():
            if isinstance(each.source, NamedIndex):
                names.setdefault(each.source, []).append(name)
        return [indexes.pinned_to_named(index, packages) for index, packages in names.items()]

    def woken_by(self, resolved: Collection[str]) -> list[SourcedRequirement]:
        """The spare requirements that an answer has shown to be needed, with which uv must be asked again."""
        woken = []
        needed = sorted(self._dormant.intersection(resolved))
        for name in needed:  # which grows
            woken.append(next(each for each in self._spare if each.package == name and each.has_source))
            below = [each for each in self._spare if each.parent == name]
            woken += below
            needed += {each.package for each in below if each.has_source}.difference(needed)
        return woken

    def as_locked(self, resolved: Mapping[str, Package]) -> dict[str, Package]:
        """An answer, with the lab's paths in place of this machine's and of the stand-ins."""
        locked = {name: package for name, package in resolved.items() if package.folder != "."}
        for name in locked.keys() & self._sourced.keys():
            local = self._sourced[name].source
            if not isinstance(local, LocalPackage):
                continue
            if local.is_virtual:
                del locked[name]
            elif local.folder:
                locked[name] = Package(name, local.version, index=None, folder=local.path, editable=local.editable)
            else:
                locked[name] = replace(locked[name], url=self._sourced[name].requirement.url)
        return locked

    def _is_from_index(self, name: str) -> bool:
        return name in self._sourced and isinstance(self._sourced[name].source, NamedIndex)

    def _unversioned(self) -> set[str]:
        local = {name: each.source for name, each in self._sourced.items() if isinstance(each.source, LocalPackage)}
        return self._dormant | {name for name, each in local.items() if _has_stand_in(each) and not each.version}

    def _with_address(self, each: SourcedRequirement) -> SourcedRequirement:
        local = each.source
        if not isinstance(local, LocalPackage):
            return each
        if _has_stand_in(local):
            requirement = with_url(each.requirement, self._stand_in(each.package, local.version))
            requirement.extras = set()
        else:
            fragment = "".join(str(each.requirement.url).partition("#")[1:])
            requirement = with_url(each.requirement, local.place.as_uri() + fragment)
        return replace(each, requirement=requirement)

    def _stand_in(self, name: str, version: str | None) -> str:
        folder = self._scratch / hashlib.sha256(f"{name} {version}".encode()).hexdigest()[:12]
        folder.mkdir(exist_ok=True)
        text = f"[project]\nname = {json.dumps(name)}\nversion = {json.dumps(version or '0')}\n"
        (folder / "pyproject.toml").write_text(text, "utf-8")
        return folder.as_uri()


def _has_stand_in(local: LocalPackage) -> bool:
    """A folder whose version only a build can tell is built for that, unless uv would then follow its sources."""
    if local.folder is None or not local.is_stated:
        return False
    return bool(local.version or local.is_virtual or local.folder.workspace or sourced_names(local.folder))


def _place_of(each: SourcedRequirement) -> object:
    return each.source.place if isinstance(each.source, LocalPackage) else each.source or each.requirement.url


def _name_in(line: str) -> str:
    return canonicalize_name(Requirement(line).name)


def held_at_commits(
    requirements: Sequence[SourcedRequirement], request: Request, packages: Sequence[Package]
) -> list[SourcedRequirement]:
    """The requirements, with each one from git at the commit that `packages` have for it.

    That holds only where the `request` of those packages asked for the same revision.
    """
    asked = set(re.findall(r"@ (git\+\S+)", "\n".join([*request.requires, *request.optional, *request.sources])))
    locked = {each.name: each.url for each in packages if each.url and each.url.startswith("git+")}
    held = []
    for each in requirements:
        url = each.requirement.url or ""
        if each.package in locked and without_credentials(url) in asked:
            commit = locked[each.package].partition("#")[0].rpartition("@")[2]
            address, *fragment = url.partition("#")
            pinned = "".join([without_revision(address), "@", commit, *fragment])
            each = replace(each, requirement=with_url(each.requirement, pinned))
        held.append(each)
    return held
