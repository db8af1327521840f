"""A git that knows reftable, which came with 2.45. Run as a module, it gets one from conda-forge if need be."""

import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from tests.helpers.lab import REPOSITORY

_PREFIX = REPOSITORY / ".dev" / "git"


@cache
def new_git():
    """The one on PATH or under .dev/, or None."""
    for program in (shutil.which("git"), shutil.which("git", path=_PREFIX / "bin")):
        if program and _version_of(program) >= (2, 45):
            return Path(program)
    return None


def _version_of(program):
    printed = subprocess.check_output([program, "version"], text=True)
    return tuple(map(int, re.findall(r"\d+", printed)[:2]))


if __name__ == "__main__" and not new_git():
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", _PREFIX, "--channel", "conda-forge", "git>=2.45"]
    if not shutil.which("micromamba") or subprocess.run(create).returncode != 0:
        print("There is no git 2.45 or later, and micromamba gave none: the tests of reftable will be skipped.")
