"""Asks the package index about releases. It asks through uv, which knows the user's indexes."""

import logging
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import islice
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from vendorbox.environment.programs.uv import UvError
from vendorbox.environment.resolving.pylock import ResolvedPackage, compile_requirements
from vendorbox.project.manifest.boxes import ALWAYS_SHARED
from vendorbox.sources.download import provide_from_index
from vendorbox.survey.releases.files import ReleaseFiles
from vendorbox.workflows.fix.older.libraries import Libraries
from vendorbox.workflows.fix.older.losses import Loss

log = logging.getLogger(__name__)

_OLDEST_PYTHON = "3.7"
_MOST_SOURCE_ARCHIVES = 8  # among one release and all that it depends on


class Releases:
    """The releases that one interpreter could have. It remembers its answers for the length of a command."""

    def __init__(self, python: Path, root: Path, *, offline: bool) -> None:
        self._python = python
        self._root = root
        self.offline = offline
        self._answers: dict[tuple[str, ...], dict[str, ResolvedPackage] | UvError] = {}
        self._seen: dict[tuple[str, Version, Loss, str], bool] = {}
        self._searched: set[tuple[str, Loss, Version]] = set()

    def newest(self, name: str, within: str = "", *, as_of: date | None = None) -> Version | None:
        """The newest release in a range, or by a date, whether or not it can be installed."""
        found = self._look_up(name + within, *([f"--exclude-newer={as_of}"] if as_of else []))
        return Version(str(found.package.version)) if found else None

    def newest_for_any_python(self, name: str, within: str) -> Version | None:
        """The newest release in a range that has a wheel for some Python that an isolated box can have."""
        found = self._look_up(name + within, "--universal", f"--python-version={_OLDEST_PYTHON}", "--only-binary=:all:")
        return Version(str(found.package.version)) if found else None

    def installable(self, name: str, within: str, installed: Libraries, *, oldest: bool = False) -> Version | None:
        """The newest release in a range that compiles nothing, with all that it depends on. Or the `oldest` such.

        uv may run the build script of a source that has nothing to compile, to learn what it depends on.
        """
        plain_sources: list[str] = []
        if (nearest := self._look_up(name + within, *_order(oldest))) and not _has_wheels(nearest):
            plain_sources += [] if self._compiles(nearest) else [name]
        for _ in range(_MOST_SOURCE_ARCHIVES):
            allowed = [f"--no-binary={each}" for each in plain_sources]
            answer = self._resolve(name + within, "--only-binary=:all:", *allowed, *_order(oldest))
            if not isinstance(answer, UvError):
                return Version(str(answer[name].package.version)) if name in answer else None
            if not answer.is_conflict:  # a plain source does not build. Installing has ways round that, and a log
                return Version(str(nearest.package.version)) if nearest else None
            more = [each for each in self._harmless_sources_in(answer, installed) if each not in plain_sources]
            if not more:
                break
            plain_sources += more
        return None

    def compiles(self, name: str, version: str, python: str) -> bool:
        """Whether building a release from its source is known to call a compiler."""
        found = self._look_up(f"{name}=={version}", "--universal", f"--python-version={python}")
        return found is not None and self._compiles(found)

    def has(self, name: str, version: Version, loss: Loss) -> bool:
        """Whether a release has what an error has missed."""
        return self._ask(name, version, loss, loss.is_in)

    def has_lost(self, name: str, version: Version, loss: Loss) -> bool:
        """Whether the text of a release shows why it has raised an error."""
        return self._ask(name, version, loss, loss.is_about) and not self.has(name, version, loss)

    def _ask(self, name: str, version: Version, loss: Loss, question: Callable[[ReleaseFiles], bool]) -> bool:
        key = (name, version, loss, question.__name__)
        if key not in self._seen:
            files = self._files(name, version)
            self._seen[key] = files is not None and question(files)
        return self._seen[key]

    def newest_with(self, name: str, loss: Loss, below: Version, likely: Version | None) -> Version | None:
        """The newest release below one that has what an error has missed. It looks at the last of a few series.

        It goes back in growing strides, and then halves the last. `likely` is looked at if every stride has missed.
        """
        if (name, loss, below) not in self._searched:
            self._searched.add((name, loss, below))
            log.info("Looking for the last %s with %s", name, loss)
        older = self._series_below(name, below)
        passed: list[Version] = []
        while stride := list(islice(older, max(1, len(passed)))):
            if self.has(name, stride[-1], loss):
                return self._bisect(name, loss, stride)
            passed += stride
        if likely and likely < below and self.has(name, likely, loss):
            return self._bisect(name, loss, [*(each for each in passed if each > likely), likely])
        return None

    def _bisect(self, name: str, loss: Loss, newest_first: Sequence[Version]) -> Version:
        """The last one is known to have it."""
        return newest_first[bisect_left(newest_first[:-1], True, key=lambda version: self.has(name, version, loss))]

    def _files(self, name: str, version: Version) -> ReleaseFiles | None:
        found = self._look_up(f"{name}=={version}")
        return self._open(found, lambda file: (not file.endswith(".whl"), "-none-any" not in file)) if found else None

    def _series_below(self, name: str, below: Version) -> Iterator[Version]:
        bound = str(below)
        while (version := self.newest(name, f"<{bound}")) and not version.is_prerelease:
            yield version
            bound = f"{version.epoch}!{version.major}.{version.minor}"

    def _harmless_sources_in(self, conflict: UvError, installed: Libraries) -> list[str]:
        """The packages of which uv has missed a wheel, and whose source compiles nothing or has been built already."""
        said = " ".join(conflict.reason.split())
        wanting = re.findall(r"(?:all versions of )?([a-z0-9][a-z0-9._-]*)([<>=!,.\w*]*) (?:has|have) no usable", said)
        found = (self._look_up(name + within) for name, within in wanting)
        return [
            each.package.name for each in found if each and (_is_among(each, installed) or not self._compiles(each))
        ]

    def _compiles(self, release: ResolvedPackage) -> bool:
        if all(file.name.endswith(".whl") for file in release.package.files):
            return True  # there is no source to build
        return self._open(release, lambda file: (file.endswith(".whl"),)).compiles

    def _open(self, release: ResolvedPackage, order: Callable[[str], tuple[bool, ...]]) -> ReleaseFiles:
        file = min(release.package.files, key=lambda each: order(each.name))
        path = provide_from_index(release.addresses[file.name], file.sha256, self._root, offline=self.offline)
        return ReleaseFiles(path, file.name)

    def _look_up(self, requirement: str, *options: str) -> ResolvedPackage | None:
        answer = self._resolve(requirement, "--no-deps", *options)
        return None if isinstance(answer, UvError) else next(iter(answer.values()), None)

    def _resolve(self, requirement: str, *options: str) -> dict[str, ResolvedPackage] | UvError:
        """A conflict or a failed build is an answer. A network that is down must not pass for one, and raises."""
        question = (requirement, *options)
        if question not in self._answers:
            others = [name for name in ALWAYS_SHARED if name != Requirement(requirement).name]
            try:
                self._answers[question] = compile_requirements(
                    [requirement],
                    ["--python", self._python, *options],
                    lists={"excludes": others},
                    cwd=self._root,
                    doing=f"looking up {requirement}",
                    offline=self.offline,
                )
            except UvError as error:
                if not error.is_conflict and not error.is_failed_build:
                    raise
                self._answers[question] = error
        return self._answers[question]


def _order(oldest: bool) -> list[str]:
    return ["--resolution=lowest-direct"] if oldest else []


def _is_among(release: ResolvedPackage, installed: Libraries) -> bool:
    library = installed.named(release.package.name)
    return library is not None and library.version == Version(str(release.package.version))


def _has_wheels(release: ResolvedPackage) -> bool:
    return any(file.name.endswith(".whl") for file in release.package.files)
