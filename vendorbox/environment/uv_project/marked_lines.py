"""Edits of a pyproject.toml. Each line of vendorbox's carries a mark, and no other line is ever taken out."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from typing import Any

import tomlkit

from vendorbox.project.manifest.editing import inline, opened_array
from vendorbox.support.text import one_line

Keys = Sequence[str]


class MarkedText:
    """The text of a pyproject.toml, being edited. Its comments, order and line ends stay."""

    def __init__(self, text: str, owner: str = "") -> None:
        """`owner` tells apart the members of a workspace that write into one file."""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._text = text.replace("\r\n", "\n")
        self._mark = f"# vendorbox in {one_line(owner)}:" if owner else "# vendorbox:"

    def __str__(self) -> str:
        return self._text.replace("\n", self._newline)

    def value(self, keys: Keys) -> Any:
        """What the text says under some keys. None if it has nothing there."""
        return _below(tomllib.loads(self._text), keys)

    def marked(self, keys: Keys) -> list[str]:
        """The entries of a list that are vendorbox's."""
        lines = filter(self._is_marked_entry, self._lines_of(keys))
        return [tomllib.loads(f"x = [{line}\n]")["x"][0] for line in lines]

    def unmarked(self, keys: Keys) -> list[Any]:
        """The entries of a list that are the user's."""
        entries = list(self.value(keys) or ())
        for entry in self.marked(keys):
            entries.remove(entry)
        return entries

    def keep_in_list(self, keys: Keys, reasons: Mapping[str, str], *, may_go: bool = False) -> None:
        """Makes these the marked entries of a list, less those that the user has. With `may_go`, an empty list goes."""
        users = self.unmarked(keys)
        wanted = {entry: reason for entry, reason in reasons.items() if entry not in users}
        if sorted(wanted) == sorted(self.marked(keys)):
            return
        if may_go and not (users or wanted):
            self._put(keys, None)
            return
        kept = "\n".join(line for line in self._lines_of(keys) if not self._is_ours(line)) or "[]"
        added = [
            f"    {tomlkit.item(entry).as_string()},  {self._mark} {one_line(reason)}\n"
            for entry, reason in sorted(wanted.items())
        ]
        self._put(keys, tomlkit.array(opened_array(kept) + "".join(added) + "]" if users or added else "[]"))

    def give_up_edited(self, reason: str) -> None:
        """Takes the mark off each entry with this reason that is more than a name, which only the user writes."""
        edited = rf'(?m)^(\s*"[\w.-]+[^\w.\-"].*",?)\s*{re.escape(f"{self._mark} {reason}")}$'
        self._text = re.sub(edited, r"\1", self._text)

    def is_marked(self, keys: Keys) -> bool:
        """Whether a key is vendorbox's as a whole."""
        item = _below(tomlkit.parse(self._text), keys)
        return item is not None and item.trivia.comment.startswith(self._mark)

    def keep_key(self, keys: Keys, value: object, reason: str) -> None:
        """Makes a marked key have this value; None takes it out. A key of the user's stays as it is."""
        present = self.value(keys)
        if present == value or not (present is None or self.is_marked(keys)):
            return
        self._put(keys, None)
        if value is not None:
            item = inline(value)
            item.trivia.comment_ws = "  "
            item.trivia.comment = f"{self._mark} {reason}"
            self._put(keys, item)

    def append(self, keys: Keys, entries: Sequence[str]) -> None:
        """Adds entries to a list for good, and makes the list if need be."""
        document = tomlkit.parse(self._text)
        if (array := _below(document, keys)) is None:
            self._put(keys, inline(list(entries)))
        else:
            array.extend(entries)
            self._text = document.as_string()

    def _lines_of(self, keys: Keys) -> list[str]:
        array = _below(tomlkit.parse(self._text), keys)
        return [] if array is None else str(array.as_string()).split("\n")

    def _is_ours(self, line: str) -> bool:
        """`uv remove` takes an entry out, and leaves its mark on a line of its own."""
        return self._is_marked_entry(line) or line.lstrip().startswith(self._mark)

    def _is_marked_entry(self, line: str) -> bool:
        string = r"""("([^"\\]|\\.)*"|'[^']*')"""
        return re.match(rf"\s*{string}\s*,?\s*{re.escape(self._mark)}", line) is not None

    def _put(self, keys: Keys, item: object) -> None:
        document = tomlkit.parse(self._text if self._text.endswith("\n") else f"{self._text}\n")
        table: Any = document
        *path, last = keys
        while path and path[0] in table:
            table = table[path.pop(0)]
        if item is None:
            if not path:
                table.pop(last, None)
        elif path:
            value = {last: item}
            for key in reversed(path[1:]):
                value = {key: value}
            table[path[0]] = value
        else:
            table[last] = item
        self._text = document.as_string()


def _below(table: Any, keys: Keys) -> Any:
    for key in keys:
        if key not in table:
            return None
        table = table[key]
    return table
