"""Build tools that a machine lacks, installed once into the cache and never into the lab's environment."""

import logging
import os
import platform
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from vendorbox.environment import conda_forge, uv
from vendorbox.project.cache import cache_path, exclusively

log = logging.getLogger(__name__)

BUCKET = "tools-v1"
_COMPLETE = ".complete"


def from_pypi(name: str, requirements: Sequence[str], python: Path, *, offline: bool) -> Path:
    def install(folder: Path) -> None:
        options = ["--target", str(folder), "--python", str(python), "--only-binary=:all:"]
        uv.run(["pip", "install", *options, *requirements], cwd=Path.cwd(), doing=f"installing {name}", offline=offline)

    return _provide(name, install)


def from_conda_forge(name: str, packages: Sequence[str], *, offline: bool) -> Path:
    return _provide(
        name, lambda folder: conda_forge.create(folder, packages, doing=f"installing {name}", offline=offline)
    )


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
