"""The part of `pkg_resources` that asks about versions and finds files, on `packaging` and importlib."""

from __future__ import annotations

import importlib
import os
import sys
from types import SimpleNamespace
from typing import Any, Iterable, Iterator

import packaging.requirements
import packaging.version

parse_version = packaging.version.parse


class ResolutionError(Exception):
    pass


class DistributionNotFound(ResolutionError):
    pass


class VersionConflict(ResolutionError):
    pass


class Requirement(packaging.requirements.Requirement):
    def __init__(self, line: str) -> None:
        super().__init__(line)
        self.project_name = self.name
        self.key = self.name.lower()
        self.specs = [(clause.operator, clause.version) for clause in self.specifier]

    @classmethod
    def parse(cls, line: str) -> Requirement:
        return cls(line)


def parse_requirements(text: str | Iterable[str]) -> Iterator[Requirement]:
    lines = (line.partition(" #")[0].strip() for line in (text.splitlines() if isinstance(text, str) else text))
    return (Requirement(line) for line in lines if line and not line.startswith("#"))


def get_distribution(wanted: object) -> Any:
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
    return [get_distribution(each) for lines in wanted for each in parse_requirements(lines)]


def resource_filename(module: str, name: str) -> str:
    return os.path.join(os.path.dirname(str(importlib.import_module(module).__file__)), *name.split("/"))


def resource_exists(module: str, name: str) -> bool:
    return os.path.exists(resource_filename(module, name))


def resource_stream(module: str, name: str) -> Any:
    return open(resource_filename(module, name), "rb")


def resource_string(module: str, name: str) -> Any:
    with resource_stream(module, name) as file:
        return file.read()
