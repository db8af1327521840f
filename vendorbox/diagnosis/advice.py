"""Fits a cause's meaning and fix to the failure at hand."""

import re
import sys
from collections.abc import Sequence

from vendorbox.diagnosis.causes import CAUSES, Case
from vendorbox.diagnosis.clues import Clue
from vendorbox.diagnosis.dropped import Dropped
from vendorbox.diagnosis.frames import Frame, frames_before, library_at
from vendorbox.diagnosis.lines import LogLine
from vendorbox.diagnosis.names import MissingName, listed

_BINARY = re.compile(r"[^\s']*/[^\s']+\.(?:so|pyd|dylib)\b")
_LINES_AFTER = 12


def advice_for(cause: str, clue: Clue, lines: Sequence[LogLine]) -> tuple[str, str]:
    """What the failure means, and what to do about it."""
    general = CAUSES[cause]
    if cause == "removed-python-api" and (dropped := clue.dropped or _listed_as_dropped(clue.missing)):
        return _about_dropped(dropped)
    frames = frames_before(lines, clue.index)
    after = (line.body for line in lines[clue.index : clue.index + _LINES_AFTER])
    around = "\n".join([*(each.file for each in frames), *after])
    package = _installed_package(clue, frames)

    def applies(case: Case) -> bool:
        return bool(re.search(case.shown, around) and (package or not case.in_a_package))

    case = next(filter(applies, general.cases), None)
    return general.meaning, case.fix.replace("PACKAGE", package) if case else general.fix


def _about_dropped(dropped: Dropped) -> tuple[str, str]:
    library = dropped.library or "its library"
    subject = f"The installed {dropped.library}" if dropped.library else f"A library that {dropped.asker} calls"
    asked = f", which {dropped.asker} asks for" if dropped.asker else ""
    meaning = (
        f"{subject} lacks {dropped.what}{asked}. The code was written for another release, most often an older one."
    )
    if dropped.library in ("torch", "torchvision", "numpy"):  # a process has only one of each
        return meaning, CAUSES["removed-python-api"].fix
    other_way = f"upgrade {dropped.asker}" if dropped.asker else "patch in the replacement"
    return meaning, (
        f"If a box's check fails like this, `vendorbox smoke --fix` looks for a release of {library} that has it; "
        "for a script, first add a check with its `command`. "
        f"Otherwise install such a release, or {other_way}."
    )


def _listed_as_dropped(missing: MissingName | None) -> Dropped | None:
    if missing is None or missing.top in (missing.dotted, *sys.stdlib_module_names, *listed("removed-modules")):
        return None
    library = "torch" if missing.top == "Tensor" else missing.top
    asker = next((each.library for each in missing.frames if each.library != library), "")
    return Dropped(library, missing.dotted if missing.owner else f"the module {missing.name}", asker)


def _installed_package(clue: Clue, frames: Sequence[Frame]) -> str:
    """The installed package, other than torch, whose compiled code has failed. Empty if it is a repo's own."""
    if binary := _BINARY.search(clue.line.body):
        package = library_at(binary[0])
    elif clue.missing and clue.missing.file:
        package = library_at(clue.missing.file)
    else:
        package = next((each.library for each in frames if each.library != "torch" and "/ctypes/" not in each.file), "")
        if clue.missing and clue.missing.top != package:
            return ""
    return "" if package == "torch" else package
