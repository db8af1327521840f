"""What the boxes ask of uv, and the lines of pyproject.toml that say it."""

import codecs
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from vendorbox.environment.resolving.request import (
    SourcedRequirement,
    build_constraints,
    excluded_packages,
    platform_marker,
    sourced_requirements,
)
from vendorbox.environment.uv_project.lock_file import needed_by_the_lab
from vendorbox.environment.uv_project.marked_lines import Keys, MarkedText
from vendorbox.environment.uv_project.workspace import GROUP, Workspace, as_list, package_in
from vendorbox.hardware.facts import COMPANIONS
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.pyproject import PYPROJECT
from vendorbox.project.selection import DEV
from vendorbox.support.files import decode, parse_toml

_GROUP = ("dependency-groups", GROUP)
_UV = ("tool", "uv")
_BESIDE_TORCH = "beside torch"


class Wishes:
    """Writes a manifest's requirements into the text of a workspace's pyproject.toml files."""

    def __init__(self, workspace: Workspace, manifest: Manifest, files: Mapping[Path, bytes | None]) -> None:
        """`files` are the contents of the workspace's files to start from."""
        self._workspace = workspace
        self._manifest = manifest
        self._files = {path: data or b"" for path, data in files.items() if path.name == PYPROJECT}
        for data in self._files.values():
            parse_toml(decode(data), PYPROJECT)  # for its error, which names the line
        self._lock = files[workspace.lock_path]
        self._start = self._texts()[workspace.pyproject_path]
        self._least_pythons = self._written_least_pythons()

    @property
    def requirements(self) -> list[SourcedRequirement]:
        """The requirements and constraints of the manifest, on any target."""
        return [_from_python(each, self._least_pythons.get(str(each.requirement))) for each in self._stated]

    def limit_to_python(self, packages: Collection[str], least: str) -> bool:
        """Asks for these packages only from this Python on, such as 3.10. False if that changes nothing."""
        lines = [str(each.requirement) for each in self._stated if each.package in packages]
        lines = [line for line in lines if Version(self._least_pythons.get(line, "0")) < Version(least)]
        self._least_pythons |= dict.fromkeys(lines, least)
        return bool(lines)

    def _written_least_pythons(self) -> dict[str, str]:
        """The limits that an earlier command has set, by the manifest's line. One lasts as long as its line."""
        top = self._texts()[self._workspace.top / PYPROJECT]
        written = [*self._start.marked(_GROUP), *top.marked((*_UV, "constraint-dependencies"))]
        versions = set(re.findall(r'python_version >= "(3\.\d+)"', "\n".join(written)))
        return {
            str(each.requirement): version
            for version in sorted(versions)
            for each in self._stated
            if str(_from_python(each, version).requirement) in written
        }

    def _texts(self) -> dict[Path, MarkedText]:
        """The workspace's files as they were at the start, each ready to be edited."""
        workspace = self._workspace
        owner = workspace.folder.relative_to(workspace.top).as_posix()
        texts = {
            path: MarkedText(decode(data), "" if path == workspace.pyproject_path else owner)
            for path, data in self._files.items()
        }
        texts[workspace.pyproject_path].give_up_edited(_BESIDE_TORCH)  # `uv add` keeps the comment of a line
        return texts

    @cached_property
    def _stated(self) -> list[SourcedRequirement]:
        manifest = self._manifest
        platforms = defaultdict(set)
        for target in manifest.targets:
            for each in sourced_requirements(manifest, target):
                platforms[each].add(target.platform)
        everywhere = {target.platform for target in manifest.targets}
        found = [each if its == everywhere else _only_on(each, its) for each, its in platforms.items()]
        name = canonicalize_name(self._start.value(("project", "name")) or "")
        # The lab's own word on torch is enough, and may hold only under one of its extras.
        said = self._declared if self._workspace.choices_of_torch() else self._users_lists["project", "dependencies"]
        plain = [Requirement(each) for each in ("torch", *COMPANIONS) if each in said]
        return [each for each in found if each.package != name and each.requirement not in plain]

    @property
    def companions(self) -> set[str]:
        """Those of torch's companions that the files have from vendorbox."""
        lists = [_GROUP, *self._lists_with_torch()]
        return {package_in(entry) for keys in lists for entry in self._start.marked(keys)}.intersection(COMPANIONS)

    def lacks(self, package: str) -> bool:
        """Whether nobody has named a package, to have it or to keep it out."""
        named = {each.package for each in self.requirements if not each.is_constraint}
        return package not in {*named, *self._declared, *excluded_packages(self._manifest)}

    @property
    def has_torch_index(self) -> bool:
        """Whether torch comes from an index of its own, which then must give its companions too."""
        return bool(self._torch_sources)

    def changes(self, companions: Collection[str]) -> dict[Path, bytes]:
        """The files whose meaning must change, with their new contents. `companions` are wanted beside the rest."""
        workspace = self._workspace
        texts = self._texts()
        self._write_group(texts[workspace.pyproject_path], companions)
        self._write_bounds(texts[workspace.top / PYPROJECT])
        changed = {}
        for path, text in texts.items():
            before = self._files[path]
            if parse_toml(str(text), PYPROJECT) != parse_toml(decode(before), PYPROJECT):
                changed[path] = str(text).encode("utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8")
        return changed

    def _write_group(self, text: MarkedText, companions: Collection[str]) -> None:
        wanted = [each for each in self.requirements if not each.is_constraint]
        wanted += [SourcedRequirement(_BESIDE_TORCH, Requirement(name)) for name in companions if self.lacks(name)]
        like_torch = {each.package for each in wanted if not each.requirement.url}.intersection(COMPANIONS)
        like_torch -= self._declared
        # One that the user has come to name keeps its source. From PyPI, it would be for another build of torch.
        like_torch |= {name for name in self._declared & {*COMPANIONS} if text.is_marked((*_UV, "sources", name))}
        # A source that holds under one extra is valid only for a package that the extra names.
        scoped = self._lists_with_torch() if self._workspace.choices_of_torch() else []
        for keys in self._lists_with_torch():
            lacking = like_torch - self._users_lists[keys] if keys in scoped else ()
            text.keep_in_list(keys, dict.fromkeys(lacking, _BESIDE_TORCH))
        plain = [Requirement(name) for name in like_torch if scoped]
        text.keep_in_list(_GROUP, _with_reasons([each for each in wanted if each.requirement not in plain]))
        sources = self._torch_sources
        for name in COMPANIONS:
            source = (sources[0] if len(sources) == 1 else sources) if name in like_torch and sources else None
            text.keep_key((*_UV, "sources", name), source, "from where torch comes")
        if text.value(_GROUP) is not None:
            _make_default(text)

    def _write_bounds(self, text: MarkedText) -> None:
        """uv reads these three lists only at the top of a workspace."""
        manifest = self._manifest
        excluded = {name for target in manifest.targets for name in excluded_packages(manifest, target)}
        if excluded:  # a box never takes a package from the lab
            excluded -= self._declared | needed_by_the_lab(self._lock)
        for_builds = [line for target in manifest.targets for line in build_constraints(manifest, target)]
        lists = {
            "constraint-dependencies": _with_reasons([each for each in self.requirements if each.is_constraint]),
            "exclude-dependencies": dict.fromkeys(excluded, "in an `exclude`"),
            "build-constraint-dependencies": dict.fromkeys(for_builds, "in `build-constraints`"),
        }
        for key, reasons in lists.items():
            text.keep_in_list((*_UV, key), reasons, may_go=True)

    def _all_lists(self) -> Iterator[Keys]:
        yield "project", "dependencies"
        yield *_UV, "dev-dependencies"
        for table in (("project", "optional-dependencies"), ("dependency-groups",)):
            yield from ((*table, name) for name in self._start.value(table) or ())

    @cached_property
    def _users_lists(self) -> dict[Keys, set[str]]:
        return {keys: set(map(package_in, self._start.unmarked(keys))) for keys in self._all_lists()}

    @cached_property
    def _declared(self) -> set[str]:
        return set[str]().union(*self._users_lists.values())

    def _lists_with_torch(self) -> list[Keys]:
        """The extras and the groups in which the user names torch."""
        places = ("optional-dependencies", "dependency-groups")
        lists = self._users_lists.items()
        return [keys for keys, names in lists if "torch" in names and keys[-2] in places and keys != _GROUP]

    @cached_property
    def _torch_sources(self) -> list[dict[str, Any]]:
        return [each for each in as_list(self._workspace.sources().get("torch", [])) if "index" in each]


