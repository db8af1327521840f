"""Small changes to other tools' settings, which keep the comments and the layout."""

import json
import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from vendorbox.errors import ManifestError
from vendorbox.support.files import parse_toml, read_text

Place = Sequence[str | int]  # keys and indexes, from the top

_TOKEN = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:[^"\\]|\\.)*"|[\w.+-]+|\S', re.DOTALL)


class SettingsFile(ABC):
    """The text of a settings file, which may not exist yet, as it is edited in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._original = read_text(path) if path.exists() else ""
        self._text = self._original.replace("\r\n", "\n")

    def __str__(self) -> str:
        return self._text.replace("\n", "\r\n") if "\r\n" in self._original else self._text

    @property
    def is_changed(self) -> bool:
        """Whether the text differs from the file's."""
        return self._text != self._original.replace("\r\n", "\n")

    @abstractmethod
    def values(self) -> dict[str, Any]:
        """The settings as they now stand, parsed."""

    @abstractmethod
    def add(self, place: Place, value: object) -> None:
        """Adds a key that is absent, or an entry at that index of a list."""

    @abstractmethod
    def drop(self, place: Place) -> None:
        """Takes out a key, or an entry of a list."""


class TomlSettings(SettingsFile):
    """One table under `tool`, in a pyproject.toml."""

    def __init__(self, path: Path, tool: str) -> None:
        super().__init__(path)
        parse_toml(self._text, path.name)
        self._tool = tool

    def values(self) -> dict[str, Any]:
        return dict(tomllib.loads(self._text)["tool"][self._tool])

    def add(self, place: Place, value: object) -> None:
        document, holder = self._holder(place)
        if isinstance(place[-1], str):
            holder[place[-1]] = tomlkit.array().multiline(True) if value == [] else value
        elif isinstance(value, dict) and isinstance(holder, tomlkit.items.Array):
            table = tomlkit.inline_table()
            table.update(value)
            holder.insert(place[-1], table)
        else:
            holder.insert(place[-1], value)
        self._text = document.as_string()

    def drop(self, place: Place) -> None:
        document, holder = self._holder(place)
        del holder[place[-1]]
        self._text = document.as_string()

    def _holder(self, place: Place) -> tuple[tomlkit.TOMLDocument, Any]:
        document = tomlkit.parse(self._text)
        holder: Any = document
        for step in ("tool", self._tool, *place[:-1]):
            holder = holder[step]
        return document, holder


@dataclass
class _Node:
    start: int  # of its key, if it has one
    end: int = 0
    comma: int | None = None
    children: dict[str | int, "_Node"] = field(default_factory=dict)


class JsonSettings(SettingsFile):
    """JSON with comments and trailing commas, as VS Code and Pyright read it."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if not any(self._tokens()):
            self._text = (self._text.rstrip() + "\n{}\n").lstrip()
        self._step = (re.search(r'(?m)^([ \t]+)"', self._text) or ["", "    "])[1]
        try:
            self.values()
        except ValueError as error:
            raise ManifestError(f"{path} cannot be read as settings: {error}", hint="correct it") from error

    def values(self) -> dict[str, Any]:
        plain = list(re.sub(r"[^\n]", " ", self._text))
        tokens = list(self._tokens())
        for before, token, after in zip([None, *tokens], tokens, [*tokens[1:], None], strict=False):
            if not (token[0] == "," and before and after and before[0] not in "[{" and after[0] in "]}"):
                plain[token.start() : token.end()] = token[0]
        found = json.loads("".join(plain))
        if not isinstance(found, dict):
            raise ValueError("it does not hold an object")
        return found

    def add(self, place: Place, value: object) -> None:
        holder = self._node(place[:-1])
        key = place[-1]
        text = self._text
        entries = sorted(holder.children.values(), key=lambda entry: entry.start)
        indent = self._indent_at(holder.start) + self._step
        if entries and "\n" in text[holder.start : entries[0].start]:
            indent = self._indent_at(entries[0].start)
        written = json.dumps(value, indent=self._step, ensure_ascii=False).replace("\n", f"\n{indent}")
        written = f"{json.dumps(key)}: {written}" if isinstance(key, str) else written
        if isinstance(key, int) and key < len(entries):
            self._splice(entries[key].start, entries[key].start, f"{written},\n{indent}")
            return
        closing = holder.end - 1
        after_comments = len(text[:closing].rstrip())
        if entries and isinstance(key, int) and "\n" not in text[holder.start : closing] + written:
            self._splice(after_comments, after_comments, f" {written}")
        else:
            self._splice(after_comments, closing, f"\n{indent}{written}\n{self._indent_at(holder.start)}")
        if entries and entries[-1].comma is None:
            self._splice(entries[-1].end, entries[-1].end, ",")

    def drop(self, place: Place) -> None:
        siblings = self._node(place[:-1]).children
        node = siblings[place[-1]]
        if node.comma is not None:
            self._splice(node.comma, node.comma + 1, "")
        is_alone_on_line = re.match(r"[ \t]*\n", self._text[node.end :])
        before = self._text[: node.start].rstrip(" \t")
        self._splice(len(before) - bool(is_alone_on_line and before.endswith("\n")), node.end, "")
        commas = [each.comma for each in siblings.values() if each.comma is not None and each.start < node.start]
        if node.comma is None and commas:
            self._splice(max(commas), max(commas) + 1, "")

    def _splice(self, start: int, end: int, text: str) -> None:
        self._text = self._text[:start] + text + self._text[end:]

    def _indent_at(self, position: int) -> str:
        line = self._text[self._text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip())]

    def _tokens(self) -> Iterator[re.Match[str]]:
        return (token for token in _TOKEN.finditer(self._text) if not token[0].startswith(("//", "/*")))

    def _node(self, place: Place) -> _Node:
        tokens = self._tokens()
        node = _read_node(next(tokens), tokens)
        for step in place:
            node = node.children[step]
        return node


def _read_node(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> _Node:
    """Where one value and its children lie in the text, which is known to be valid."""
    node = _Node(first.start())
    last = None
    token = first
    while first[0] in "[{" and (token := next(tokens))[0] not in "]}":
        if last and token[0] == ",":
            last.comma = token.start()
        elif first[0] == "[":
            last = node.children[len(node.children)] = _read_node(token, tokens)
        else:
            next(tokens)  # the colon
            last = node.children[json.loads(token[0])] = _read_node(next(tokens), tokens)
            last.start = token.start()
    node.end = token.end()
    return node
