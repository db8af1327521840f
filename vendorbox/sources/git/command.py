"""Runs git."""

from collections.abc import Sequence
from pathlib import Path

from vendorbox import process
from vendorbox.errors import VendorboxError

GITLINK = "160000"  # the mode of a submodule's entry


class GitError(VendorboxError):
    def __init__(self, arguments: Sequence[str | Path], folder: Path, stderr: str) -> None:
        self.reason = "\n  ".join(line for line in stderr.strip().splitlines() if line.strip())
        command = next(word for word in map(str, arguments) if not word.startswith("-") and "=" not in word)
        super().__init__(
            f"`git {command}` failed in {folder}:\n  {self.reason}",
            hint="mend what git names, and run the command again; -v shows each git command",
        )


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
        variables = {**self._env, **(env or {})}
        finished = process.run(["git", *arguments], cwd=self.folder, env=variables, activity=activity)
        if not finished.ok:
            raise GitError(arguments, self.folder, finished.stderr)
        return finished.stdout.rstrip("\n")

    def ask(self, *arguments: str | Path) -> str | None:
        """For a question that git answers with its exit status."""
        try:
            return self(*arguments)
        except GitError:
            return None

    def entries(self, *arguments: str | Path) -> list[str]:
        """For a command with -z."""
        return [entry for entry in self(*arguments).split("\0") if entry]

    def commit_of(self, rev: str) -> str | None:
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{rev}^{{commit}}")

    def has_whole(self, commit: str) -> bool:
        """A fetch that was cut off can leave a commit without its files."""
        return self.ask("rev-list", "--quiet", "--objects", commit, "--not", "--all") is not None

    def git_path(self, name: str) -> Path:
        return self.folder / self("rev-parse", "--git-path", name)

    def submodules(self, *source: str) -> dict[str, dict[str, str]]:
        """The sections of the .gitmodules that `source` names (`--file F`, `--blob B`), by path."""
        sections: dict[str, dict[str, str]] = {}
        listing = self.ask("config", "-z", *source, "--get-regexp", r"^submodule\..*\.(path|url)$") or ""
        for entry in filter(None, listing.split("\0")):
            key, _, value = entry.partition("\n")
            name, _, field = key.removeprefix("submodule.").rpartition(".")
            sections.setdefault(name, {"name": name})[field] = value
        return {section["path"].rstrip("/"): section for section in sections.values() if "path" in section}
