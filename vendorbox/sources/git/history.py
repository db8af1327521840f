"""Every question about a repository's past, asked through GitPython."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from vendorbox.sources.git.command import Git
from vendorbox.sources.git.errors import GitError

_SIGNATURE = "%x00%ad %ae %B%x00"  # what a rebase or a cherry-pick keeps of a commit


class History:
    """The commits of one repository. Paths are from its top.

    Where git cannot answer, as before the first commit, there is nothing to find. Only `is_reached` and
    `commits_beyond` raise then, since the user's commits may be lost by a wrong answer of theirs.
    """

    def __init__(self, git: Git) -> None:
        self._git = git

    def is_reached(self, commit: str, by: Iterable[str]) -> bool:
        """Whether any of these leads to the commit: revisions, or options such as `--branches`."""
        return not self._git.reader.rev_list(commit, "--not", *by, max_count=1)

    def commits_beyond(self, starts: Iterable[str], known: Iterable[str]) -> list[str]:
        """The short ids of the commits that `starts` lead to and `known` do not. Either may name what is not here."""
        return str(self._git.reader.rev_list(*starts, "--not", *known, ignore_missing=True, abbrev_commit=True)).split()

    def leads_to(self, earlier: str, later: str) -> bool:
        """Whether `earlier` is `later`, or an ancestor of it."""
        try:
            self._git.reader.merge_base(earlier, later, is_ancestor=True)
        except GitError:
            return False
        return True

    def merge_base(self, one: str, other: str) -> str | None:
        """The newest commit that both sides have."""
        with suppress(GitError):
            return str(self._git.reader.merge_base(one, other))
        return None

    def object_at(self, rev: str, path: str) -> str | None:
        """The id of what a revision has at that path, which for a submodule is its commit."""
        with suppress(GitError):
            return str(self._git.reader.rev_parse(f"{rev}:{path}", verify=True, quiet=True))
        return None

    def text_at(self, rev: str, path: str) -> str | None:
        """A file as a revision has it."""
        with suppress(GitError):
            return str(self._git.reader.cat_file("blob", f"{rev}:{path}"))
        return None

    def last_change_time(self, pattern: str) -> int | None:
        """When the last change to a file that matches the pattern was written, in seconds since 1970."""
        seconds = self._log("--", pattern, max_count=1, format="%at")
        return int(seconds) if seconds.isdecimal() else None

    def times_of_changes(self, pattern: str) -> list[int]:
        """When each change to a file that matches the pattern was written, in seconds since 1970."""
        return [
            int(each) for each in self._log("--full-history", "--", pattern, format="%at").split() if each.isdecimal()
        ]

    def last_commit_with(self, pattern: str) -> str | None:
        """The last commit on this branch that had a file that matches the pattern, given that HEAD has none."""
        parents = self._log("--first-parent", "--no-renames", "--", pattern, max_count=1, format="%P").split()
        return parents[0] if parents else None

    def last_commit_before(self, day: date) -> str | None:
        """The newest commit up to HEAD that was made before a day."""
        return self._log(max_count=1, format="%H", before=f"{day}T00:00:00Z") or None

    def line_times(self, path: str) -> dict[int, int]:
        """When each line of a file was written, by git's blame: seconds since 1970, by line number.

        A line keeps its age through a change of white space, and when a few lines are moved or copied with it.
        """
        # The repository's settings could otherwise run a program, or name a list of commits that is not there.
        plain = ["--no-textconv", "--no-ignore-revs-file"]
        try:
            report = str(self._git.reader.blame("--line-porcelain", *plain, "-w", "-M80", "-C80", "--", path))
        except GitError:
            return {}
        times = [int(line.split()[1]) for line in report.split("\n") if line.startswith("author-time ")]
        return dict(enumerate(times, start=1))

    def parents_of_last_change(self, path: str) -> list[str]:
        """The parents of the newest commit that changes the path."""
        return self._log(*_only(path), max_count=1, format="%P").split()

    def last_change_of_text(self, text: str, path: str, starts: Iterable[str]) -> str | None:
        """The newest commit, up to `starts`, that adds that text to the file or takes it out."""
        return self._log(*starts, *_only(path), max_count=1, format="%H", S=text) or None

    def has_had_line(self, pattern: str, path: str) -> bool:
        """Whether the file has ever had a line that matches the regular expression, on this branch."""
        return bool(self._log(*_only(path), max_count=1, format="%H", G=pattern))

    def has_copy_of(self, commit: str, path: str) -> bool:
        """Whether a change to the path on this branch has that commit's date, author and message, or names it."""
        here = self._log(*_only(path), format=_SIGNATURE)
        signature = self._log(commit, max_count=1, format=_SIGNATURE)
        return commit in here or (bool(signature) and signature in here)

    def moves_of(self, submodule: str, starts: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Each commit up to `starts` that moves the submodule, newest first, with where to."""
        walk = ["--full-history", "--date-order"]
        changes = ["--raw", "--no-abbrev", "--no-renames", "--root", "--ignore-submodules=none"]
        commit = ""
        for line in self._log(*starts, *walk, *changes, *_only(submodule), format="%H").splitlines():
            if line.startswith(":"):
                yield commit, line.split()[3]
            elif line:
                commit = line

    def _log(self, *arguments: str, **options: Any) -> str:
        # A repository's own settings could otherwise have git run a program, and print what that says.
        with suppress(GitError):
            return str(self._git.reader.log(*arguments, no_show_signature=True, no_ext_diff=True, **options))
        return ""


def _only(path: str) -> tuple[str, str]:
    return "--", f":(literal){path}"
