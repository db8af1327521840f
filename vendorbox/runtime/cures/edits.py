"""Changes to a source's text that keep every line where it is."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from vendorbox.runtime.cures.expressions import Call
from vendorbox.runtime.cures.source import SourceText

REPLACEMENTS = "vendorbox.runtime.cures.replacements"
GLOBAL_NAME = "__cured__"  # that package, among the globals of a cured module

_FIRST = -(10**9)


class Edit(NamedTuple):
    """Replaces the characters from `start` to `end` with text that is on one line."""

    start: int
    end: int
    text: str
    certain: bool = True  # that the code needs it. Otherwise only running the code can tell
    rank: int = 0  # among insertions at one place, the lowest comes first
    name: str = ""  # the name that is gone, if that is what it is for


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    """The text with the edits made. An edit that overlaps an earlier one is dropped."""
    pieces = []
    position = 0
    for edit in sorted(edits, key=lambda each: (each.start, each.end, each.rank)):
        if edit.start >= position:
            # The line breaks that it covers go after its first word, where a backslash is always allowed.
            first_word = min(place for place in map((edit.text + " ").find, " .") if place >= 0)
            breaks = " \\\n" * text.count("\n", edit.start, edit.end)
            pieces += [text[position : edit.start], edit.text[:first_word], breaks, edit.text[first_word:]]
            position = edit.end
    return "".join([*pieces, text[position:]])


def point_to(replacement: str, start: int, end: int, certain: bool = True) -> Edit:
    """An edit that puts a replacement in place of some text. `replacement` is a dotted name within `replacements`."""
    return Edit(start, end, f"{GLOBAL_NAME}.{replacement}", certain)


def call_instead(replacement: str, call: Call, certain: bool = True) -> Edit:
    """An edit that makes a call go to a replacement, with the same arguments."""
    return point_to(replacement, call.start, call.name_end, certain)


def pass_through(replacement: str, start: int, end: int, certain: bool = True) -> list[Edit]:
    """Gives an expression's value to a function, which can tell a look-alike from the real thing."""
    return [Edit(start, start, f"{GLOBAL_NAME}.{replacement}(", certain, -end), Edit(end, end, ")", False, _FIRST)]


def pass_receiver_through(replacement: str, call: Call, certain: bool = True) -> list[Edit]:
    """Edits that give a method's receiver to a replacement, and call the method on what that returns."""
    return pass_through(replacement, call.start, call.receiver_end, certain)


def rebind(source: SourceText, name: str, replacement: str) -> Edit:
    """Gives a module's own function or class another value, on a line after the last, which moves no other."""
    end = len(source.text)
    return Edit(end, end, f"\n{name} = {GLOBAL_NAME}.{replacement}\n", certain=False)


def add_keyword(call: Call, text: str, certain: bool = True) -> Edit:
    """An edit that adds a last argument to a call that has arguments."""
    return Edit(call.arguments[-1].end, call.arguments[-1].end, f", {text}", certain)
