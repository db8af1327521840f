"""Which lines a silent change of torch bears on, and whether each was written for the torch from before it."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from packaging.version import Version

from vendorbox.runtime.cures import place_of
from vendorbox.runtime.cures.catalogue.silent import CHANGES, SilentChange
from vendorbox.runtime.cures.edits import Repair
from vendorbox.runtime.cures.places import Place
from vendorbox.runtime.cures.syntax.calls import call_of
from vendorbox.runtime.cures.syntax.source import Source
from vendorbox.survey.ages import Age, Ages
from vendorbox.survey.era import HeldTorch, day_of_release
from vendorbox.survey.repairs import FileRepairs
from vendorbox.survey.repo_files import RepoFiles
from vendorbox.survey.source_text import SourceText

# Before this, `sum` gave Python's numbers and `arange` floats. Today they give integers, whose `/` must not round.
_FIRST_WITH_INTEGER_RESULTS = "0.4.1"


@dataclass(frozen=True)
class SilentUse:
    """A line that may compute something else under today's torch than under an old one."""

    change: SilentChange
    place: Place
    line: int
    is_likely: bool  # to be affected. Of a division, for one, only running the code can tell
    is_old: bool  # it was written for the torch from before the change
    is_new: bool = False  # there is evidence that it was not. With both, the evidence conflicts
    evidence: str = ""

    def __str__(self) -> str:
        return f"{self.place.file}:{self.line}"

    @property
    def message(self) -> str:
        """What has changed."""
        return f"since torch {self.change.version}, {self.change.what}"


class SilentChanges:
    """Finds and dates the lines of one repo."""

    def __init__(self, repo: RepoFiles, held: HeldTorch | None) -> None:
        self._ages = Ages(repo)
        self._held = held

    def certain_and_old(self, file: FileRepairs) -> list[SilentUse]:
        """The lines to show: those that are likely to be affected, and not all that might be."""
        return [
            use
            for change in CHANGES
            if self.may_be_old(file.path, change)
            for use in self._uses(file, change, file.certain(change.cure))
            if use.is_old
        ]

    def of(self, files: Sequence[FileRepairs], change: SilentChange) -> list[SilentUse]:
        """Every line that a change's cure would repair."""
        return [use for file in files for use in self._uses(file, change, file.of(change.cure))]

    def may_be_old(self, path: str, change: SilentChange) -> bool:
        """Whether anything speaks for a file's being older than a change. This costs less than reading the file."""
        is_held = self._held is not None and self._held.is_before(change.version)
        return is_held or self._ages.may_be_before(path, day_of_release(change.version))

    def _uses(self, file: FileRepairs, change: SilentChange, repairs: Sequence[Repair]) -> Iterator[SilentUse]:
        if not repairs:
            return
        source = file.source
        day = day_of_release(change.version)
        by_line = {each.line(source): each for each in sorted(repairs, key=lambda each: each.certain)}
        earlier: set[tuple[str, str]] | None = None
        for line, repair in sorted(by_line.items()):
            age = self._ages.of(file.path, line, day)
            if age and age.is_exact and age.day >= day and self._ages.may_be_before(file.path, day):
                earlier = self._earlier_uses(file.path, change, day) if earlier is None else earlier
                if _gist(source, repair) in earlier:  # it has only been reformatted or moved since
                    age = Age(date.fromordinal(day.toordinal() - 1), False)
            place = Place(change.id, file.path, *place_of(repair, source, file.as_written))
            if change.id == "integer-division" and not repair.certain and self._is_before_integer_results(age):
                evidence = f"{file.path}:{line} is from before torch 0.4.1"
                yield SilentUse(change, place, line, is_likely=False, is_old=False, is_new=True, evidence=evidence)
            else:
                yield SilentUse(change, place, line, repair.certain, *self._weigh(change, f"{file.path}:{line}", age))

    def _weigh(self, change: SilentChange, where: str, age: Age | None) -> tuple[bool, bool, str]:
        """Whether anything shows that a line is old, whether anything shows that it is new, and what."""
        is_early = age is not None and age.day < day_of_release(change.version)
        is_late = age is not None and age.is_exact and not is_early
        is_held_back = self._held is not None and self._held.is_before(change.version)
        is_held_ahead = self._held is not None and self._held.is_from(change.version)
        evidence = [f"{where} was written {age}"] if is_early or is_late else []
        evidence += [self._held.evidence] if self._held and (is_held_back or is_held_ahead) else []
        return is_early or is_held_back, is_late or is_held_ahead, "; ".join(evidence)

    def _is_before_integer_results(self, age: Age | None) -> bool:
        if self._held and self._held.newest >= Version(_FIRST_WITH_INTEGER_RESULTS) and self._held.is_before("1.7"):
            return False
        is_held = self._held is not None and self._held.is_before(_FIRST_WITH_INTEGER_RESULTS)
        return is_held or (age is not None and age.day < day_of_release(_FIRST_WITH_INTEGER_RESULTS))

    def _earlier_uses(self, file: str, change: SilentChange, day: date) -> set[tuple[str, str]]:
        repairs = FileRepairs(file, SourceText(self._ages.as_it_was(file, day) or ""))
        return {_gist(repairs.source, each) for each in repairs.of(change.cure)}


def _gist(source: Source, repair: Repair) -> tuple[str, str]:
    """What a use is, whatever its layout and its quotes: its function, and its syntax tree."""
    assert repair.node is not None
    return source.definition_of(repair.node), ast.dump(call_of(source, repair.node) or repair.node)
