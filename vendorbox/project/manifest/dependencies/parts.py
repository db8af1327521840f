"""A project's *parts*: its dependency groups and its extras, named as in `group:dev` and `extra:plots`."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from vendorbox.errors import UsageError, nearest
from vendorbox.project.manifest.dependencies.folders import PackageFolder
from vendorbox.project.manifest.dependencies.requirement_files import Declared
from vendorbox.project.selection import DEV, Selection


def group_part(name: str) -> str:
    """The part that a dependency group is."""
    return f"group:{canonicalize_name(name)}"


def extra_part(name: str) -> str:
    """The part that an extra is."""
    return f"extra:{canonicalize_name(name)}"


def in_words(part: str) -> str:
    """A part as a message names it."""
    return "{} `{}`".format(*part.split(":"))


@dataclass(frozen=True)
class Part:
    """What one group or extra states."""

    declared: tuple[Declared, ...]
    includes: tuple[str, ...] = ()  # other groups


class Parts:
    """The groups and extras of the lab's project."""

    def __init__(self, folder: PackageFolder) -> None:
        self._folder = folder

    @cached_property
    def stated(self) -> Mapping[str, Part]:
        """Each part, by its name."""
        folder = self._folder
        parts = {extra_part(name): Part(declared) for name, declared in (folder.extras or {}).items()}
        groups = folder.document.table("dependency-groups")
        names = {group_part(name) for name in groups.values}
        if "dev-dependencies" in folder.uv:
            names.add(group_part(DEV))
            parts[group_part(DEV)] = Part(tuple(map(Declared, folder.uv.requirements("dev-dependencies"))))
        for name in groups.values:
            declared = list(parts.get(group_part(name), Part(())).declared)
            includes = []
            entries = groups.entries(name)
            for key, value in entries.values.items():
                if isinstance(value, dict):
                    other = entries.table(key).need("include-group", str)
                    if group_part(other) not in names:
                        hint = nearest(other, list(groups.values), "add that group")
                        raise entries.error(key, f"includes `{other}`, which is not a group", hint)
                    includes.append(group_part(other))
                else:
                    declared.append(Declared(groups.requirement(name, entries.need(key, str))))
            parts[group_part(name)] = Part(tuple(declared), tuple(includes))
        return dict(sorted(parts.items()))

    def with_included(self, part: str) -> set[str]:
        """A part with the groups that it includes and the project's extras that it asks for, directly or not."""
        found = set()
        waiting = [part]
        while waiting:
            if (name := waiting.pop()) not in found and name in self.stated:
                found.add(name)
                waiting += self.stated[name].includes
                for requirement, _ in self.stated[name].declared:
                    if canonicalize_name(requirement.name) == self._folder.name:
                        waiting += map(extra_part, requirement.extras)
        return found

    def python_of(self, part: str) -> SpecifierSet:
        """The versions of Python that a group is for."""
        table = self._folder.uv.table("dependency-groups")
        names = [name for name in table.values if group_part(name) in self.with_included(part)]
        return SpecifierSet(",".join(str(table.table(name).specifier("requires-python")) for name in names))

    @cached_property
    def defaults(self) -> frozenset[str]:
        """The groups that a plain sync installs."""
        uv = self._folder.uv
        if "default-groups" not in uv:
            return frozenset({group_part(DEV)} & self.stated.keys())
        if uv.values["default-groups"] == "all":
            return frozenset(self._of_kind("group"))
        for name in uv.strings("default-groups"):
            if group_part(name) not in self.stated:
                raise uv.error("default-groups", f"names `{name}`, which is not a group", "add it, or leave it out")
        return frozenset(map(group_part, uv.strings("default-groups")))

    @cached_property
    def conflicts(self) -> list[tuple[str, str]]:
        """The pairs that `tool.uv.conflicts` keeps apart. A part that includes both of a pair conflicts with itself."""
        declared = set()
        for entries in self._conflict_sets():
            declared |= set(itertools.permutations(entries, 2))
        return [
            (first, second)
            for first, second in itertools.combinations_with_replacement(self.stated, 2)
            if declared.intersection(itertools.product(self.with_included(first), self.with_included(second)))
        ]

    def _conflict_sets(self) -> Iterator[list[str]]:
        if "conflicts" not in self._folder.uv:
            return
        sets = self._folder.uv.entries("conflicts")
        for key in sets.values:
            entries = [
                each
                for each in sets.tables(key)
                if canonicalize_name(each.get("package", str) or self._folder.name or "") == (self._folder.name or "")
            ]
            extras = [extra_part(each.need("extra", str)) for each in entries if "extra" in each]
            yield extras + [group_part(each.need("group", str)) for each in entries if "group" in each]

    def combinations(self, without: Collection[str]) -> list[tuple[str, ...]]:
        """Each largest choice among the parts that conflict, of which no two do."""
        impossible = {first for first, second in self.conflicts if first == second}
        contested = sorted({part for pair in self.conflicts for part in pair} - impossible - set(without))
        choices: list[tuple[str, ...]] = [()]
        for part in contested:
            choices += [(*each, part) for each in choices if not any((one, part) in self.conflicts for one in each)]
        return [each for each in choices if each and not any(set(each) < set(other) for other in choices)]

    def chosen(self, selection: Selection) -> frozenset[str]:
        """The parts that a selection comes to. Names that the project does not have count for nothing."""
        parts = {*map(group_part, selection.groups), *map(extra_part, selection.extras)}
        parts.update(() if selection.no_default_groups else self.defaults)
        parts.update(self._of_kind("group") if selection.all_groups else ())
        parts.update(self._of_kind("extra") if selection.all_extras else ())
        parts = (parts & self.stated.keys()) - set(map(group_part, selection.no_groups))
        for first, second in self.conflicts:
            if first in parts and second in parts:
                who = in_words(first) if first == second else f"{in_words(first)} with {in_words(second)}"
                hint = "run `vendorbox sync` with one of the two that conflict; --no-group leaves out a default group"
                raise UsageError(f"tool.uv.conflicts rules out {who}", hint=hint)
        return frozenset(parts)

    def _of_kind(self, kind: str) -> list[str]:
        return [part for part in self.stated if part.startswith(f"{kind}:")]


def require_known(selection: Selection, stated: Collection[str]) -> None:
    """Raises if a selection names a part that is not among those `stated`."""
    groups = [*selection.groups, *(name for name in selection.no_groups if name != DEV)]
    _require_among("group", groups, stated)
    _require_among("extra", selection.extras, stated)


def _require_among(kind: str, names: Sequence[str], stated: Collection[str]) -> None:
    known = [part.removeprefix(f"{kind}:") for part in stated if part.startswith(f"{kind}:")]
    table = "[dependency-groups]" if kind == "group" else "[project.optional-dependencies]"
    for name in names:
        if name not in known:
            hint = nearest(name, known, f"use {', '.join(known)}" if known else f"add it under {table}")
            raise UsageError(f"pyproject.toml has no {kind} `{name}`", hint=hint)
