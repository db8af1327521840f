"""What a cure is."""

from __future__ import annotations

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

NEVER_CERTAIN = r"\A(?!)"  # as a `sign`

Detector = Callable[[Source], Iterable[Repair]]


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
    sign: str = ""  # a pattern that every file with a certain repair matches. It spares a survey the parsing of others
