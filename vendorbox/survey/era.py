"""Which torch a repo was written for."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from vendorbox.hardware import facts
from vendorbox.sources.git.command import Git
from vendorbox.sources.git.history import History
from vendorbox.survey.declared.declarations import Declarations
from vendorbox.survey.modules import Module
from vendorbox.survey.repo_files import RepoFiles

_FIRST_RELEASES = {
    "2016-01-01": "0.1",
    "2017-08-28": "0.2",
    "2017-12-05": "0.3",
    "2018-04-24": "0.4",
}  # before the facts


@dataclass(frozen=True)
class Era:
    """The torch and the date that a repo was written for, with the evidence."""

    torch: str | None  # by the first piece of evidence
    date: date | None  # as of which its libraries are to be taken
    evidence: tuple[str, ...]

    def is_before(self, version: str) -> bool:
        """Whether the repo is known to be older than this release of torch."""
        return self.torch is not None and Version(self.torch) < Version(version)


def find_era(repo: RepoFiles, stated: Declarations, modules: Sequence[Module]) -> Era:
    """Dates a repo.

    Stated versions come first. The last change to the code is a poor clock, and the head commit a worse one.
    """
    clues = list(_stated(stated, modules))
    changed = _last_change(repo)
    if changed:
        clues.append((_release_on(changed), f"its code was last changed on {changed}"))
    torch = clues[0][0] if clues else None
    release = next((each for each in facts.releases().values() if torch and each.version >= Version(torch)), None)
    released = date.fromisoformat(release.in_use_on()) if release else None
    return Era(torch, changed or released, tuple(said for _, said in clues))


def _stated(stated: Declarations, modules: Sequence[Module]) -> Iterator[tuple[str, str]]:
    if (said := stated.versions.get("torch")) and (version := _named_in(said.value)):
        yield version, f"{said.file} says torch{said.value}"
    for module in modules:
        if (checked := module.checked_torch()) and (version := _named_in(checked)):
            yield version, f"{module.path} asserts torch{checked}"
            break
    if (said := stated.versions.get("torchvision")) and (version := _named_in(said.value)):
        paired = (
            each
            for each in facts.releases().values()
            if Version(each.companions.get("torchvision", "0")) >= Version(version)
        )
        if release := next(paired, None):
            yield str(release.version), f"{said.file} says torchvision{said.value}"


def _named_in(specifier: str) -> str | None:
    """The lowest version that a range names, or the last before an upper bound that stands alone."""
    try:
        clauses = [
            (Version(each.version.removesuffix(".*")), each.operator)
            for each in SpecifierSet(specifier)
            if each.operator != "!="
        ]
    except InvalidVersion:
        return None
    version, operator = min(clauses, default=(None, ""))
    if version and operator == "<":
        version = max((each for each in facts.releases() if each < version), default=Version("0.4"))
    return version.base_version if version else None


def _release_on(day: date) -> str:
    dates = _FIRST_RELEASES | {each.date: str(each.version) for each in facts.releases().values()}
    return max((version for when, version in dates.items() if when <= day.isoformat()), key=Version, default="0.1")


def _last_change(repo: RepoFiles) -> date | None:
    """The day of the last change to a repo's Python code, or of its release.

    None for a plain folder, whose files have the dates of their copying.
    """
    if (repo.top / ".git").exists():
        seconds = History(Git(repo.top)).last_change_time("*.py") or 0
    else:
        of_a_release = (name for name in repo.shallow if name == "PKG-INFO" or name.endswith(".dist-info/METADATA"))
        seconds = int(max((os.path.getmtime(repo.top / name) for name in of_a_release), default=0))
    day = datetime.fromtimestamp(min(seconds, 2**33), UTC).date()
    return day if day.year >= 2016 else None  # reproducible builds date everything 1980
