"""Build tools that a machine lacks, installed once into the cache and never into the lab's environment."""

import logging
import os
import platform
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from vendorbox import process
from vendorbox.environment import uv
from vendorbox.errors import VendorboxError
from vendorbox.project.cache import cache_path, exclusively

log = logging.getLogger(__name__)

BUCKET = "tools-v1"
_COMPLETE = ".complete"


def from_pypi(name: str, requirements: Sequence[str], python: Path, *, offline: bool) -> Path:
    def install(folder: Path) -> None:
        options = ["--target", str(folder), "--python", str(python), "--only-binary=:all:"]
        uv.run(["pip", "install", *options, *requirements], cwd=Path.cwd(), doing=f"installing {name}", offline=offline)

    return _provide(name, install)


def from_conda_forge(name: str, packages: Sequence[str], *, offline: bool) -> Path | None:
    """None if it is not there yet, and there is no program to install it with."""
    candidates = [os.environ.get("MAMBA_EXE"), "micromamba", "mamba", os.environ.get("CONDA_EXE"), "conda"]
    program = next(filter(None, map(shutil.which, filter(None, candidates))), None)

    def install(folder: Path) -> None:
        options = ["--yes", "--prefix", str(folder), "--override-channels", "--channel", "conda-forge"]
        command = [str(program), "create", *options, *["--offline"] * offline, *packages]
        finished = process.run(command, activity=f"installing {name}")
        if not finished.ok:
            said = (finished.stderr.strip() or finished.stdout.strip()).splitlines()[-8:]
            message = "\n  ".join([f"{name} could not be installed from conda-forge:", *said])
            raise VendorboxError(message, hint="check the network and your conda settings")

    return _provide(name, install) if program or (_folder(name) / _COMPLETE).exists() else None


def _folder(name: str) -> Path:
    return cache_path(BUCKET, f"{name}-{sys.platform}-{platform.machine()}")


def _provide(name: str, install: Callable[[Path], None]) -> Path:
    """In place and marked last, since conda writes its prefix into what it installs."""
    folder = _folder(name)
    with exclusively(folder.with_name(f".{folder.name}.lock"), name):
        if not (folder / _COMPLETE).exists():
            log.info("Installing %s into the cache", name)
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            (folder / _COMPLETE).touch()
        os.utime(folder)  # `vendorbox cache prune` goes by this
    return folder
