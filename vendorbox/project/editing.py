"""Changes to the manifest's text that keep its comments, order and line ends."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from tomlkit.items import AoT, Comment, InlineTable, Table, Whitespace

from vendorbox.project.targets import DEFAULT_GLIBC, DEFAULT_MACOS, Target


class ManifestText:
    """Takes text that `parse_manifest` has accepted."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._text = text.replace("\r\n", "\n")

    def __str__(self) -> str:
        return self._text.replace("\n", self._newline)

    def set_project_key(self, key: str, value: object) -> None:
        with self._document() as document:
            if "project" not in document:
                document["project"] = tomlkit.table()
            _set(document["project"], key, value)

    def add_target(self, target: Target) -> None:
        keys = {"platform": target.platform}
        if target.glibc not in (None, DEFAULT_GLIBC):
            keys["glibc"] = str(target.glibc)
        if target.macos not in (None, DEFAULT_MACOS):
            keys["macos"] = str(target.macos)
        self._add_table("targets", target.name, keys)

    def add_box(self, name: str, keys: Mapping[str, object]) -> None:
        self._add_table("boxes", name, keys)

    def set_box_keys(self, name: str, keys: Mapping[str, object]) -> None:
        with self._document() as document:
            for key, value in keys.items():
                _set(document["boxes"][name], key, value)

    def remove_box(self, name: str) -> None:
        with self._document() as document:
            table = document["boxes"][name]
            below, was = _closing_comments(table), document.as_string()
            del document["boxes"][name]
        if below:  # they stand above the next table, and belong to it
            cut = next((i for i, (old, new) in enumerate(zip(was, self._text, strict=False)) if old != new), None)
            start = self._text.rfind("\n", 0, cut) + 1
            self._text = self._text[:start] + below + self._text[start:]
        self._text = self._text.rstrip("\n") + "\n"

    def add_requirement(self, requirement: Requirement) -> None:
        """Takes the place of one for the same package under the same marker."""
        with self._document() as document:
            requires = document.get("project", {}).get("requires")
            for i, old in enumerate(map(Requirement, requires or ())):
                if _same_package(old, requirement.name) and old.marker == requirement.marker:
                    requires[i] = str(requirement)
                    return
            if requires is not None:
                requires.append(str(requirement))
                return
        self.set_project_key("requires", [str(requirement)])

    def remove_requirement(self, name: str) -> None:
        with self._document() as document:
            requires = document["project"]["requires"]
            for i in reversed(range(len(requires))):
                if _same_package(Requirement(requires[i]), name):
                    del requires[i]

    def _add_table(self, section: str, name: str, keys: Mapping[str, object]) -> None:
        with self._document() as document:
            if isinstance(document.get(section), InlineTable):
                document[section][name] = dict(keys)
                return
        before = self._text.rstrip("\n") + "\n\n" if self._text.strip() else ""
        self._text = before + tomlkit.dumps({section: {name: keys}})

    @contextmanager
    def _document(self) -> Iterator[Any]:
        document = tomlkit.parse(self._text)
        yield document
        self._text = document.as_string()


def _set(table: Any, key: str, value: object) -> None:
    """tomlkit would put a new key below the comment that introduces the next table."""
    closing = []
    while isinstance(table, Table) and table.value.body and isinstance(table.value.body[-1][1], Comment | Whitespace):
        closing.append(table.value.body.pop())
    table[key] = value
    if closing:
        table.value.body.extend(reversed(closing))


def _same_package(requirement: Requirement, name: str) -> bool:
    return canonicalize_name(requirement.name) == canonicalize_name(name)


def _closing_comments(table: object) -> str:
    """The comments at a table's end that a blank line sets apart from its keys."""
    if not isinstance(table, Table):
        return ""
    tail = ""
    for _, item in reversed(table.value.body):
        if isinstance(item, Table | AoT):
            return _closing_comments(item[-1] if isinstance(item, AoT) else item)
        if not isinstance(item, Comment | Whitespace):
            break
        tail = item.as_string() + tail
    apart = ("\n" + tail).partition("\n\n")[2].lstrip("\n")
    return apart if "#" in apart else ""
