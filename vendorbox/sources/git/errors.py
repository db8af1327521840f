"""The error for a git command that failed."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.runtime.pins.git_command import checkout_around


class GitError(VendorboxError):
    """A git command that failed, with git's own words as its `reason`."""

    def __init__(self, arguments: Sequence[str | Path], folder: Path, stderr: str) -> None:
        lines = (line.rstrip("\0 ") for line in stderr.strip().splitlines())  # git pads what a remote says
        self.reason = "\n  ".join(line for line in lines if line.strip())
        self.is_distrust = re.search("dubious ownership|unsafe repository", self.reason) is not None
        if self.is_distrust:
            top = _superproject(folder)
            trust = shlex.join(["git", "config", "--global", "--add", "safe.directory", str(top)])
            super().__init__(
                f"git does not work in {top}, which belongs to another user",
                hint=f"if you trust them, run `{trust}`. That serves its boxes too",
            )
            return
        command = next(word for word in map(str, arguments) if not word.startswith("-") and "=" not in word)
        super().__init__(
            f"`git {command}` failed in {folder}:\n  {self.reason}",
            hint="mend what git names, and run the command again; -v shows each git command",
        )


def _superproject(folder: Path) -> Path:
    """The checkout that a folder lies in; or, if that is a submodule, the outermost one that holds it."""
    top = Path(checkout_around(str(folder.resolve())) or folder)
    while (around := checkout_around(str(top.parent))) and Path(around) != top:
        if not Path(around, ".gitmodules").is_file():
            break
        top = Path(around)
    return top
