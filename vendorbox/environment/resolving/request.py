"""Gathers what the lab and its boxes ask of the environment."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from vendorbox.environment.programs.interpreters import default_version
from vendorbox.errors import ManifestError
from vendorbox.project.lock import Package, PackageSet, Request
from vendorbox.project.manifest.boxes import ALWAYS_SHARED, BoxSpec, Requirements
from vendorbox.project.manifest.dependencies.following import Conditions, Dependency, LocalPackage
from vendorbox.project.manifest.dependencies.sources import NamedIndex
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.targets import Target
from vendorbox.project.paths import Project
from vendorbox.project.systems import minor_version
from vendorbox.support.urls import without_credentials, without_revision

_SYSTEMS = {
    "linux": ("linux", "Linux", "posix"),
    "macos": ("darwin", "Darwin", "posix"),
    "windows": ("win32", "Windows", "nt"),
}


@dataclass(frozen=True)
class SourcedRequirement:
    """A requirement or a constraint, with who asks for it, so that a conflict can name them."""

    who: str
    requirement: Requirement
    is_constraint: bool = False
    # From pyproject.toml; `Dependency` describes them.
    source: LocalPackage | NamedIndex | None = None
    conditions: Conditions = frozenset()
    part: str | None = None
    parent: str | None = None

    @property
    def has_source(self) -> bool:
        """Whether it takes its package from elsewhere than the default index."""
        return bool(self.source or self.requirement.url)

    @property
    def package(self) -> str:
        return canonicalize_name(self.requirement.name)

    @property
    def is_pin(self) -> bool:
        """Whether it names one exact version."""
        return any(each.operator in ("==", "===") for each in self.requirement.specifier)

    def applies_to(self, request: Request) -> bool:
        """Whether its marker holds on the request's target."""
        marker = self.requirement.marker
        return self.meets_conditions(request) and (marker is None or marker.evaluate(markers_of(request)))

    def meets_conditions(self, request: Request) -> bool:
        """Whether the markers of its source, and of the folders that lead to it, hold on the request's target."""
        return all(marker.evaluate(markers_of(request)) == value for marker, value in self.conditions)

    def is_direct_on(self, request: Request) -> bool:
        """Whether it brings its package into the request's environment, which a constraint does not."""
        return not self.is_constraint and self.applies_to(request)

    def names_file_of(self, package: str) -> bool:
        """Whether it takes that package from a URL."""
        return self.package == package and self.requirement.url is not None

    def line(self, role: str) -> str:
        """The requirement as uv is to get it.

        On PyPI, torch's own packages do not have their build in their version.
        """
        is_untagged = role == "pypi" and self.package in ALWAYS_SHARED and not self.requirement.url
        return re.sub(r"\+[\w.]+", "", str(self.requirement)) if is_untagged else str(self.requirement)

    def __str__(self) -> str:
        index = f" from the index `{self.source.name}`" if isinstance(self.source, NamedIndex) else ""
        return f"{self.who} {'allows only' if self.is_constraint else 'requires'} {self.requirement}{index}"


def markers_of(request: Request) -> dict[str, str]:
    """The values of environment markers on a request's target."""
    system, _, processor = request.target.platform.partition("-")
    sys_platform, name, os_name = _SYSTEMS[system]
    return {
        "sys_platform": sys_platform,
        "platform_system": name,
        "os_name": os_name,
        "platform_machine": "AMD64" if system == "windows" else processor,
        "python_version": minor_version(request.python),
        "python_full_version": ".".join(f"{request.python}.0".split(".")[:3]),
    }


def platform_marker(platform: str) -> str:
    """A marker that holds on one platform alone."""
    markers = markers_of(Request(Target("", platform), "3", ""))
    return " and ".join(f"{key} == '{markers[key]}'" for key in ("sys_platform", "platform_machine"))


def _requirements_by_source(manifest: Manifest, target: Target | None) -> dict[str, Requirements]:
    requirements = {"the project": manifest.requirements}
    if manifest.pyproject:
        requirements["pyproject.toml"] = replace(manifest.pyproject.requirements, requires=())  # see its `dependencies`
    return requirements | {f"box `{box.name}`": box.requirements for box in manifest.boxes_for(target)}


def excluded_packages(manifest: Manifest, target: Target | None = None) -> set[str]:
    """The packages that the lab or a box on this target keeps out of the environment."""
    return {
        name for requirements in _requirements_by_source(manifest, target).values() for name in requirements.exclude
    }


def build_constraints(manifest: Manifest, target: Target | None = None) -> tuple[str, ...]:
    """The bounds that the lab and the boxes on this target put on the tools that build packages."""
    return _lines(
        [
            each
            for requirements in _requirements_by_source(manifest, target).values()
            for each in requirements.build_constraints
        ]
    )


