"""Gathers what the lab and its boxes ask of the environment."""

import hashlib
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from vendorbox.environment.interpreters import default_version
from vendorbox.project.boxes import BoxSpec, Wishes
from vendorbox.project.lock import PackageSet, Request
from vendorbox.project.manifest import Manifest
from vendorbox.project.targets import Target
from vendorbox.project.urls import without_credentials


@dataclass(frozen=True)
class Ask:
    who: str
    requirement: Requirement
    is_constraint: bool = False

    @property
    def package(self) -> str:
        return canonicalize_name(self.requirement.name)

    def __str__(self) -> str:
        return f"{self.who} {'allows only' if self.is_constraint else 'requires'} {self.requirement}"


def _wishes(manifest: Manifest) -> dict[str, Wishes]:
    wishes = {"the project": manifest.wishes}
    if manifest.pyproject:
        wishes["pyproject.toml"] = manifest.pyproject.wishes
    return wishes | {f"box `{name}`": box.wishes for name, box in manifest.boxes.items()}


def excluded(manifest: Manifest) -> set[str]:
    return {name for wishes in _wishes(manifest).values() for name in wishes.exclude}


def build_constraints(manifest: Manifest) -> tuple[str, ...]:
    return _lines([each for wishes in _wishes(manifest).values() for each in wishes.build_constraints])


def asks(manifest: Manifest) -> list[Ask]:
    """Without what is excluded, and what `sync` provides by itself."""
    found = [Ask("the project", Requirement(f"torch{manifest.torch}"))]
    for who, wishes in _wishes(manifest).items():
        found += [Ask(who, requirement) for requirement in wishes.requires]
        found += [Ask(who, requirement, is_constraint=True) for requirement in wishes.constraints]
    for name, box in manifest.boxes.items():
        if box.torch_range:
            found.append(Ask(f"box `{name}`", Requirement(f"torch{box.torch_range}"), is_constraint=True))
    left_out = {"vendorbox", *excluded(manifest), *([manifest.pyproject.name] if manifest.pyproject else [])}
    return [ask for ask in found if ask.package not in left_out]


def python_for(manifest: Manifest, locked: PackageSet | None) -> str:
    """Where the manifest is silent the lock decides, whichever Python runs the tool."""
    allowed = manifest.pyproject.python if manifest.pyproject else SpecifierSet()
    return manifest.python or (locked.request.python if locked else default_version(allowed))


def request_for(manifest: Manifest, target: Target, locked: PackageSet | None) -> Request:
    asked = asks(manifest)
    return Request(
        target,
        python_for(manifest, locked),
        manifest.torch_index or "pypi",
        requires=_lines([ask.requirement for ask in asked if not ask.is_constraint]),
        exclude=tuple(sorted(excluded(manifest))),
        constraints=_lines([ask.requirement for ask in asked if ask.is_constraint]),
        build_constraints=build_constraints(manifest),
    )


def private_asks(box: BoxSpec) -> list[Ask]:
    return [Ask(f"box `{box.name}`, privately,", requirement) for requirement in box.private]


def private_request(box: BoxSpec, main: PackageSet) -> Request:
    """The project's `constraints` bound what is shared, so they do not apply."""
    versions = " ".join(f"{package.name}=={package.version}" for package in main.packages)
    against = hashlib.sha256(versions.encode()).hexdigest()[:16]
    return replace(main.request, requires=_lines(list(box.private)), constraints=(), against=against)


def _lines(requirements: list[Requirement]) -> tuple[str, ...]:
    """In one spelling and order, so that rearranging the manifest does not make the lock stale."""
    spelt = {canonicalize_name(each.name) + str(each).removeprefix(each.name) for each in requirements}
    return tuple(sorted(map(without_credentials, spelt)))
