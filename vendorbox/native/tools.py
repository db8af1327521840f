"""Build tools that a machine lacks, installed once and never into the lab's environment.

They go into the cache, unless they are `lasting`: a box that compiles when it is imported cannot run without them.
"""

import logging
import os
import platform
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from vendorbox.environment.programs import conda_forge, uv
from vendorbox.support.file_locks import exclusively
from vendorbox.support.user_folders import cache_folder, data_folder

log = logging.getLogger(__name__)

BUCKET = "tools-v1"
_COMPLETE = ".complete"


def from_pypi(name: str, requirements: Sequence[str], python: Path, *, offline: bool, lasting: bool = False) -> Path:
    """The folder of a tool that comes as wheels. It is installed if need be."""

    def install(folder: Path) -> None:
        options = ["--target", str(folder), "--python", str(python), "--only-binary=:all:"]
        uv.run(["pip", "install", *options, *requirements], cwd=Path.cwd(), doing=f"installing {name}", offline=offline)

    return _provide(name, install, lasting)


def from_conda_forge(name: str, packages: Sequence[str], *, offline: bool, lasting: bool = False) -> Path:
    """The folder of a tool that comes as conda packages. It is installed if need be."""

    def install(folder: Path) -> None:
        conda_forge.create(folder, packages, doing=f"installing {name}", offline=offline)

    return _provide(name, install, lasting)


def _provide(name: str, install: Callable[[Path], None], lasting: bool) -> Path:
    """A tool's folder. It is installed in place and marked last, since conda writes its prefix into the files."""
    place = Path(BUCKET, f"{name}-{sys.platform}-{platform.machine()}")
    is_kept = lasting or (data_folder() / place / _COMPLETE).exists()
    folder = (data_folder() if is_kept else cache_folder()) / place
    folder.parent.mkdir(parents=True, exist_ok=True)
    with exclusively(folder.with_name(f".{folder.name}.lock"), name):
        if not (folder / _COMPLETE).exists():
            log.info("Installing %s into %s", name, folder.parent)
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            (folder / _COMPLETE).touch()
        os.utime(folder)  # `vendorbox cache prune` goes by this
    return folder
