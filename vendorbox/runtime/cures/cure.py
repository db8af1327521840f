"""What a cure is."""

from __future__ import annotations

import re
from functools import partial
from typing import Callable, Iterable, NamedTuple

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
Sign = Callable[[str], object]  # whether a glance at a file's text leaves a certain repair possible


def showing(pattern: str) -> Sign:
    """The sign that a text has a match for a pattern."""
    return partial(re.search, pattern)


def never_certain(text: str) -> bool:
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
