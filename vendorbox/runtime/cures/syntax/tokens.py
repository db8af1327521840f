"""Python's tokens, with their places as offsets into the text."""

from __future__ import annotations

import io
import tokenize
from itertools import accumulate
from typing import Iterator, NamedTuple

_LAYOUT = (tokenize.COMMENT, tokenize.NL, tokenize.NEWLINE, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


class Span(NamedTuple):
    """A stretch of the source, by the offsets of its characters."""

    start: int
    end: int


class Token(NamedTuple):
    """One word, literal or operator."""

    kind: int
    text: str
    start: int
    end: int


class Lines:
    """Converts between lines and offsets. The syntax tree counts its columns in bytes of UTF-8."""

    def __init__(self, text: str) -> None:
        self.texts = text.split("\n")
        self.starts = [0, *accumulate(len(line) + 1 for line in self.texts)]

    def offset(self, line: int, column_in_bytes: int) -> int:
        """The offset of a place that the syntax tree names."""
        text = self.texts[line - 1]
        column = column_in_bytes if text.isascii() else len(text.encode()[:column_in_bytes].decode())
        return self.starts[line - 1] + column


def tokens_of(text: str) -> list[Token]:
    """The tokens of a text that need not parse, without comments and layout. Empty if it has none that end well."""
    enclosed = f"(\n{text}\n)"  # in brackets, indentation is no fault
    starts = [start - len("(\n") for start in Lines(enclosed).starts]
    try:
        found = [
            Token(kind, word, starts[first[0] - 1] + first[1], starts[last[0] - 1] + last[1])
            for kind, word, first, last, _ in tokenize.generate_tokens(io.StringIO(enclosed).readline)
            if kind not in _LAYOUT
        ]
    except (tokenize.TokenError, SyntaxError, ValueError):
        return []
    return found[1:-1]


def punctuation(text: str, start: int, end: int) -> Iterator[int]:
    """The offsets of the characters that count between two nodes. No string can lie there, but a comment can."""
    in_comment = False
    for offset in range(start, end):
        character = text[offset]
        in_comment = character != "\n" and (in_comment or character == "#")
        if not (in_comment or character.isspace() or character == "\\"):
            yield offset
