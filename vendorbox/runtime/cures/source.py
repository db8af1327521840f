"""A source file with its strings and comments blanked out, and what its imported names stand for.

Old code may not parse, and Python 3.7's syntax tree has no end columns. So cures search this text, in which every
character is where it is in the file.
"""

from __future__ import annotations

import keyword
import re
from typing import Collection, Iterator, NamedTuple

_NOT_CODE = re.compile(
    r"#[^\n]*|\\\n"
    + "".join(rf"|{q}{q}{q}[^{q}\\]*(?:(?:\\.|{q}(?!{q}{q}))[^{q}\\]*)*{q}{q}{q}" for q in "\"'")
    + "".join(rf"|{q}[^{q}\\\n]*(?:\\.[^{q}\\\n]*)*{q}" for q in "\"'"),
    re.DOTALL,
)
_PUNCTUATION = {code: " " for code in range(128) if not (chr(code).isalnum() or chr(code) == "_")}
_IMPORT = re.compile(r"import\b[ \t]*(\([^()]*\)|[^;\n]*)")
_BEFORE_IMPORT = re.compile(r"(?:^|[;:])[ \t\f]*(?:(from)\b([\w. \t]+))?$")
_RAISING_HANDLER = re.compile(r"\s*except\b[^:\n]*:\s*raise\b")
# `from common import *` is how many a file gets these.
_CUSTOMARY = {"np": "numpy", "nn": "torch.nn", "F": "torch.nn.functional", "Variable": "torch.autograd.Variable"}


class Import(NamedTuple):
    """One import statement. `import a.b as c` has no `module`, and `from .a import b` has ".a"."""

    start: int
    end: int
    module: str | None
    names: list[tuple[str, str | None]]  # each with its `as`


class Reference(NamedTuple):
    """One mention of a dotted name that an import has brought in."""

    name: str  # in full, whatever the file calls it
    start: int
    end: int
    is_bare: bool  # one word, which an import has bound


def _blank(found: re.Match[str]) -> str:
    text = found.group()
    return " " * len(text) if text[0] in "#\\" else '"' + " " * (len(text) - 2) + '"'


