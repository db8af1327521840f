"""One run of uv's resolver for a request, and who is to blame when it fails."""

import logging
import re
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from vendorbox.environment.cannot_be_private import CannotBePrivate
from vendorbox.environment.programs import interpreters
from vendorbox.environment.programs.uv import UvError
from vendorbox.environment.resolving import indexes, unhashed
from vendorbox.environment.resolving.pylock import Compilation
from vendorbox.environment.resolving.request import SourcedRequirement, pins_of
from vendorbox.environment.resolving.sourcing import Sourcing
from vendorbox.environment.wheel_tags import can_install
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Package, PackageSet, Request
from vendorbox.project.manifest.boxes import ALWAYS_SHARED
from vendorbox.project.manifest.dependencies.following import TORCHS_OWN
from vendorbox.project.manifest.targets import Target
from vendorbox.project.systems import wheel_glibc

log = logging.getLogger(__name__)

_UV_PLATFORMS = {"macos-arm64": "aarch64-apple-darwin", "windows-x86_64": "x86_64-pc-windows-msvc"}

Packages = Mapping[str, Package]


class Conflict(VendorboxError):
    """No versions satisfy everybody."""

    def __init__(
        self, error: UvError, requirements: Sequence[SourcedRequirement], target: str | None, role: str = indexes.PYPI
    ) -> None:
        reason = " ".join(error.reason.partition("cause: ")[2].split()) or error.reason
        self.packages = set(re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)*", reason))
        self.parts = {each.part for each in requirements if each.part and each.package in self.packages}
        self.lacks_dates = (
            re.search("missing an upload date|no publish time", " ".join(error.output.split())) is not None
        )
        involved = [str(each) for each in requirements if each.package in self.packages]  # uv says only "you require"
        if role != indexes.PYPI and self.packages.intersection(TORCHS_OWN):
            involved.append(f"torch comes from {indexes.address_of(role)}")
        where = f", for target `{target}`" if target else ""
        super().__init__(
            "\n  ".join([f"these requirements cannot be met together{where}:", *involved, f"uv: {reason}"]),
            hint="correct or loosen one of them in vendorbox.toml; a box's own `requires` replaces its recipe's",
            cause=error.cause,
        )


