"""Finds a Python: one to build an environment on, or the one that --env names."""

import os
import platform
import sys
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from vendorbox.environment import uv
from vendorbox.errors import VendorboxError
from vendorbox.project.pyproject import allows_python


def default_version(allowed: SpecifierSet) -> str:
    """The tool's own Python, which is sure to be there, or else the nearest that is allowed."""
    versions = [f"3.{minor}" for minor in sorted(range(7, 30), key=lambda minor: abs(minor - sys.version_info.minor))]
    return next((version for version in versions if allows_python(allowed, version)), versions[0])


def is_version(present: str, wanted: str) -> bool:
    return f"{present}.".startswith(f"{wanted}.")


def find_installed(version: str, cwd: Path) -> Path | None:
    if is_version(platform.python_version(), version):
        return Path(sys.executable)
    if in_pyenv := _find_in_pyenv(version):
        return in_pyenv
    try:
        found = uv.run(["python", "find", "--system", "--no-project", version], cwd=cwd, doing="finding Python")
    except uv.UvError:
        return None
    return Path(found.strip())


def provide(version: str, cwd: Path, offline: bool) -> Path:
    found = find_installed(version, cwd)
    if found is None and os.environ.get("UV_PYTHON_DOWNLOADS") not in ("never", "false", "0"):
        try:
            uv.run(["python", "install", "--no-bin", version], cwd=cwd, doing="fetching Python", offline=offline)
        except uv.UvError as error:
            raise _no_python(version) from error
        found = find_installed(version, cwd)
    if found is None:
        raise _no_python(version)
    return found


def _no_python(version: str) -> VendorboxError:
    return VendorboxError(
        f"Python {version} is not on this machine, and uv could not fetch it",
        hint=f"install it (`pyenv install {version}`) and put it on PATH, or change project.python",
    )


def _find_in_pyenv(version: str) -> Path | None:
    """pyenv's shims fail for a version that is not selected, and that stops uv's own search."""
    found = {}
    for python in Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv").glob("versions/*/bin/python"):
        try:
            if is_version(python.parents[1].name, version):
                found[Version(python.parents[1].name)] = python
        except InvalidVersion:
            continue
    return found[max(found)] if found else None