def sourced_requirements(manifest: Manifest, target: Target | None = None) -> list[SourcedRequirement]:
    """All requirements and constraints on a target, less what is excluded and what `sync` provides by itself."""
    found = [SourcedRequirement("the project", Requirement(f"torch{manifest.torch}"))]
    if target and target.torch is not None:
        found = [SourcedRequirement(f"target `{target.name}`", Requirement(f"torch{target.torch}"))]
    for who, requirements in _requirements_by_source(manifest, target).items():
        found += [SourcedRequirement(who, requirement) for requirement in requirements.requires]
        found += [SourcedRequirement(who, requirement, is_constraint=True) for requirement in requirements.constraints]
    if manifest.pyproject:
        found += _from_pyproject(manifest.pyproject.dependencies.required, manifest, target)
        torch = [each for each in manifest.pyproject.dependencies.overrides if each.name == "torch"]
        found += [SourcedRequirement("an override in pyproject.toml", each, is_constraint=True) for each in torch]
    for box in manifest.boxes_for(target):
        if box.torch_range:
            found.append(
                SourcedRequirement(f"box `{box.name}`", Requirement(f"torch{box.torch_range}"), is_constraint=True)
            )
    left_out = {
        "vendorbox",
        *excluded_packages(manifest, target),
        *([manifest.pyproject.name] if manifest.pyproject else []),
    }
    return [sourced for sourced in found if sourced.package not in left_out]


def optional_requirements(manifest: Manifest, target: Target | None = None) -> list[SourcedRequirement]:
    """What the lab's groups and extras require, each with its part."""
    return _from_pyproject(manifest.pyproject.dependencies.optional, manifest, target) if manifest.pyproject else []


def spare_requirements(manifest: Manifest, target: Target | None = None) -> list[SourcedRequirement]:
    """The sources of packages that the lab does not always need, for when something else does."""
    return _from_pyproject(manifest.pyproject.dependencies.spare, manifest, target) if manifest.pyproject else []


def _from_pyproject(found: Iterable[Dependency], manifest: Manifest, target: Target | None) -> list[SourcedRequirement]:
    assert manifest.pyproject is not None
    excluded = excluded_packages(manifest, target)
    sourced = [SourcedRequirement(**vars(each)) for each in found if each.parent not in excluded]
    if any(each.name == "torch" for each in manifest.pyproject.dependencies.overrides):  # the solver knows of none
        is_overridden = {each.requirement for each in sourced if each.package == "torch" and not each.has_source}
        sourced = [each for each in sourced if each.requirement not in is_overridden]
    return [each for each in sourced if each.package not in excluded]


def _addresses_as_written(manifest: Manifest) -> dict[str, str]:
    """The manifest's URLs of packages, each under what the lock keeps of it."""
    groups = [*_requirements_by_source(manifest, None).values(), *(box.requirements for box in manifest.boxes.values())]
    requirements = [each for group in groups for each in (*group.requires, *group.constraints)]
    requirements += [each for box in manifest.boxes.values() for each in box.private]
    requirements += [each.requirement for each in manifest.pyproject.dependencies.all] if manifest.pyproject else []
    addresses = [each.url.partition("#")[0] for each in requirements if each.url]
    addresses += [without_revision(each) for each in addresses if each.startswith("git+")]
    return {without_credentials(address): address for address in addresses}


def url_to_fetch(package: Package, root: Path) -> str:
    """The full URL of a package that is not from an index. Only the manifest has the parameters that may be secret."""
    address, mark, fragment = str(package.url).partition("#")
    repo = without_revision(address) if address.startswith("git+") else address
    written = _addresses_as_written(Project(root).read_manifest()).get(repo, repo)
    return written + address.removeprefix(repo) + mark + fragment


def python_for(manifest: Manifest, locked: PackageSet | None) -> str:
    """The project's version of Python.

    Where the manifest is silent the lock decides, whichever Python runs the tool.
    """
    allowed = manifest.pyproject.python if manifest.pyproject else SpecifierSet()
    return manifest.python or (locked.request.python if locked else default_version(allowed))


def request_for(manifest: Manifest, target: Target, locked: PackageSet | None) -> Request:
    """What the manifest asks of a target's environment, in the form that the lock keeps."""
    bare = Request(target, target.python or python_for(manifest, locked), manifest.torch_index or "pypi")
    asked = [each for each in sourced_requirements(manifest, target) if each.meets_conditions(bare)]
    return replace(
        _with_pyproject(bare, manifest, asked),
        requires=_lines([sourced.requirement for sourced in asked if not sourced.is_constraint]),
        exclude=tuple(sorted(excluded_packages(manifest, target))),
        constraints=_lines([sourced.requirement for sourced in asked if sourced.is_constraint]),
        build_constraints=build_constraints(manifest, target),
    )


