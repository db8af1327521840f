"""The part of `pkg_resources` that asks about versions and finds files, on `packaging` and importlib."""

from __future__ import annotations

import importlib
import os
import pkgutil
import sys
from functools import reduce
from types import SimpleNamespace
from typing import Any, Iterable, Iterator

import packaging.requirements
import packaging.version

parse_version = packaging.version.parse


class ResolutionError(Exception):
    """A requirement is not met."""


class DistributionNotFound(ResolutionError):
    """A required distribution is not installed."""


class VersionConflict(ResolutionError):
    """A distribution is installed in a version that the requirement rules out."""


class Requirement(packaging.requirements.Requirement):
    """A requirement with the attributes that `pkg_resources` gave one."""

    def __init__(self, line: str) -> None:
        super().__init__(line)
        self.project_name = self.name
        self.key = self.name.lower()
        self.specs = [(clause.operator, clause.version) for clause in self.specifier]

    @classmethod
    def parse(cls, line: str) -> Requirement:
        """The requirement that a line states."""
        return cls(line)


class EntryPoint:
    """A line such as `name = module:object`, by which old libraries load what their registries name."""

    def __init__(self, name: str, module_name: str, attrs: Iterable[str] = ()) -> None:
        self.name = name
        self.module_name = module_name
        self.attrs = tuple(attrs)

    @classmethod
    def parse(cls, line: str) -> EntryPoint:
        """The entry point that a line states."""
        name, _, target = line.partition("=")
        module, _, attribute = target.partition("[")[0].partition(":")
        return cls(name.strip(), module.strip(), filter(None, attribute.strip().split(".")))

    def load(self, require: bool = True) -> Any:
        """The object that it names. Requirements are not looked at."""
        return reduce(getattr, self.attrs, importlib.import_module(self.module_name))

    resolve = load


def parse_requirements(text: str | Iterable[str]) -> Iterator[Requirement]:
    """The requirements in a text or in its lines, without blank lines and comments."""
    lines = (line.partition(" #")[0].strip() for line in (text.splitlines() if isinstance(text, str) else text))
    return (Requirement(line) for line in lines if line and not line.startswith("#"))


def get_distribution(wanted: object) -> Any:
    """The name, version and location of the installed distribution that meets a requirement."""
    requirement = Requirement(str(wanted))
    metadata = importlib.import_module("importlib.metadata" if sys.version_info >= (3, 8) else "importlib_metadata")
    try:
        found = metadata.distribution(requirement.name)
    except metadata.PackageNotFoundError:
        raise DistributionNotFound(f"The '{wanted}' distribution was not found") from None
    if not requirement.specifier.contains(found.version, prereleases=True):
        raise VersionConflict(f"{requirement.name} {found.version}", requirement)
    names = {"project_name": found.metadata["Name"], "key": requirement.key, "location": str(found.locate_file(""))}
    return SimpleNamespace(version=found.version, parsed_version=parse_version(found.version), **names)


def require(*wanted: Any) -> list[Any]:
    """The distributions that meet these requirements. Their own dependencies are not looked at."""
    return [get_distribution(each) for lines in wanted for each in parse_requirements(lines)]


def declare_namespace(name: str) -> None:
    """Lets a package have parts in several folders of the path."""
    package = importlib.import_module(name)
    package.__path__ = pkgutil.extend_path(package.__path__, name)


def resource_filename(module: str, name: str) -> str:
    """The path of a file beside a module."""
    return os.path.join(os.path.dirname(str(importlib.import_module(module).__file__)), *name.split("/"))


def resource_exists(module: str, name: str) -> bool:
    """Whether a file lies beside a module."""
    return os.path.exists(resource_filename(module, name))


def resource_stream(module: str, name: str) -> Any:
    """A file beside a module, open for reading bytes."""
    return open(resource_filename(module, name), "rb")


def resource_string(module: str, name: str) -> Any:
    """The bytes of a file beside a module."""
    with resource_stream(module, name) as file:
        return file.read()