def _make_default(text: MarkedText) -> None:
    """Has a plain `uv sync` install the group. Naming it ends uv's own default, so `dev` must be named and exist."""
    keys = (*_UV, "default-groups")
    defaults = text.value(keys)
    if defaults is None:
        if text.value((*_UV, "dev-dependencies")) is None:
            text.append(("dependency-groups", DEV), [])
        text.append(keys, [DEV, GROUP])
    elif defaults != "all" and GROUP not in defaults:
        text.append(keys, [GROUP])


def _with_reasons(requirements: list[SourcedRequirement]) -> dict[str, str]:
    askers = defaultdict(list)
    for each in requirements:
        askers[str(each.requirement)].append(each.who)
    return {line: ", ".join(dict.fromkeys(whom)) for line, whom in askers.items()}


def _only_on(sourced: SourcedRequirement, platforms: Collection[str]) -> SourcedRequirement:
    """uv has one environment for all targets, and can tell them apart only by their platforms."""
    return _only_where(sourced, " or ".join(f"({platform_marker(each)})" for each in sorted(platforms)))


def _from_python(sourced: SourcedRequirement, least: str | None) -> SourcedRequirement:
    return _only_where(sourced, f"python_version >= '{least}'") if least else sourced


def _only_where(sourced: SourcedRequirement, marker: str) -> SourcedRequirement:
    requirement = Requirement(str(sourced.requirement))
    requirement.marker = Marker(f"({requirement.marker}) and ({marker})" if requirement.marker else marker)
    return SourcedRequirement(sourced.who, requirement, sourced.is_constraint)
