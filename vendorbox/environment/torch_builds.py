"""Which builds of torch and its companions an environment holds, read without running them."""

import re
from dataclasses import dataclass

from packaging.version import Version

from vendorbox.environment.installed import Installed
from vendorbox.hardware import facts
from vendorbox.hardware.facts import TorchBuild
from vendorbox.hardware.judge import is_on_pypi
from vendorbox.project.systems import Numbers, version_numbers


@dataclass(frozen=True)
class InstalledBuild:
    """An installed torch, torchvision or torchaudio, and the CUDA that it was built for."""

    name: str
    version: str  # without the build
    cuda: Numbers | None  # empty for a build without CUDA; None if that cannot be told
    is_official: bool  # a wheel of PyTorch's, and so one that the facts describe

    @property
    def variant(self) -> str | None:
        """The build's tag, such as `cu126` or `cpu`, if that can be told."""
        if self.cuda is None:
            return None
        return "cu" + "".join(map(str, self.cuda)) if self.cuda else "cpu"

    @property
    def label(self) -> str:
        """The version with its build, as in `2.7.1+cu126`."""
        return f"{self.version}+{self.variant}" if self.variant else self.version

    def __str__(self) -> str:
        return f"{self.name} {self.label}"


def read_build(installed: Installed, name: str, platform: str) -> InstalledBuild | None:
    """Tells which build of a package is installed. None if the package is not."""
    if name not in installed.versions:
        return None
    version = Version(installed.versions[name])
    tag = version.local or ""
    source = installed.read_file(name, f"{name}/version.py")
    is_official = installed.installer(name) != "conda" and re.fullmatch(r"|cpu|cu\d+", tag) is not None
    cuda = facts.cuda_of(tag) if tag and is_official else _by_version_file(source)
    if cuda is None and is_official and not tag:
        cuda = _as_on_pypi(name, version.public, platform)
    return InstalledBuild(name, version.public, cuda, is_official)


def known_build(torch: InstalledBuild) -> TorchBuild | None:
    """What the facts say of an installed torch, if it is a build that they list."""
    release = facts.release_of(torch.version) if torch.is_official else None
    if release is None:
        return None
    return next((build for build in facts.builds_of(release) if build.variant == torch.variant), None)


def _by_version_file(source: str) -> Numbers | None:
    """torch writes `cuda = '12.6'` or None there, torchvision `cuda = 12060`, and each may tag its version."""
    if found := re.search(r"""^cuda\b[^=\n]*= *(?:None|['"](\d+\.\d+))""", source, re.MULTILINE):
        return version_numbers(found[1] or "")
    if found := re.search(r"""^__version__ *= *['"][^+\n]+\+(cpu|cu\d+)['"]""", source, re.MULTILINE):
        return facts.cuda_of(found[1])
    if found := re.search(r"^cuda *= *(\d{4,5})\b", source, re.MULTILINE):
        return int(found[1]) // 1000, int(found[1]) % 1000 // 10
    return None


def label_on_pypi(version: str, platform: str) -> str:
    """A release of torch with the CUDA of its wheel on PyPI, as in `2.7.1+cu126`, where the facts tell."""
    return InstalledBuild("torch", version, _as_on_pypi("torch", version, platform) or None, is_official=True).label


def _as_on_pypi(name: str, version: str, platform: str) -> Numbers | None:
    for build in facts.builds():
        release = build.release
        its_version = str(release.version) if name == "torch" else release.companions.get(name)
        if its_version == version and is_on_pypi(build, platform):
            return build.cuda
    return None
