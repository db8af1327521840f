"""Finds the extent of calls and operands in a `SourceText`."""

from __future__ import annotations

import keyword
import re
from typing import Iterator, NamedTuple

from vendorbox.runtime.cures.source import Reference, SourceText, is_word

_BRACKET_OR_COMMA = re.compile(r"[()\[\]{},]")
_KEYWORD_ARGUMENT = re.compile(r"(\w+)\s*=(?!=)\s*")
_OPENING = re.compile(r"\s*\(")
_ATOM = re.compile(r'\s*(?:(?:\d[\d_]*\.?\d*|\.\d+)[eE][-+]?\d+|\d+\.\d*|\.\d+|\w*" *"|\w+|(?=[(\[{]))')
_TRAILER = re.compile(r"\s*\.\s*[^\W\d]\w*|[ \t]*(?=[(\[])")
_DEPTH_CHANGES = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_VALUES = ("None", "True", "False")


class Span(NamedTuple):
    """A stretch of the source, by the offsets of its characters."""

    start: int
    end: int


class Argument(NamedTuple):
    """One argument of a call, with its place in the source."""

    start: int  # of its value
    end: int
    keyword: str | None
    code: str


class Call(NamedTuple):
    """A call of a function or a method, with its place in the source."""

    start: int
    name_end: int
    end: int  # after the closing parenthesis
    arguments: list[Argument]
    name: str = ""  # in full, for a library's function
    receiver_end: int = 0  # for a method

    @property
    def positional(self) -> list[Argument]:
        """The arguments that are given by their place, `*rest` included."""
        return [each for each in self.arguments if each.keyword is None and not each.code.startswith("**")]

    def argument(self, name: str, place: int) -> Argument | None:
        """What the call gives for a parameter, by its name or its place, or None."""
        by_name = [each for each in self.arguments if each.keyword == name]
        if by_name:
            return by_name[0]
        positional = self.positional
        return positional[place] if place < len(positional) else None

    def lacks(self, name: str, place: int) -> bool:
        """Whether the call is certain to give nothing for a parameter.

        It is not if anything is unpacked into the call.
        """
        return self.argument(name, place) is None and not any(each.code.startswith("*") for each in self.arguments)


def arguments_at(source: SourceText, opening: int) -> tuple[list[Argument], int]:
    """What a pair of brackets holds, and its end. That is 0 if it is never closed."""
    arguments = []
    depth = 0
    start = opening + 1
    for found in _BRACKET_OR_COMMA.finditer(source.code, opening):
        depth += _DEPTH_CHANGES.get(found.group(), 0)
        if depth == 0 or (depth == 1 and found.group() == ","):
            end = source.before(found.start())
            if end > start:
                start = end - len(source.code[start:end].lstrip())
                named = _KEYWORD_ARGUMENT.match(source.code, start, end)
                start = named.end() if named else start
                arguments.append(Argument(start, end, named[1] if named else None, source.code[start:end]))
            start = found.end()
        if depth == 0:
            return arguments, found.end()
    return [], 0


def call_of(source: SourceText, reference: Reference) -> Call | None:
    """The call of what a reference names, or None if it is only mentioned."""
    opening = _OPENING.match(source.code, reference.end)
    arguments, end = arguments_at(source, opening.end() - 1) if opening else ([], 0)
    return Call(reference.start, reference.end, end, arguments, reference.name) if end else None


def calls(source: SourceText, *names: str) -> Iterator[Call]:
    """Each call of a function with one of these full dotted names, under any alias."""
    if any(source.may_use(name.partition(".")[0]) for name in names):
        yield from filter(None, (call_of(source, each) for each in source.references(names)))


def attributes(source: SourceText, name: str) -> Iterator[tuple[Span, int]]:
    """Each `OWNER.name`: the owner, and the end of the name."""
    for start in source.occurrences(name):
        dot = source.before(start) - 1
        if source.code[dot : dot + 1] == ".":
            owner = Span(primary_start(source, source.before(dot)), source.before(dot))
            if owner.start < owner.end:
                yield owner, start + len(name)


