"""Applies the rules to a log's lines."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from vendorbox.diagnosis.dropped import Dropped
from vendorbox.diagnosis.frames import Frame, frames_before
from vendorbox.diagnosis.lines import LineKind, LogLine
from vendorbox.diagnosis.names import MissingName
from vendorbox.diagnosis.rules import RULES, Rule, compiled

_NEAR_BEFORE = 80  # lines
_NEAR_AFTER = 15
_LONGEST_SITE = 12
_SILENT = (LineKind.SOURCE, LineKind.CAUSED, LineKind.WHILE_HANDLING)  # code may quote an error that it did not raise


@dataclass(frozen=True)
class Clue:
    """A line that a rule fits, and where in the line."""

    rule: Rule
    line: LogLine
    index: int  # of the line
    column: int
    missing: MissingName | None  # for a rule about a name
    dropped: Dropped | None


def find_clues(lines: list[LogLine]) -> dict[int, Clue]:
    """The first rule that fits each line, by the line's index."""
    log = _Log(lines)
    clues: dict[int, Clue] = {}
    for rule in RULES:
        find_dropped = rule.dropped and cache(rule.dropped)  # it reads files, and every rank may print one error
        for wording in rule.wordings:
            for match in log.matches(wording):
                offset = match.start("line" if "line" in match.re.groupindex else 0)
                index = log.index_at(offset)
                if index in clues or not _fits(rule, index, log):
                    continue
                missing = log.missing_name(match, index) if rule.name or rule.dropped else None
                if missing and rule.name and not rule.name(missing):
                    continue
                dropped = find_dropped(missing) if missing and find_dropped else None
                if dropped or not rule.dropped:
                    line = lines[index]
                    column = len(line.text) - len(line.body) + offset - log.starts[index]
                    clues[index] = Clue(rule, line, index, column, missing, dropped)
    return clues


class _Log:
    """The lines as one text, which each pattern searches only once."""

    def __init__(self, lines: list[LogLine]) -> None:
        self.lines = lines
        self.starts = [0, *accumulate(len(line.body) + 1 for line in lines)]
        self._text = "".join(f"{line.body}\n" for line in lines)
        self._matches: dict[str, list[re.Match[str]]] = {}
        self._frames: dict[int, tuple[Frame, ...]] = {}
        self._exceptions = [index for index, line in enumerate(lines) if line.kind is LineKind.EXCEPTION]
        self._tracebacks = [index for index, line in enumerate(lines) if line.kind is LineKind.TRACEBACK]

    def matches(self, pattern: str) -> list[re.Match[str]]:
        if pattern not in self._matches:
            self._matches[pattern] = list(compiled(pattern).finditer(self._text))
        return self._matches[pattern]

    def index_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def is_near(self, pattern: str, index: int) -> bool:
        """Whether a pattern occurs near a line, between the exception before it and the traceback after it."""
        earlier = bisect_right(self._exceptions, index)
        if self.lines[index].kind in (LineKind.EXCEPTION, LineKind.MESSAGE):
            earlier -= 1  # the line's own exception
        later = bisect_right(self._tracebacks, index)
        first = max(index - _NEAR_BEFORE, self._exceptions[earlier - 1] + 1 if earlier > 0 else 0)
        end = min(index + _NEAR_AFTER + 1, len(self.lines), *self._tracebacks[later : later + 1])
        matches = self.matches(pattern)
        nearest = bisect_left(matches, self.starts[first], key=re.Match.start)
        return nearest < len(matches) and matches[nearest].start() < self.starts[end]

    def missing_name(self, match: re.Match[str], index: int) -> MissingName:
        if index not in self._frames:
            self._frames[index] = frames_before(self.lines, index)
        groups = match.groupdict("")
        owner, file = groups.get("owner", ""), groups.get("file", "")
        return MissingName(owner, groups["name"], file, self.site(index), self._frames[index])

    def site(self, index: int) -> str:
        first = index
        while first > max(0, index - _LONGEST_SITE) and self.lines[first].kind is not LineKind.FRAME:
            if self.lines[index].kind is not LineKind.EXCEPTION or self.lines[first - 1].kind is LineKind.EXCEPTION:
                break
            first -= 1
        return self._text[self.starts[first] : self.starts[index + 1]]


def _fits(rule: Rule, index: int, log: _Log) -> bool:
    kind = log.lines[index].kind
    if kind in _SILENT or (rule.compiler and kind is not LineKind.COMPILER_ERROR):
        return False
    if (rule.near and not log.is_near(rule.near, index)) or (rule.unless and log.is_near(rule.unless, index)):
        return False
    return not rule.site or bool(compiled(rule.site).search(log.site(index)))