class SourceText:
    """A file's `text`, and its `code`: the same characters with strings and comments blanked out."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.code = _NOT_CODE.sub(_blank, text)
        self.words = set(self.code.translate(_PUNCTUATION).split())
        self.imports = list(self._read_imports())
        self._bindings: dict[str, list[tuple[int, str]]] = {}
        for statement in self.imports:
            for name, alias in statement.names:
                top = name.partition(".")[0]
                meaning = f"{statement.module}.{name}" if statement.module else name if alias else top
                self._bindings.setdefault(alias or top, []).append((statement.start, meaning))
        self._tops = {meaning.partition(".")[0] for each in self._bindings.values() for _, meaning in each}

    def may_use(self, library: str) -> bool:
        """Whether the file imports from the library, or might have it through `import *`."""
        return library in self._tops or "*" in self._bindings

    def line_of(self, position: int) -> int:
        """The number of the line that holds a position, from 1."""
        return self.text.count("\n", 0, position) + 1

    def line_at(self, position: int) -> str:
        """The code of the line that holds a position."""
        end = self.code.find("\n", position)
        return self.code[self.code.rfind("\n", 0, position) + 1 : end if end >= 0 else None]

    def occurrences(self, word: str) -> Iterator[int]:
        """Each position at which the whole word stands in the code."""
        if word not in self.words:
            return
        code = self.code
        start = code.find(word)
        while start >= 0:
            end = start + len(word)
            if not (is_word(code[start - 1 : start]) or is_word(code[end : end + 1])):
                yield start
            start = code.find(word, end)

    def before(self, position: int) -> int:
        """The end of the last thing before a position, with white space skipped."""
        while position and self.code[position - 1].isspace():
            position -= 1
        return position

    def word_start(self, end: int) -> int:
        """The start of the word that ends here."""
        while end and is_word(self.code[end - 1]):
            end -= 1
        return end

    def references(self, names: Collection[str], last_words: Collection[str] | None = None) -> Iterator[Reference]:
        """Where these dotted names are mentioned outside import statements, under any alias."""
        words = self.words.intersection(last_words or (name.rpartition(".")[2] for name in names))
        words.update(alias for alias, each in self._bindings.items() if each[-1][1] in names)
        for word in sorted(words):
            for start in self.occurrences(word):
                found = self.reference_ending_at(start + len(word))
                if found and found.name in names and not self._is_import(start) and not self._is_shadowed(found.start):
                    yield found

    def reference_ending_at(self, end: int) -> Reference | None:
        """The dotted name that ends here, or None if no import explains its first word."""
        start = self.word_start(end)
        parts = [self.code[start:end]]
        while self.code[self.before(start) - 1 : self.before(start)] == ".":
            owner_end = self.before(self.before(start) - 1)
            owner = self.code[self.word_start(owner_end) : owner_end]
            if not owner.isidentifier():
                if "\n" in self.code[self.before(start) : start]:
                    break  # the line above ends in `1.` or `...`
                return None
            start = owner_end - len(owner)
            parts.insert(0, owner)
        meaning = self._meaning(parts[0], start)
        return Reference(".".join([meaning, *parts[1:]]), start, end, len(parts) == 1) if meaning else None

    def headers_above(self, position: int) -> Iterator[int]:
        """The start of each `def`, `if` and so on whose block holds a position, from the inside out."""
        start = self.code.rfind("\n", 0, position) + 1
        depth = _indentation(self.line_at(start))
        while depth and start:
            end = start - 1
            start = self.code.rfind("\n", 0, end) + 1
            line = self.code[start:end]
            if _begins_statement(line) and _indentation(line) < depth:
                depth = _indentation(line)
                yield start

    def block(self, header: int) -> str:
        """The code of the block that begins at a header, with that header."""
        depth = _indentation(self.line_at(header))
        end = self.code.find("\n", header)
        while end >= 0:
            line = self.line_at(end + 1)
            if _begins_statement(line) and _indentation(line) <= depth:
                return self.code[header:end]
            end = self.code.find("\n", end + 1)
        return self.code[header:]

    def is_guarded(self, position: int) -> bool:
        """Whether a position is in a `try` or its `except`, where the authors have thought of its failing."""
        starts = (self.code.rfind("\n", 0, position) + 1, *self.headers_above(position))
        guards = (start for start in starts if re.match(r"\s*((try|except)\b|with .*suppress\()", self.line_at(start)))
        return any(not self._only_raises_again(start) for start in guards)

    def _only_raises_again(self, header: int) -> bool:
        """A `try` whose handler words the error anew, and offers no other way."""
        is_try = self.line_at(header).lstrip().startswith("try")
        return is_try and _RAISING_HANDLER.match(self.code, header + len(self.block(header))) is not None

    def _read_imports(self) -> Iterator[Import]:
        for found in _IMPORT.finditer(self.code):
            line_start = self.code.rfind("\n", 0, found.start()) + 1
            lead = _BEFORE_IMPORT.search(self.code[line_start : found.start()])
            if lead and not is_word(self.code[found.start() - 1 : found.start()]):
                entries = (each.split() for each in re.sub(r"\s*\.\s*", ".", found[1].strip("() \t")).split(","))
                names = [(each[0], each[2] if len(each) == 3 else None) for each in entries if each]
                start = line_start + lead.start(1) if lead[1] else found.start()
                end = self.before(found.end())
                yield Import(start, end, lead[1] and "".join(lead[2].split()), names)

    def _is_import(self, position: int) -> bool:
        return any(each.start <= position < each.end for each in self.imports)

    def _meaning(self, word: str, position: int, may_follow: bool = True) -> str | None:
        bindings = self._bindings.get(word)
        if bindings:
            return next((meaning for start, meaning in reversed(bindings) if start < position), bindings[0][1])
        if keyword.iskeyword(word) or word == "self":
            return None
        assigned = self.code.find(f"\n{word} = ") if may_follow else -1  # as in `xp = numpy`
        if assigned >= 0:
            first, dot, rest = self.line_at(assigned + 1).partition("=")[2].strip().partition(".")
            meaning = self._meaning(first, assigned, may_follow=False)
            return meaning and meaning + dot + rest
        return _CUSTOMARY.get(word, word) if "*" in self._bindings and may_follow else None

    def _is_shadowed(self, start: int) -> bool:
        """Whether the first word of a reference is a parameter or a variable there, or is being defined."""
        word = re.split(r"\W", self.code[start : start + 100])[0]
        line_start = self.code.rfind("\n", 0, start) + 1
        if self.code[line_start:start].split()[-1:] in (["def"], ["class"]):
            return True
        is_bound = re.compile(rf"(?:^[ \t]*|\bfor |\bas )(?:\w+, *)*{word}(?:, *\w+)* *(?:=[^=]|in\b|:$)", re.M).search
        is_parameter = re.compile(rf"(?:[(,*]|lambda)\s*{word}\s*[,:=)]").search
        on_this_line = re.search(rf"\blambda\b[^:]*\b{word}\b *[,:]|\bfor {word} in\b", self.line_at(start))
        for header in (line_start, *self.headers_above(start)):
            if re.match(r"\s*(async )?def ", self.line_at(header)):
                block = self.block(header)
                signature = re.split(r"\)\s*(?:->[^:]*)?:", block)[0] + ")"
                if is_parameter(signature) or is_bound(block, len(signature)):
                    return True
        return on_this_line is not None


def is_word(character: str) -> bool:
    """Whether the character can be part of a name."""
    return character.isalnum() or character == "_"


def _indentation(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(8))


def _begins_statement(line: str) -> bool:
    return line.lstrip()[:1] not in ("", ")", "]", "}")