def _with_pyproject(request: Request, manifest: Manifest, asked: list[SourcedRequirement]) -> Request:
    """The request with what only pyproject.toml can ask for."""
    if manifest.pyproject is None:
        return request
    dependencies = manifest.pyproject.dependencies
    optional = [each for each in optional_requirements(manifest, request.target) if each.applies_to(request)]
    spare = [each for each in spare_requirements(manifest, request.target) if each.applies_to(request)]
    needed = [each for each in (*asked, *optional) if each.applies_to(request)]
    _require_paths(needed)
    pythons = {part: dependencies.parts.python_of(part) for part in dependencies.parts.stated}
    lines = {f"{each.part} {_line(each.requirement)}" for each in optional}
    return replace(
        request,
        overrides=_lines(list(dependencies.overrides)),
        optional=tuple(sorted(lines.union(f"{part} on Python {each}" for part, each in pythons.items() if each))),
        conflicts=tuple(map(" ".join, dependencies.parts.conflicts)),
        sources=tuple(
            sorted({*_described([*needed, *spare]), *(f"if needed {_line(each.requirement)}" for each in spare)})
        ),
    )


def _require_paths(requirements: Iterable[SourcedRequirement]) -> None:
    for each in requirements:
        if isinstance(local := each.source, LocalPackage) and not local.is_there:
            problem = "has no pyproject.toml or setup.py" if local.place.exists() else "does not exist"
            raise ManifestError(
                f"{each.who} takes {each.package} from {local.path}, which {problem}",
                hint="put it there, or correct the path. For a submodule, run `git submodule update --init`",
            )


def _described(requirements: Iterable[SourcedRequirement]) -> Iterator[str]:
    for each in requirements:
        if isinstance(each.source, LocalPackage):
            yield f"{each.package} {each.source.description}"
        elif each.source:
            written = without_credentials(each.source.settings["url"]).rstrip("/")
            yield f"{each.package} index {each.source.name} {hashlib.sha256(written.encode()).hexdigest()[:16]}"


def boxes_with_private_packages(manifest: Manifest, target: Target | None) -> list[BoxSpec]:
    """The boxes in a target's shared environment that have `private` requirements."""
    return [box for box in manifest.boxes_for(target) if box.private]


def private_requirements(box: BoxSpec) -> list[SourcedRequirement]:
    """A box's `private` requirements, with the box as who asks."""
    return [SourcedRequirement(f"box `{box.name}`, privately,", requirement) for requirement in box.private]


def spare_for_private(manifest: Manifest, box: BoxSpec, target: Target) -> list[SourcedRequirement]:
    """The lab's sources, for a box's private packages. One that it asks for by version comes from an index."""
    own = {each.package for each in private_requirements(box)}
    labs = [each for each in sourced_requirements(manifest, target) if each.source or each.parent]
    found = [*labs, *spare_requirements(manifest, target)]
    return [each for each in found if each.package not in own or isinstance(each.source, NamedIndex)]


def private_request(box: BoxSpec, main: PackageSet) -> Request:
    """What a box asks for privately, beside a main set.

    The project's `constraints` bound what is shared, so they do not apply.
    """
    against = None if main.is_uvs else hashlib.sha256(" ".join(pins_of(main.packages)).encode()).hexdigest()[:16]
    shared = replace(main.request, constraints=(), overrides=(), optional=(), conflicts=(), sources=())
    return replace(shared, requires=_lines(list(box.private)), against=against)


def answers_privately(locked: PackageSet, box: BoxSpec, main: PackageSet) -> bool:
    """Whether a box's private set still goes with a main set.

    uv.lock changes without vendorbox, so there only the versions that the set shares count. Its request lists them.
    """
    is_as_asked = replace(locked.request, constraints=()) == private_request(box, main)
    return is_as_asked and set(locked.request.constraints).issubset(pins_of(main.packages))


def pins_of(packages: Iterable[Package]) -> tuple[str, ...]:
    """Each package as `NAME==VERSION`."""
    return tuple(f"{package.name}=={package.version}" for package in packages)


def _lines(requirements: list[Requirement]) -> tuple[str, ...]:
    """Requirements in one spelling and order, so that rearranging the manifest does not make the lock stale."""
    return tuple(sorted(set(map(_line, requirements))))


def _line(requirement: Requirement) -> str:
    return without_credentials(canonicalize_name(requirement.name) + str(requirement).removeprefix(requirement.name))
