"""Asks git itself, for the few questions that its files do not answer."""

from __future__ import annotations

import os
import subprocess

from vendorbox.runtime import layout
from vendorbox.runtime.errors import BoxError


def ask_git(folder: str, *arguments: str) -> str:
    """What a git command that changes nothing prints in a checkout."""
    env = {key: value for key, value in os.environ.items() if key not in layout.GIT_REPOSITORY_VARIABLES}
    command = ["git", "--no-optional-locks", *arguments]
    try:
        return os.fsdecode(subprocess.check_output(command, cwd=folder, env=env, stderr=subprocess.PIPE))
    except (OSError, subprocess.CalledProcessError) as error:
        raise BoxError(
            f"git could not tell whether {folder} was edited", hint="see `vendorbox status`; git must be on PATH"
        ) from error
