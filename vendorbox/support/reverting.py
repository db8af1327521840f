"""Takes a command's lines out of a manifest that someone has edited since."""

import tomllib
from collections import defaultdict
from difflib import SequenceMatcher
from typing import Any

from vendorbox.support.files import decode


class _EditBuildsOnChange(Exception):
    pass


def without_change(before: bytes, after: bytes, edited: bytes) -> bytes | None:
    """`edited`, less the change from `before` to `after`. None if the edit builds on that change."""
    try:
        wanted = _values_without(_values(before), _values(after), _values(edited), depth=0)
    except (_EditBuildsOnChange, tomllib.TOMLDecodeError):
        return None
    # An editor that had the file open may have saved it without the change.
    candidates = (_lines_without(before, after, edited), edited)
    return next((text for text in candidates if _parses_to(text, wanted)), None)


def _values(text: bytes) -> dict[str, Any]:
    return tomllib.loads(decode(text))


def _parses_to(text: bytes, wanted: dict[str, Any]) -> bool:
    try:
        return _without_empty(_values(text)) == _without_empty(wanted)
    except tomllib.TOMLDecodeError:
        return False


def _without_empty(document: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in document.items() if value not in ({}, None)}


def _values_without(before: Any, after: Any, edited: Any, depth: int) -> Any:
    """The edited TOML value, less the change from `before` to `after`. None stands for a key that is absent."""
    if before == after:
        return edited
    if edited in (before, after):
        return before
    if depth == 1:  # `boxes` and `targets` come and go with their entries
        before = before or {}
        after = after or {}
        edited = edited or {}
    if not all(isinstance(each, dict) for each in (before, after, edited)):
        raise _EditBuildsOnChange
    values = {
        key: _values_without(before.get(key), after.get(key), edited.get(key), depth + 1)
        for key in {*before, *after, *edited}
    }
    return {key: value for key, value in values.items() if value is not None}


def _lines_without(before: bytes, after: bytes, edited: bytes) -> bytes:
    """The edited text, less the lines that the change wrote, and with those that it replaced."""
    old = before.splitlines(keepends=True)
    written = after.splitlines()
    lines = edited.splitlines(keepends=True)
    place: dict[int, int] = {}  # where a written line is now
    for start, now, count in SequenceMatcher(None, written, edited.splitlines(), autojunk=False).get_matching_blocks():
        place.update((start + offset, now + offset) for offset in range(count))
    restored: dict[int, list[bytes]] = defaultdict(list)
    changes = SequenceMatcher(None, before.splitlines(), written, autojunk=False).get_opcodes()
    for kind, old_start, old_end, start, end in changes:
        if kind == "equal":
            continue
        for number in range(start, end):
            if number in place:
                lines[place[number]] = b""
        above = next((place[number] for number in reversed(range(start)) if number in place), -1)
        restored[above] += old[old_start:old_end]
    result = restored[-1] + [each for number, line in enumerate(lines) for each in (line, *restored[number]) if each]
    return b"".join(line if line.endswith(b"\n") else line + b"\n" for line in result)