@dataclass(frozen=True)
class Resolver:
    """Resolves one request with uv, as often as the search for a torch needs."""

    request: Request
    requirements: Sequence[SourcedRequirement]
    keep: Sequence[Package]  # versions that move only if they must
    root: Path
    offline: bool
    as_of: str | None = None  # a date. What is pinned, or cannot be had by then, is taken from later
    spare: Sequence[SourcedRequirement] = ()  # sources that count once something needs their package
    rereads_folders: bool = True  # uv's cache does not notice a change to the requirements.txt that a setup.py reads

    def resolve(
        self, also: Sequence[str] = (), bounds: Sequence[SourcedRequirement] = (), role: str = indexes.PYPI
    ) -> Packages:
        """The request's packages, with those in `also` and within `bounds`; or raises `Conflict`.

        `role` is the index of torch's own packages.
        """
        return {each.name: each for each in unhashed.with_hashes(self.try_out(also, bounds, role).values())}

    def try_out(
        self, also: Sequence[str] = (), bounds: Sequence[SourcedRequirement] = (), role: str = indexes.PYPI
    ) -> Packages:
        """As `resolve`, but it downloads no file for its hash. `unhashed.with_hashes` makes up for that."""
        asked = {*also, *(each.package for each in self.requirements if each.is_direct_on(self.request))}
        own = [
            name
            for name in TORCHS_OWN
            if name in asked and not any(each.names_file_of(name) for each in self.requirements)
        ]
        packages = self._compile(also, [*self.requirements, *bounds], role, own)
        # uv takes a package from a named index only if it is asked for directly.
        strays = [name for name in TORCHS_OWN if name in packages and packages[name].index not in (role, None)]
        return (
            self._compile([*also, *strays], [*self.requirements, *bounds], role, own + strays) if strays else packages
        )

    def resolve_private(self, box: str, main: PackageSet) -> PackageSet:
        """Resolves a box's private packages against the main set's torch and NumPy.

        The result holds what was asked for, and whatever differs from the main set.
        """
        log.info("Resolving the private packages of %s", box)
        shared = {package.name: package for package in main.packages}
        fixed = [Requirement(f"{name}=={shared[name].version}") for name in ALWAYS_SHARED if name in shared]
        roles = {name: package.index for name, package in shared.items() if indexes.address_of(package.index or "")}
        bounds = [SourcedRequirement("the environment", each, is_constraint=True) for each in fixed]
        try:
            packages = self.try_out(list(roles), bounds, roles.get("torch") or indexes.PYPI)
        except Conflict as conflict:
            named = [each.requirement for each in self.requirements if each.package in conflict.packages - {"numpy"}]
            if not named or "numpy" not in conflict.packages.intersection(shared):
                raise
            reason = f"it does not fit the environment's NumPy, and {conflict.message}"
            raise CannotBePrivate(box, canonicalize_name(named[0].name), str(named[0].specifier), reason) from None
        asked = {each.package for each in self.requirements}
        own = [
            package
            for name, package in sorted(packages.items())
            if name in asked or name not in shared or package.version != shared[name].version
        ]
        warn_of_source_builds(own, self.keep)
        taken = [package for _, package in sorted(packages.items()) if package not in own]
        request = replace(self.request, constraints=pins_of(taken)) if main.is_uvs else self.request
        torch = None if main.is_uvs else main.torch
        return PackageSet(request, unhashed.with_hashes(own), torch, kind="private", box=box)

    def _compile(
        self, also: Sequence[str], requirements: Sequence[SourcedRequirement], role: str, from_role: list[str]
    ) -> Packages:
        exempt = {*TORCHS_OWN, *(each.package for each in requirements if each.is_pin)}
        dated = self.as_of is not None
        while True:
            options = []
            if dated:
                options.append(f"--exclude-newer={self.as_of}T00:00:00Z")
                options += [f"--exclude-newer-package={name}=false" for name in sorted(exempt)]
            try:
                return self._compile_once(also, requirements, role, from_role, options)
            except Conflict as conflict:
                if dated and conflict.lacks_dates:
                    log.warning("the package index gives no upload dates, so the newest packages that fit are taken")
                    dated = False
                elif dated and not conflict.packages <= exempt:
                    exempt |= conflict.packages
                else:
                    raise

    def _compile_once(
        self,
        also: Sequence[str],
        requirements: Sequence[SourcedRequirement],
        role: str,
        from_role: list[str],
        options: list[str],
    ) -> Packages:
        while True:
            with tempfile.TemporaryDirectory(prefix="vendorbox-") as scratch:
                sourcing = Sourcing(requirements, self.spare, self.request, Path(scratch))
                try:
                    packages = self._ask_uv(also, sourcing, role, from_role, options)
                except UvError as error:
                    if error.is_conflict and not self.offline:
                        raise Conflict(error, requirements, self.request.target.name, role) from None
                    raise
                if not (woken := sourcing.woken_by(packages)):
                    return sourcing.as_locked(packages)
            requirements = [*requirements, *woken]

    def _ask_uv(
        self, also: Sequence[str], sourcing: Sourcing, role: str, from_role: list[str], options: list[str]
    ) -> Packages:
        request = self.request
        platform = _uv_platform(request.target)
        unsourced = sourcing.not_for_uv_to_source(from_role if role != indexes.PYPI else ())
        options = [*options, *(f"--no-sources-package={name}" for name in unsourced)]
        if self.rereads_folders:  # --refresh-package would be refused beside --offline
            options = [*options, *(f"--upgrade-package={name}" for name in sourcing.to_be_built())]
        compilation = Compilation(
            [*sourcing.requirements(role), *also],
            ["--python", self._python, f"--python-version={request.python}", f"--python-platform={platform}", *options],
            cwd=self.root,
            doing="resolving packages",
            offline=self.offline,
            lists={
                "constraints": sourcing.constraints(role),
                "overrides": sourcing.overrides(),
                "excludes": request.exclude,
                "build-constraints": request.build_constraints,
            },
            pinned=[*indexes.pinned_index(role, from_role), *sourcing.pinned_indexes()],
            takes_folders=sourcing.has_folders,
            prefer=self.keep,
            env={"MACOSX_DEPLOYMENT_TARGET": request.target.macos},
        )
        with indexes.reaching(role):
            resolved = unhashed.resolve(
                compilation, lambda file: not file.endswith(".whl") or can_install(file, request)
            )
        return {name: each.package for name, each in resolved.items()}

    @cached_property
    def _python(self) -> Path:
        """The interpreter for uv to resolve with.

        Any will do, but the right one is better at building a package's metadata.
        """
        return interpreters.find_installed(self.request.python, self.root) or Path(sys.executable)


def warn_of_source_builds(packages: Iterable[Package], locked: Iterable[Package]) -> None:
    """Warns of the packages that have no wheel, since installing one runs its code, unless they are `locked` so."""
    told = _without_wheel(locked)
    if names := {name for name, _ in _without_wheel(packages) - told}:
        log.warning("these packages have no wheel, so uv runs their build code: %s", ", ".join(sorted(names)))


def _without_wheel(packages: Iterable[Package]) -> set[tuple[str, str | None]]:
    published = (each for each in packages if not each.folder)
    return {(each.name, each.version) for each in published if not any(one.name.endswith(".whl") for one in each.files)}


def _uv_platform(target: Target) -> str:
    if target.glibc is None:
        return _UV_PLATFORMS[target.platform]
    return f"{target.platform.removeprefix('linux-')}-manylinux_2_{wheel_glibc(target.glibc)}"
