"""What a cure is."""

from __future__ import annotations

import re
from typing import Callable, Collection, Iterable, NamedTuple

from vendorbox.runtime.cures.edits import Repair
from vendorbox.runtime.cures.syntax.source import Source

EXACT = "exact"
APPROXIMATE = "approximate"
STUB = "stub"

# Who may turn it on.
BY_ADD = "`add`"  # where a repair is certain; and otherwise `smoke --fix`
BY_FIX = "`--fix`"
BY_CONSENT = "`--allow`"
BY_AGE = "`add`, by the code's age"  # it undoes a silent change, to which no error points

Detector = Callable[[Source], Iterable[Repair]]
Sign = Callable[[Source], object]  # whether a file's `words` and `glance` leave a certain repair possible


def showing(*patterns: str, words: Collection[str] = ()) -> Sign:
    """The sign that a file has one of some words, if any are given, and a match for one of some patterns.

    Words cost next to nothing. A pattern that begins with plain text is many times quicker than one with alternatives.
    """

    def is_shown(source: Source) -> bool:
        if words and source.words.isdisjoint(words):
            return False
        return not patterns or any(re.search(pattern, source.glance) for pattern in patterns)

    return is_shown


def never_certain(source: Source) -> bool:
    """The sign of a cure that only an error can call for."""
    return False


class Cure(NamedTuple):
    """One named repair: how to find the code that needs it, how faithful it is, and who may turn it on."""

    id: str
    summary: str
    broke_in: str
    fidelity: str
    detect: Detector  # source that needs no cure gets no repair
    symptom: str = ""  # a pattern for the error. With none, the error must hold the `name` of a repair
    turned_on: str = BY_ADD
    requires: tuple[str, ...] = ()  # packages that its replacement imports
    sign: Sign | None = None  # it spares a survey the parsing of most files
