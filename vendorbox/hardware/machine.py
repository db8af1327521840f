"""This machine as a target."""

import platform
import sys

from packaging.version import Version

from vendorbox.errors import VendorboxError
from vendorbox.project.targets import DEFAULT_GLIBC, DEFAULT_MACOS, PLATFORMS, Target

_SYSTEMS = {"linux": "linux", "darwin": "macos", "win32": "windows"}


def this_platform() -> str:
    processor = platform.machine().lower().replace("amd64", "x86_64")
    return f"{_SYSTEMS.get(sys.platform, sys.platform)}-{processor}"


def this_machine() -> Target:
    """A newer system is described by the defaults, so that its lock serves older machines too."""
    name = this_platform()
    if name not in PLATFORMS:
        raise VendorboxError(
            f"torch has no current wheels for this machine ({name})",
            hint="use an environment that has torch already, with --env PYTHON",
        )
    return Target(
        "default",
        name,
        glibc=min(_glibc() or DEFAULT_GLIBC, DEFAULT_GLIBC, key=Version) if "linux" in name else None,
        macos=min(_macos() or DEFAULT_MACOS, DEFAULT_MACOS, key=Version) if "macos" in name else None,
    )


def misfit(target: Target) -> str | None:
    """Why this machine cannot run what was locked for the target."""
    if target.platform != this_platform():
        return f"it is for {target.platform}, and this is {this_platform()}"
    for system, wanted, present in (("glibc", target.glibc, _glibc()), ("macOS", target.macos, _macos())):
        if wanted and present and Version(present) < Version(wanted):
            return f"it needs {system} {wanted}, and this machine has {present}"
    return None


def _glibc() -> str | None:
    library, version = platform.libc_ver()
    return version if library == "glibc" else None


def _macos() -> str | None:
    return platform.mac_ver()[0] or None
