"""What a cure is."""

from __future__ import annotations

from typing import Callable, Iterable, NamedTuple

from vendorbox.runtime.cures.edits import Edit
from vendorbox.runtime.cures.source import SourceText

EXACT = "exact"
APPROXIMATE = "approximate"
STUB = "stub"

# Who may turn it on.
BY_ADD = "`add`"  # where an edit is certain; and otherwise `smoke --fix`
BY_FIX = "`--fix`"
BY_CONSENT = "`--allow`"
BY_HAND = "You"  # it undoes a silent change, which no check can see

Detector = Callable[[SourceText], Iterable[Edit]]


class Cure(NamedTuple):
    """One named repair: how to find the code that needs it, how faithful it is, and who may turn it on."""

    id: str
    summary: str
    broke_in: str
    fidelity: str
    detect: Detector  # source that needs no cure gets no edit
    symptom: str = ""  # a pattern for the error. With none, the error must hold the `name` of an edit
    turned_on: str = BY_ADD
    requires: tuple[str, ...] = ()  # packages that its replacement imports
