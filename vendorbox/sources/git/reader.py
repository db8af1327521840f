"""GitPython, set up to read repositories. It is slow to load, so only `Git.reader` imports this module.

Only its command interface is used, the one that `Repo.git` has. Its objects take every hash for SHA-1, its references
do not know reftable, and its parser of configuration misreads files that git accepts.
"""

import errno
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vendorbox import process
from vendorbox.sources.git.errors import GitError

# The import runs `git version` twice, and raises if git is missing. Pointed at no program, it falls back on PATH.
with process.exported({"GIT_PYTHON_GIT_EXECUTABLE": os.devnull, "GIT_PYTHON_REFRESH": "quiet"}):
    import git


class GitReader(git.Git):
    """Git's commands as methods, as in `reader.merge_base(a, b)`, with vendorbox's logging and errors."""

    def __init__(self, folder: Path, variables: Mapping[str, str]) -> None:
        super().__init__(folder)
        self._folder = folder
        self.update_environment(**variables)

    def execute(self, command: Sequence[str], **options: Any) -> Any:  # type: ignore[override]
        """Gives the command's output, or raises `GitError`."""
        process.log_command(command)
        if not os.access(self._folder, os.X_OK):  # GitPython would run it in the current folder instead
            raise process.start_error("git", os.strerror(errno.EACCES if self._folder.exists() else errno.ENOENT))
        try:
            with process.exported({}):  # GitPython cannot take away a variable, such as the GIT_DIR of a hook
                status, output, stderr = super().execute(
                    command, with_extended_output=True, with_exceptions=False, **options
                )
        except git.GitCommandNotFound as error:
            raise process.start_error("git", os.strerror(errno.ENOENT)) from error
        except OSError as error:
            raise process.start_error("git", error.strerror) from error
        if status != 0:
            raise GitError(command[1:], self._folder, stderr)
        return output