def method_calls(source: SourceText, name: str) -> Iterator[Call]:
    """Each call of a method of this name, on whatever receiver."""
    for owner, end in attributes(source, name):
        call = call_of(source, Reference("", owner.start, end, False))
        if call:
            yield call._replace(receiver_end=owner.end)


def primary_start(source: SourceText, end: int) -> int:
    """The start of the name, literal or brackets, with all their attributes, calls and subscripts, that end here."""
    code = source.code
    start = end
    while start:
        last = code[start - 1]
        is_trailer = last in ")]"
        if last in ")]}":
            start = _opening_of(code, start - 1)
        elif last == '"':
            start = source.word_start(max(0, code.rfind('"', 0, start - 1)))
        elif ends_primary(source, start):
            start = source.word_start(start - 1 if last == "." else start)
            if re.search(r"(?<!\w)(\d+\.?\d*|\.\d+)[eE][-+]$", code[max(0, start - 30) : start]):
                start -= 1
                continue
        else:
            break
        previous = source.before(start)
        if is_trailer and "\n" not in code[previous:start] and ends_primary(source, previous):
            start = previous
        elif code[previous - 1 : previous] == "." and not _ends_line_as_a_literal(code, previous, start):
            owner_end = source.before(previous - 1)
            if not ends_primary(source, owner_end):
                return previous - 1  # as in `.5`
            start = owner_end
        else:
            break
    return start


def _ends_line_as_a_literal(code: str, end: int, following: int) -> bool:
    """Whether the dot at a line's end belongs to a literal, as in `1.` and `...`. Any other continues a chain."""
    return (
        "\n" in code[end:following]
        and re.search(r"(?:(?<![\w.])\d+|\.\.)\.$", code[max(0, end - 30) : end]) is not None
    )


def ends_primary(source: SourceText, end: int) -> bool:
    """Whether a name, a literal or a closing bracket ends here. A keyword does not count."""
    last = source.code[end - 1 : end]
    if is_word(last):
        word = source.code[source.word_start(end) : end]
        return not keyword.iskeyword(word) or word in _VALUES
    return last in (")", "]", "}", '"') or (last == "." and source.code[end - 2 : end - 1].isdigit())


def primary_end(source: SourceText, start: int) -> int:
    """The end of the name, literal or brackets that begin here, with all their trailers. `start` if there is none."""
    found = _ATOM.match(source.code, start)
    end = start
    while found:
        is_bracket = not found.group().strip()
        end = arguments_at(source, found.end())[1] if is_bracket else found.end()
        found = _TRAILER.match(source.code, end) if end else None
    return end or start


def _opening_of(code: str, closing: int) -> int:
    depth = 0
    for position in range(closing, -1, -1):
        depth -= _DEPTH_CHANGES.get(code[position], 0)
        if depth == 0:
            return position
    return 0


def subclasses_of(source: SourceText, *names: str) -> Iterator[tuple[Reference, str]]:
    """Each mention of one of these as a base, and the code of that class."""
    if "class" not in source.words:
        return
    for reference in source.references(names):
        line_start = source.code.rfind("\n", 0, reference.start) + 1
        if re.fullmatch(r"\s*class \w+ *\([^()]*", source.code[line_start : reference.start]):
            yield reference, source.block(line_start)


def value_end(source: SourceText, start: int) -> int:
    """The end of the argument whose value begins here. 0 if it is no argument, or belongs to a lambda."""
    depth = 0
    end = 0
    for found in _BRACKET_OR_COMMA.finditer(source.code, start):
        depth += _DEPTH_CHANGES.get(found.group(), 0)
        if depth < 0 or (depth == 0 and found.group() == ","):
            end = end or source.before(found.start())
        if depth < 0:
            return 0 if ":" in re.sub(r"\[[^\]]*\]|\{[^}]*\}", "", source.code[start:end]) else end
    return 0
