"""Which torch a repo was written for."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from statistics import median_high
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from vendorbox.hardware import facts
from vendorbox.sources.git.command import Git
from vendorbox.sources.git.history import History
from vendorbox.survey.ages import day_of, release_day
from vendorbox.survey.declared.declarations import Declarations
from vendorbox.survey.modules import Module
from vendorbox.survey.repo_files import RepoFiles

_FIRST_RELEASES = {
    "2016-01-01": "0.1",
    "2017-08-28": "0.2",
    "2017-12-05": "0.3",
    "2018-04-24": "0.4",
    "2018-07-26": "0.4.1",
}  # before the facts
_BOUND_LASTS = timedelta(days=365)


@dataclass(frozen=True)
class Era:
    """The torch and the date that a repo was written for, with the evidence."""

    torch: str | None  # by the first piece of evidence
    date: date | None  # as of which its libraries are to be taken
    evidence: tuple[str, ...]


@dataclass(frozen=True)
class HeldTorch:
    """The releases of torch that a repo's pin or upper bound allows. A lower bound alone holds it to nothing."""

    oldest: Version
    newest: Version
    evidence: str

    def is_before(self, version: str) -> bool:
        """Whether all of them are older than this release."""
        return self.newest < Version(version)

    def is_from(self, version: str) -> bool:
        """Whether none of them is older than this release."""
        return self.oldest >= Version(version)


class _Clue(NamedTuple):
    torch: str
    said: str
    specifier: str = ""

    @property
    def is_lower_bound(self) -> bool:
        return ">" in self.specifier and not re.search("<|==|~=", self.specifier)


def held_torch(stated: Declarations, modules: Sequence[Module]) -> HeldTorch | None:
    """What a repo holds torch to: in a dependency file or its README, in an assert, or through torchvision."""
    torches = {each: each for each in map(Version, _days_of_releases().values())}
    if (said := stated.versions.get("torch")) and (held := _held(said.value, torches, f"{said.file} says torch")):
        return held
    for module in modules:
        if (checked := module.checked_torch()) and (held := _held(checked, torches, f"{module.path} asserts torch")):
            return held
    # torchvision has needed one release of torch only since 0.3.
    pairs = ((Version(each.companions.get("torchvision", "0")), each.version) for each in facts.releases().values())
    paired = {vision: torch for vision, torch in pairs if vision >= Version("0.3")}
    said = stated.versions.get("torchvision")
    return _held(said.value, paired, f"{said.file} says torchvision") if said else None


def _held(specifier: str, torch_by_release: Mapping[Version, Version], who: str) -> HeldTorch | None:
    try:
        clauses = SpecifierSet(re.sub(r"\+[^,]*", "", specifier))  # a build's label names no other release
        named = [Version(each.version.removesuffix(".*")) for each in clauses]
    except (InvalidSpecifier, InvalidVersion):
        return None
    if all(each.operator in (">", ">=", "!=") for each in clauses):
        return None
    allowed = [torch for release, torch in torch_by_release.items() if clauses.contains(release)]
    # A pin of a release that the facts lack, such as a nightly one, counts as the others of its series.
    series = {each.release[:2] for each in named}
    allowed = allowed or [torch for release, torch in torch_by_release.items() if release.release[:2] in series]
    return HeldTorch(min(allowed), max(allowed), f"{who}{specifier}") if allowed else None


@cache
def day_of_release(version: str) -> date:
    """The day on which torch first had this version, or a later one."""
    return date.fromisoformat(
        min(day for day, each in _days_of_releases().items() if Version(each) >= Version(version))
    )


def _days_of_releases() -> dict[str, str]:
    return _FIRST_RELEASES | {each.date: str(each.version) for each in facts.releases().values()}


def find_era(repo: RepoFiles, stated: Declarations, modules: Sequence[Module]) -> Era:
    """Dates a repo.

    Stated versions come first, but for a lower bound that was left behind.
    The last change to the code is a poor clock, and the head commit a worse one.
    """
    clues = list(_stated(stated, modules))
    changed = _last_change(repo)
    if changed and clues and clues[0].is_lower_bound:
        middle = _middle_change(repo) or changed
        if Version(clues[0].torch) < Version(release_on(middle - _BOUND_LASTS)):
            exact = [each for each in clues if not each.is_lower_bound]
            written = _Clue(release_on(middle), f"its code was still being written on {middle}")
            clues = [*exact, written, *(each for each in clues if each.is_lower_bound)]
    if changed:
        clues.append(_Clue(release_on(changed), f"its code was last changed on {changed}"))
    torch = clues[0].torch if clues else None
    release = next((each for each in facts.releases().values() if torch and each.version >= Version(torch)), None)
    released = date.fromisoformat(release.in_use_on()) if release else None
    return Era(torch, changed or released, tuple(each.said for each in clues))


def _stated(stated: Declarations, modules: Sequence[Module]) -> Iterator[_Clue]:
    if (said := stated.versions.get("torch")) and (version := _named_in(said.value)):
        yield _Clue(version, f"{said.file} says torch{said.value}", said.value)
    for module in modules:
        if (checked := module.checked_torch()) and (version := _named_in(checked)):
            yield _Clue(version, f"{module.path} asserts torch{checked}", checked)
            break
    if (said := stated.versions.get("torchvision")) and (version := _named_in(said.value)):
        paired = (
            each
            for each in facts.releases().values()
            if Version(each.companions.get("torchvision", "0")) >= Version(version)
        )
        if release := next(paired, None):
            yield _Clue(str(release.version), f"{said.file} says torchvision{said.value}", said.value)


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


def release_on(day: date) -> str:
    """The newest release of torch on a day."""
    dates = _days_of_releases()
    return max((version for when, version in dates.items() if when <= day.isoformat()), key=Version, default="0.1")


def _middle_change(repo: RepoFiles) -> date | None:
    """The day by which half of the changes to a repo's Python code were made. One late fix does not move it."""
    times = History(Git(repo.top)).times_of_changes("*.py") if (repo.top / ".git").exists() else []
    return day_of(median_high(times)) if times else None


def _last_change(repo: RepoFiles) -> date | None:
    """The day of the last change to a repo's Python code, or of its release.

    None for a plain folder, whose files have the dates of their copying.
    """
    if (repo.top / ".git").exists():
        return day_of(History(Git(repo.top)).last_change_time("*.py") or 0)
    return release_day(repo)
