"""Typed access to a TOML table, with errors that name the file and the key."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidName, canonicalize_name

from vendorbox.errors import ManifestError, VendorboxError, nearest
from vendorbox.project.systems import version_range

T = TypeVar("T")

_KINDS: dict[type, str] = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a table",
}


@dataclass(frozen=True)
class Table:
    """One table of a TOML file, which knows its own dotted `path` there."""

    values: Mapping[str, Any]
    file: str
    path: str = ""

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def name_of(self, key: str) -> str:
        """A key's full name, as in `boxes.dino.rev`."""
        return ".".join(filter(None, (self.path, key)))

    def error(self, key: str, problem: str, hint: str) -> VendorboxError:
        """The error for a key, or for the table itself if `key` is empty."""
        subject = f"{self.file}: {self.name_of(key)}" if self.name_of(key) else self.file
        return ManifestError(f"{subject} {problem}", hint=hint)

    def allow(self, known: Collection[str]) -> None:
        """Refuses every key but the known ones."""
        for key in self.values:
            if key not in known:
                raise self.error(
                    key, "is not a known key", nearest(key, [*known], f"the keys here are {', '.join(sorted(known))}")
                )

    def get(self, key: str, kind: type[T]) -> T | None:
        """A key's value, which must be of this type. None if the key is absent."""
        value = self.values.get(key)
        accepted = (int, float) if kind is float else (kind,)
        if value is not None and type(value) not in accepted:
            if kind is str and type(value) in (int, float):
                hint = f'write {key} = "{value}"'
            elif kind is list and isinstance(value, str):
                hint = f'write {key} = ["{value}"]'
            else:
                hint = f"give {key} as {_KINDS[kind]}"
            raise self.error(key, f"must be {_KINDS[kind]}, not {value!r}", hint)
        return value

    def need(self, key: str, kind: type[T]) -> T:
        """A key's value, which must be there, and of this type."""
        value = self.get(key, kind)
        if value is None:
            raise self.error(key, "is missing", f"add {key}, as {_KINDS[kind]}")
        return value

    def strings(self, key: str) -> tuple[str, ...]:
        """A key's list of strings; empty if the key is absent."""
        values = self.get(key, list) or []
        if not all(isinstance(value, str) for value in values):
            raise self.error(key, f"must be a list of strings, not {values!r}", "put each entry in quotes")
        return tuple(values)

    def table(self, key: str) -> "Table":
        """The table under a key; empty if the key is absent."""
        return replace(self, values=self.get(key, dict) or {}, path=self.name_of(key))

    def entries(self, key: str) -> "Table":
        """A key's list as a table, in which each entry has a key such as `inputs[0]`."""
        return replace(self, values={f"{key}[{place}]": item for place, item in enumerate(self.need(key, list))})

    def tables(self, key: str) -> list["Table"]:
        """A key's list of tables; empty if the key is absent."""
        values = self.values.get(key, [])
        if not isinstance(values, list) or not all(isinstance(value, dict) for value in values):
            hint = f"write [[{self.name_of(key)}]] above each, or {key} = [{{ … }}]"
            raise self.error(key, "must be a list of tables", hint)
        return [replace(self, values=value, path=f"{self.name_of(key)}[{i}]") for i, value in enumerate(values)]

    def requirement(self, key: str, text: str) -> Requirement:
        """Parses one requirement that stands under a key."""
        try:
            return Requirement(text)
        except InvalidRequirement as error:
            hint = 'write a name and versions, as in "scipy>=1.10", or "NAME @ URL"'
            raise self.error(key, f"holds {text!r}, which is not a requirement", hint) from error

    def requirements(self, key: str) -> tuple[Requirement, ...]:
        """A key's list of requirements."""
        return tuple(self.requirement(key, text) for text in self.strings(key))

    def package_names(self, key: str) -> tuple[str, ...]:
        """A key's list of package names, normalised."""
        try:
            return tuple(canonicalize_name(name, validate=True) for name in self.strings(key))
        except InvalidName as error:
            raise self.error(key, f"must hold plain names: {error}", "leave versions out") from error

    def specifier(self, key: str) -> SpecifierSet:
        """A key's range of versions; any version if the key is absent."""
        text = self.get(key, str) or ""
        try:
            return version_range(text)
        except InvalidSpecifier as error:
            raise self.error(key, f"is not a version range: {text!r}", f'write {key} = ">=2.4"') from error
