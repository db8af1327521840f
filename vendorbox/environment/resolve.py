"""Turns a request into a package set, with the torchvision and torchaudio that belong to its torch."""

import logging
import re
import sys
from collections.abc import Mapping, Sequence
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
        if sources := [p.name for p in packages.values() if not any(f.name.endswith(".whl") for f in p.files)]:
            log.warning("these have no wheel, so uv runs their build code: %s", ", ".join(sources))
        torch = _describe_torch(packages["torch"], self.request.target) if "torch" in packages else None
        return PackageSet(self.request, tuple(packages[name] for name in sorted(packages)), torch)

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
