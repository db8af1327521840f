"""Which file and line of a checkout stand for those that run."""

from __future__ import annotations

import os
from functools import lru_cache

from vendorbox.runtime import layout
from vendorbox.runtime.state import current_lab


def in_checkout(running: str) -> str | None:
    """The checkout's file, for one of an overlay or a copy."""
    for box in list(current_lab().boxes.values()):
        if box.folder != box.checkout and layout.is_inside(running, box.folder):
            return box.checkout + running[len(box.folder) :]
    return None


def as_it_runs(file: str) -> str | None:
    """The file of an overlay or a copy that runs in place of a checkout's."""
    for box in list(current_lab().boxes.values()):
        if box.folder != box.checkout and layout.is_inside(file, box.checkout) and not in_checkout(file):
            return box.folder + file[len(box.checkout) :]
    return None


def same_in_checkout(running: str) -> str | None:
    """The checkout's file, if it has the very text of one that runs."""
    file = in_checkout(running)
    return file if file and _lines_of(file) and _lines_of(file) == _lines_of(running) else None


def running_lines(file: str, running: str) -> dict[int, int]:
    """The line that runs for each line of a checkout's file. One that a patch has deleted has none."""
    return _matched(file, running, layout.change_time(file), layout.change_time(running))


@lru_cache(maxsize=None)
def _matched(file: str, running: str, *times: int) -> dict[int, int]:
    from difflib import SequenceMatcher

    lines = {}
    matcher = SequenceMatcher(None, _lines_of(file), _lines_of(running), autojunk=False)
    for _, start, end, running_start, running_end in matcher.get_opcodes():
        if running_start < running_end:
            lines.update({line + 1: min(running_start + line - start + 1, running_end) for line in range(start, end)})
    return lines


def _lines_of(path: str) -> list[bytes]:
    return _read(path, layout.change_time(path)) if os.path.isfile(path) else []


@lru_cache(maxsize=256)
def _read(path: str, time: int) -> list[bytes]:
    with open(path, "rb") as file:
        return file.read().splitlines()
