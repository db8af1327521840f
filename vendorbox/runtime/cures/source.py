"""A source file as tokens. Python 3.7's syntax tree has no end columns, and old code may not even parse."""

from __future__ import annotations

import io
import itertools
import tokenize
from typing import Iterator, NamedTuple

_BETWEEN_STATEMENTS = (tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


class Edit(NamedTuple):
    """Replaces the characters from `start` to `end` with text that is on one line."""

    start: int
    end: int
    text: str

    def apply(self, source: str) -> str:
        # The line breaks that it covers go after its first word, where a backslash is always allowed.
        first_word = min(place for place in map((self.text + " ").find, " .") if place >= 0)
        breaks = " \\\n" * source.count("\n", self.start, self.end)
        return source[: self.start] + self.text[:first_word] + breaks + self.text[first_word:] + source[self.end :]


class Token(NamedTuple):
    kind: int
    text: str
    start: int
    end: int


class Import(NamedTuple):
    """`import a.b as c` has no `module`. `from .a import b` has ".a"."""

    start: int
    end: int
    module: str | None
    names: list[tuple[str, str | None]]  # each with its `as`


class Source:
    def __init__(self, text: str) -> None:
        self.imports: list[Import] = []
        self._others: list[Token] = []  # the tokens outside import statements
        tokens = _tokens(text)
        position = 0
        while position < len(tokens):
            token = tokens[position]
            if token.text in ("import", "from") and (position == 0 or _ends_statement(tokens[position - 1], ";:")):
                rest = (tokens[index] for index in range(position, len(tokens)))
                statement = list(itertools.takewhile(lambda each: not _ends_statement(each, ";"), rest))
                self.imports.append(_parse_import(statement))
                position += len(statement)
            else:
                self._others.append(token)
                position += 1

    def dotted_names(self) -> Iterator[tuple[str, list[Token]]]:
        """Each `a.b.c` whose `a` was imported: what that `a` stands for, and the tokens of the names."""
        meanings, has_star = self._meanings()
        tokens = self._others
        for first, token in enumerate(tokens):
            if token.kind != tokenize.NAME or (first and tokens[first - 1].text == "."):
                continue
            last = first
            while last + 2 < len(tokens) and tokens[last + 1].text == "." and tokens[last + 2].kind == tokenize.NAME:
                last += 2
            # `from common import *` is how many a file gets its `torch`.
            meaning = meanings.get(token.text, token.text if has_star else None)
            if meaning is not None:
                yield meaning, tokens[first : last + 1 : 2]

    def _meanings(self) -> tuple[dict[str, str], bool]:
        meanings = {}
        for statement in self.imports:
            for name, alias in statement.names:
                if statement.module is not None:
                    meanings[alias or name] = f"{statement.module}.{name}"
                else:
                    top = name.partition(".")[0]
                    meanings[alias or top] = name if alias else top
        return meanings, "*" in meanings


def _tokens(text: str) -> list[Token]:
    line_starts = [0, 0, *itertools.accumulate(len(line) + 1 for line in text.split("\n"))]
    try:
        return [
            Token(kind, string, line_starts[start[0]] + start[1], line_starts[end[0]] + end[1])
            for kind, string, start, end, _ in tokenize.generate_tokens(io.StringIO(text).readline)
            if kind not in (tokenize.COMMENT, tokenize.NL)
        ]
    except (tokenize.TokenError, SyntaxError):
        return []  # the compiler will say what is wrong


def _ends_statement(token: Token, operators: str) -> bool:
    return token.kind in _BETWEEN_STATEMENTS or (token.kind == tokenize.OP and token.text in operators)


def _parse_import(tokens: list[Token]) -> Import:
    words = [token.text for token in tokens if token.text not in ("(", ")")]
    keyword = words.index("import") if "import" in words else len(words)
    listed = "".join(" " if word == "as" else word for word in words[keyword + 1 :])
    names = [(name, alias or None) for name, _, alias in (each.partition(" ") for each in listed.split(",") if each)]
    return Import(tokens[0].start, tokens[-1].end, "".join(words[1:keyword]) or None, names)
