"""Runs git, in one of two ways.

`Git.reader`, which is GitPython, reads history, remotes, and the submodules of what is being pinned. `Git` itself
fetches, writes, and reads how a checkout stands now: HEAD, the index, its files and its settings. Those are all that
`status` and the `sync` of a settled lock ask about, so they never wait for GitPython to load.
"""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from vendorbox import process
from vendorbox.sources.git.errors import GitError

if TYPE_CHECKING:
    from vendorbox.sources.git.reader import GitReader


class Git:
    """Git in one folder.

    With `exact`, git does not look above the folder: in a submodule that was never checked out, it
    would answer for the parent. `store` is the git folder, where no `.git` leads to it.
    """

    def __init__(self, folder: Path, *, exact: bool = True, store: Path | None = None) -> None:
        self.folder = folder
        self._env: dict[str, str] = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en"}
        if store is not None:
            self._env["GIT_DIR"] = str(store)
            if store != folder:
                self._env["GIT_WORK_TREE"] = str(folder)
        if exact:
            self._env["GIT_CEILING_DIRECTORIES"] = str(folder.resolve().parent)

    def __call__(
        self, *arguments: str | Path, env: process.Variables | None = None, activity: str | None = None
    ) -> str:
        """Runs a git command and gives its output, or raises `GitError`."""
        variables = {**self._env, **(env or {})}
        finished = process.run(["git", *arguments], cwd=self.folder, env=variables, activity=activity)
        if not finished.ok:
            raise GitError(arguments, self.folder, finished.stderr)
        return finished.stdout.rstrip("\n")

    @cached_property
    def reader(self) -> "GitReader":
        """GitPython for the same repository. The first use loads it."""
        from vendorbox.sources.git.reader import GitReader

        return GitReader(self.folder, self._env)

    def ask(self, *arguments: str | Path) -> str | None:
        """The output of a command that answers no with its exit status, and None for that answer."""
        try:
            return self(*arguments)
        except GitError:
            return None

    def entries(self, *arguments: str | Path) -> list[str]:
        """The entries that a command with -z prints."""
        return [entry for entry in self(*arguments).split("\0") if entry]

    def commit_of(self, rev: str) -> str | None:
        """The commit that a revision names, if it names one."""
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{rev}^{{commit}}")

    def has_whole(self, commit: str) -> bool:
        """Whether the commit is here with all its objects. A fetch that was cut off can leave it without."""
        return self.ask("rev-list", "--quiet", "--objects", commit, "--not", "--all") is not None

    def git_path(self, name: str) -> Path:
        """Where git keeps a file of its own, such as `index`, which differs for a submodule or a linked worktree."""
        return self.folder / self("rev-parse", "--git-path", name)

    def start_store(self, object_format: str = "sha1") -> None:
        """Makes the folder an empty bare repository, without the user's templates."""
        self("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")


def object_format_of(commit: str) -> str:
    """Git's name for the hash that gave this commit its id. A repository holds objects of one format only."""
    return "sha256" if len(commit) == 64 else "sha1"
