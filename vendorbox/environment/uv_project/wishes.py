"""What the boxes ask of uv, and the lines of pyproject.toml that say it."""

import codecs
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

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


class Wishes:
    """Writes a manifest's requirements into the text of a workspace's pyproject.toml files."""

    def __init__(self, workspace: Workspace, manifest: Manifest, files: Mapping[Path, bytes | None]) -> None:
        """`files` are the contents of the workspace's files to start from."""
        self._workspace = workspace
        self._manifest = manifest
        self._files = {path: data or b"" for path, data in files.items() if path.name == PYPROJECT}
        self._lock = files[workspace.lock_path]
        self._start = MarkedText(decode(self._files[workspace.pyproject_path]))

    @cached_property
    def requirements(self) -> list[SourcedRequirement]:
        """The requirements and constraints of the manifest, on any target."""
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
        own = MarkedText(decode(self._files[workspace.pyproject_path]))
        texts = {workspace.pyproject_path: own}
        if workspace.top != workspace.folder:
            owner = workspace.folder.relative_to(workspace.top).as_posix()
            texts[workspace.top / PYPROJECT] = MarkedText(decode(self._files[workspace.top / PYPROJECT]), owner)
        self._write_group(own, companions)
        self._write_bounds(texts[workspace.top / PYPROJECT])
        changed = {}
        for path, text in texts.items():
            before = self._files[path]
            if parse_toml(str(text), PYPROJECT) != parse_toml(decode(before), PYPROJECT):
                changed[path] = str(text).encode("utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8")
        return changed

    def _write_group(self, text: MarkedText, companions: Collection[str]) -> None:
        wanted = [each for each in self.requirements if not each.is_constraint]
        wanted += [SourcedRequirement("beside torch", Requirement(name)) for name in companions if self.lacks(name)]
        like_torch = {each.package for each in wanted if not each.requirement.url}.intersection(COMPANIONS)
        like_torch -= self._declared
        # A source that holds under one extra is valid only for a package that the extra names.
        scoped = self._lists_with_torch() if self._workspace.choices_of_torch() else []
        for keys in self._lists_with_torch():
            text.keep_in_list(keys, dict.fromkeys(like_torch if keys in scoped else (), "beside torch"))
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
    requirement = Requirement(str(sourced.requirement))
    marker = " or ".join(f"({platform_marker(each)})" for each in sorted(platforms))
    requirement.marker = Marker(f"({requirement.marker}) and ({marker})" if requirement.marker else marker)
    return SourcedRequirement(sourced.who, requirement, sourced.is_constraint)
