"""The frames of the traceback that ends in a line, and whose code each one is."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from vendorbox.diagnosis.lines import LineKind, LogLine

_FURTHEST = 200  # lines
_FILE = re.compile(r"File '([^']+)'|File (\S+):\d+|^\[?(\S+?\.pyx?)\b")
_FUNCTION = re.compile(r"\bin ([\w.<>]+)")
# In an environment, or among a box's private packages.
_IN_A_LIBRARY = re.compile(r"(.*(?:-packages|/\.vendorbox/private/[^/]+/[^/]+)/(?:[^/]+\.egg/)?)(\w+)")


class Frame(NamedTuple):
    """One call in a traceback."""

    file: str  # empty for a notebook's cell
    function: str
    code: str  # as much as the log quotes

    @property
    def library(self) -> str:
        """The installed library that it lies in. Empty for any other code."""
        return library_at(self.file)


def library_at(file: str) -> str:
    """The top-level module of the installed library that a file belongs to, if it belongs to one."""
    found = _IN_A_LIBRARY.match(file)
    return found[2] if found else ""


def packages_folder_of(file: str) -> str:
    """The folder into which a library's file was installed, if it is a library's."""
    found = _IN_A_LIBRARY.match(file)
    return found[1] if found else ""


def frames_before(lines: Sequence[LogLine], index: int) -> tuple[Frame, ...]:
    """The frames that led to the error in a line, the innermost first, less those of Python's import system."""
    while index > 0 and lines[index].kind is LineKind.MESSAGE:
        index -= 1
    frames = []
    code: list[str] = []
    for line in reversed(lines[max(0, index - _FURTHEST) : index]):
        if line.kind in (LineKind.TRACEBACK, LineKind.EXCEPTION):
            break
        if line.kind is not LineKind.FRAME:
            code.insert(0, line.body)
            continue
        file, function = _FILE.search(line.body), _FUNCTION.search(line.body)
        frames.append(Frame("".join(file.groups("")) if file else "", function[1] if function else "", "\n".join(code)))
        code = []
    return tuple(each for each in frames if not re.search(r"^<frozen|/importlib/", each.file))
