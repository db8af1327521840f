"""Turns a request into a package set, with the torchvision and torchaudio that belong to its torch."""

import logging
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from vendorbox.environment import interpreters
from vendorbox.environment.pylock import compile_requirements
from vendorbox.environment.request import Ask
from vendorbox.environment.uv import UvError
from vendorbox.errors import VendorboxError
from vendorbox.hardware import facts
from vendorbox.project.boxes import ALWAYS_SHARED
from vendorbox.project.lock import Package, PackageSet, Request
from vendorbox.project.targets import Target

log = logging.getLogger(__name__)

_UV_GLIBC_MINORS = (17, 28, *range(31, 41))
_UV_PLATFORMS = {"macos-arm64": "aarch64-apple-darwin", "windows-x86_64": "x86_64-pc-windows-msvc"}

Packages = Mapping[str, Package]


class Conflict(VendorboxError):
    """No versions satisfy everybody."""


@dataclass(frozen=True)
class Resolver:
    request: Request
    asks: Sequence[Ask]
    keep: Sequence[Package]  # versions that move only if they must
    root: Path
    offline: bool

    def resolve(self) -> PackageSet:
        log.info("Resolving packages for %s", self.request.target.name)
        packages = self._with_torchvision()
        _name_builds(packages.values())
        torch = _describe_torch(packages["torch"], self.request.target) if "torch" in packages else None
        return PackageSet(self.request, tuple(packages[name] for name in sorted(packages)), torch)

    def resolve_private(self, box: str, main: PackageSet) -> PackageSet:
        """Against main's torch and NumPy. It holds what was asked for, and whatever differs from main."""
        log.info("Resolving the private packages of %s", box)
        shared = {package.name: package for package in main.packages}
        fixed = [Requirement(f"{name}=={shared[name].version}") for name in ALWAYS_SHARED if name in shared]
        packages = self._compile([], [Ask("the environment", each, is_constraint=True) for each in fixed])
        asked = {ask.package for ask in self.asks}
        own = [
            package
            for name, package in sorted(packages.items())
            if name in asked or name not in shared or package.version != shared[name].version
        ]
        refuse_compiled_twins(box, own, {name: str(package.version) for name, package in shared.items()})
        _name_builds(own)
        return PackageSet(self.request, tuple(own), main.torch, kind="private", box=box)

    def _with_torchvision(self) -> Packages:
        """Most research code imports torchvision and few repos say so. It is added wherever it fits."""
        asked = {ask.package for ask in self.asks if not ask.is_constraint}
        if "torch" not in asked or "torchvision" in (*asked, *self.request.exclude):
            return self._paired([])
        try:
            return self._paired(["torchvision"])
        except Conflict:
            packages = self._paired([])
        log.warning("torchvision is left out: none fits torch %s and the rest", packages["torch"].version)
        return packages

    def _paired(self, also: list[str]) -> Packages:
        packages = self._compile(also, [])
        release = facts.release_of(str(packages["torch"].version)) if "torch" in packages else None
        if release is None or _belong_together(release, packages):
            return packages
        # Keep torch and move its companions. Failing that, someone has pinned one of them: move torch.
        others = [each for each in facts.releases().values() if _has_companions(each, packages)]
        conflicts = []
        for candidate in [release, *(each for each in reversed(others) if each is not release)]:
            try:
                return self._compile(also, _bounds(candidate))
            except Conflict as conflict:
                conflicts.append(conflict)
        raise conflicts[0]

    def _compile(self, also: list[str], bounds: list[Ask]) -> Packages:
        request, asks = self.request, [*self.asks, *bounds]
        platform = _uv_platform(request.target)
        try:
            resolved = compile_requirements(
                [*(str(ask.requirement) for ask in asks if not ask.is_constraint), *also],
                ["--python", self._python, "--python-version", request.python, "--python-platform", platform],
                lists={
                    "constraints": [str(ask.requirement) for ask in asks if ask.is_constraint],
                    "excludes": request.exclude,
                    "build-constraints": request.build_constraints,
                },
                prefer=self.keep,
                cwd=self.root,
                doing="resolving packages",
                offline=self.offline,
                env={"MACOSX_DEPLOYMENT_TARGET": request.target.macos},
            )
        except UvError as error:
            if error.is_conflict and not self.offline:
                raise _explain(error, asks) from None
            raise
        return {name: each.package for name, each in resolved.items()}

    @cached_property
    def _python(self) -> Path:
        """Any Python can resolve for another. The right one is better at building a package's metadata."""
        return interpreters.find_installed(self.request.python, self.root) or Path(sys.executable)


def refuse_compiled_twins(box: str, private: Iterable[Package], shared: Mapping[str, str]) -> None:
    """Compiled code imports by real names, past the router, and so would get the other copy's modules."""
    for package in private:
        wheels = [file.name for file in package.files if file.name.endswith(".whl")]
        if package.name in shared and any(not wheel.endswith("-none-any.whl") for wheel in wheels):
            raise VendorboxError(
                f"box `{box}` needs a private {package.name} {package.version}, which has compiled parts "
                f"and cannot share a process with the environment's {shared[package.name]}",
                hint=f"settle on one version of {package.name}, by bounding it in the box's `requires`",
            )


def _name_builds(packages: Iterable[Package]) -> None:
    if names := [each.name for each in packages if not any(file.name.endswith(".whl") for file in each.files)]:
        log.warning("these have no wheel, so uv runs their build code: %s", ", ".join(names))


def _version(packages: Packages, name: str) -> Version:
    return Version(Version(str(packages[name].version)).base_version)


def _has_companions(release: facts.Release, packages: Packages) -> bool:
    return all(_version(packages, name) == each for name, each in release.companions.items() if name in packages)


def _belong_together(release: facts.Release, packages: Packages) -> bool:
    numpy_fits = release.numpy_2_ok or "numpy" not in packages or _version(packages, "numpy").major < 2
    return numpy_fits and _has_companions(release, packages)


def _bounds(release: facts.Release) -> list[Ask]:
    lines = [f"{name}=={version}" for name, version in {"torch": release.version, **release.companions}.items()]
    lines += [] if release.numpy_2_ok else ["numpy<2"]
    return [Ask(f"torch {release.version}", Requirement(line), is_constraint=True) for line in lines]


def _describe_torch(torch: Package, target: Target) -> str:
    version = str(torch.version)
    release = facts.release_of(version)
    if release is None:
        log.warning("torch %s is unknown to this vendorbox, so its match with torchvision is unchecked", version)
    elif target.platform == "linux-x86_64" and "+" not in version:
        return f"{version}+{release.pypi_variant}"
    return version


def _uv_platform(target: Target) -> str:
    if target.glibc is None:
        return _UV_PLATFORMS[target.platform]
    minor = max(known for known in _UV_GLIBC_MINORS if known <= Version(target.glibc).minor)
    return f"{target.platform.removeprefix('linux-')}-manylinux_2_{minor}"


def _explain(error: UvError, asks: Sequence[Ask]) -> Conflict:
    """uv says "you require". This says who."""
    reason = " ".join(error.reason.partition("cause: ")[2].split()) or error.reason
    mentioned = set(re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)*", reason))
    involved = [str(ask) for ask in asks if ask.package in mentioned]
    return Conflict(
        "\n  ".join(["these requirements cannot be met together:", *involved, f"uv: {reason}"]),
        hint="correct or loosen one of them in vendorbox.toml; a box's own `requires` replaces its recipe's",
    )
