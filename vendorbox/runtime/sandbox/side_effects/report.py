"""Telling the lab what an import has changed."""

from __future__ import annotations

import sys

from vendorbox.runtime import layout
from vendorbox.runtime.errors import SideEffectWarning

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vendorbox.runtime.sandbox.namespace import Namespace

# What a warning can say of a change.
RESTORED = "{}, now restored"
SEED_TAKEN_BACK = (
    "{}, now taken back: what the box draws later does not follow its own seed, so seed before you call it"
)
OWN_VARIABLE = "{}, but only for its own Python code and child processes: compiled code, such as CUDA, reads yours"
PERHAPS_A_THREADS = "{}, now restored, unless it was another thread of yours that did so meanwhile"
STAYS = "{}, which stays"


class Report:
    """The changes of one import. All are noted on the box, and one warning names those that may be noticed."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._lines: list[str] = []
        self._warnings: dict[str, list[str]] = {}

    def add(self, what: str, outcome: str, warning: str | None = None) -> None:
        """Notes a change. `warning` is one of this module's sentences."""
        line = f"{what}: {outcome}"
        if line not in self._lines:
            self._lines.append(line)
            if warning and line not in self._namespace.reported_by_parent:
                self._warnings.setdefault(warning, []).append(what)

    def give(self) -> None:
        """Notes the changes on the box, and warns. It comes last, since the lab may make a warning an error."""
        box = self._namespace.box
        box.side_effects += [line for line in self._lines if line not in box.side_effects]
        if self._warnings and not box.keeps_side_effects:
            changes = "; and ".join(sentence.format(", ".join(what)) for sentence, what in self._warnings.items())
            hint = "" if list(self._warnings) == [STAYS] else ' (`side-effects = "keep"` on the box leaves its changes)'
            _warn_importer(f"importing box `{box.name}` changed {changes}{hint}")


def _warn_importer(message: str) -> None:
    import warnings

    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith((layout.RUNTIME, "<frozen importlib")):
        frame = frame.f_back
    warnings.warn_explicit(message, SideEffectWarning, frame.f_code.co_filename, frame.f_lineno)
