"""The error for a git command that failed."""

from collections.abc import Sequence
from pathlib import Path

from vendorbox.errors import VendorboxError


class GitError(VendorboxError):
    """A git command that failed, with git's own words as its `reason`."""

    def __init__(self, arguments: Sequence[str | Path], folder: Path, stderr: str) -> None:
        self.reason = "\n  ".join(line for line in stderr.strip().splitlines() if line.strip())
        command = next(word for word in map(str, arguments) if not word.startswith("-") and "=" not in word)
        super().__init__(
            f"`git {command}` failed in {folder}:\n  {self.reason}",
            hint="mend what git names, and run the command again; -v shows each git command",
        )
