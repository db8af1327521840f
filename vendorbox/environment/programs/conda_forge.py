"""Installs from conda-forge, with whichever conda program the user has."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from vendorbox import process
from vendorbox.errors import VendorboxError


def find_program() -> str | None:
    """The path of the user's micromamba, mamba or conda, in that order."""
    names = (os.environ.get("MAMBA_EXE", ""), "micromamba", "mamba", os.environ.get("CONDA_EXE", ""), "conda")
    return next(filter(None, map(shutil.which, names)), None)


def create(prefix: Path, packages: Sequence[str], *, doing: str, offline: bool) -> None:
    """Makes a conda environment with these packages.

    That happens in place, since conda writes the prefix into its files, so the caller marks it as complete.
    """
    program = find_program()
    if program is None:
        raise VendorboxError("there is no micromamba, mamba or conda on PATH")
    shutil.rmtree(prefix, ignore_errors=True)
    options = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
    if offline:
        options.append("--offline")
    finished = process.run([program, "create", *options, f"--prefix={prefix}", *packages], activity=doing)
    if not finished.ok:
        shutil.rmtree(prefix, ignore_errors=True)
        said = [line for line in (finished.stdout + finished.stderr).splitlines() if line.strip()]
        raise VendorboxError("\n  ".join([f"{Path(program).name} failed:", *said[-4:]]))
