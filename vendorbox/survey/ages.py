"""When a repo's lines were written: by git's history, or else by the dates in a release."""

import os
from datetime import UTC, date, datetime
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from vendorbox.sources.git.command import Git
from vendorbox.sources.git.history import History
from vendorbox.sources.git.worktree import Worktree
from vendorbox.survey.repo_files import RepoFiles

_FIRST_BELIEVED = date(2016, 1, 2)  # reproducible builds date every file 1970, 1980 or the day before this
_HATCHLINGS_DAY = date(2020, 2, 2)  # and hatchling's this


class Age(NamedTuple):
    """When a line was written."""

    day: date
    is_exact: bool  # otherwise it may be older: a release or a copy tells only when the line was there already

    def __str__(self) -> str:
        return f"{'on' if self.is_exact else 'by'} {self.day}"


def day_of(seconds: float) -> date | None:
    """The day of a file's or a commit's time. None for one that only stands in for a date."""
    day = datetime.fromtimestamp(max(0, min(seconds, 2**33)), UTC).date()
    return day if day >= _FIRST_BELIEVED and day != _HATCHLINGS_DAY else None


def release_day(repo: RepoFiles) -> date | None:
    """The day on which a release was made. None for any other folder."""
    of_a_release = (name for name in repo.shallow if name == "PKG-INFO" or name.endswith(".dist-info/METADATA"))
    return day_of(max((os.path.getmtime(repo.top / name) for name in of_a_release), default=0))


class _Repository:
    """One git repository's past, with what has been asked of it."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self.history = History(Git(top))
        self.line_times = cache(self.history.line_times)
        self.last_commit_before = cache(self.history.last_commit_before)

    @cached_property
    def days(self) -> list[date]:
        return sorted(map(_commit_day, self.history.times_of_changes("*.py")))


class Ages:
    """The ages of the lines in one repo, and in its submodules. git is asked only what its first answer leaves open."""

    def __init__(self, repo: RepoFiles) -> None:
        self._repo = repo
        self._repository_at = cache(self._find_repository)
        self._repository_of = cache(lambda file: self._repository_at((repo.top / file).parent))
        self._unchanged_since = cache(self._find_last_change)

    def may_be_before(self, file: str, day: date) -> bool:
        """Whether any line of a file can be older than that day."""
        repository = self._repository_of(file)
        days = [*(repository.days[:1] if repository else ()), self._unchanged_since(file)]
        return any(each and each < day for each in days)

    def of(self, file: str, line: int, day: date) -> Age | None:
        """A line's age, as closely as is needed to tell whether it lies before that day."""
        repository = self._repository_of(file)
        is_own = repository is not None and repository.top.is_relative_to(self._repo.top)
        found = [] if is_own or not (since := self._unchanged_since(file)) else [Age(since, False)]
        if repository and repository.days:
            first, last = repository.days[0], repository.days[-1]
            if is_own and (first == last or last < day):  # another's repository may not hold the file at all
                found.append(Age(last, is_exact=first == last))
            elif seconds := repository.line_times(self._path_in(repository, file)).get(line):
                found.append(Age(_commit_day(seconds), is_own))
        return min(found, default=None)

    def as_it_was(self, file: str, day: date) -> str | None:
        """A file's text at the last commit before that day."""
        repository = self._repository_of(file)
        commit = repository and repository.last_commit_before(day)
        return repository.history.text_at(commit, self._path_in(repository, file)) if repository and commit else None

    def _find_last_change(self, file: str) -> date | None:
        days = (day_of(os.path.getmtime(self._repo.top / file)), self._released)
        return min(filter(None, days), default=None)

    @cached_property
    def _released(self) -> date | None:
        return release_day(self._repo)

    def _find_repository(self, folder: Path) -> _Repository | None:
        """The repository that holds a folder. For a copy it is the lab's, which knows when the copy was committed."""
        if Worktree(folder).has_history():
            return _Repository(folder)
        is_unpacked = folder == self._repo.top and self._released
        return None if is_unpacked or folder == folder.parent else self._repository_at(folder.parent)

    def _path_in(self, repository: _Repository, file: str) -> str:
        return (self._repo.top / file).relative_to(repository.top).as_posix()


def _commit_day(seconds: int) -> date:
    return datetime.fromtimestamp(min(seconds, 2**33), UTC).date()
