"""Finds the expressions in f-strings before Python 3.12, whose tree does not say where they are."""

from __future__ import annotations

import ast
from typing import Iterator

from vendorbox.runtime.cures.syntax.tokens import Span, tokens_of


def fields_of(text: str, strings: Span) -> Iterator[Span]:
    """The expressions in a run of string literals, those in format specifications included."""
    for token in tokens_of(text[strings.start : strings.end]):
        prefix = token.text[: token.text.index(token.text[-1])].lower()
        if "f" in prefix:
            yield from _fields_in(text, strings.start + token.start, strings.start + token.end, is_raw="r" in prefix)


def _fields_in(text: str, position: int, end: int, *, is_raw: bool) -> Iterator[Span]:
    open_fields = 0
    while position < end:
        if not is_raw and text.startswith("\\N{", position):
            position = text.index("}", position) + 1
        elif text.startswith("\\\\", position) or (not open_fields and text.startswith(("{{", "}}"), position)):
            position += 2
        elif text[position] == "{":
            field = Span(position + 1, _expression_end(text, position + 1, end))
            yield field
            open_fields += 1
            position = field.end
        else:
            open_fields -= text[position] == "}"
            position += 1


def _expression_end(text: str, start: int, limit: int) -> int:
    """The first place that can end a field's expression, and up to which Python can parse one."""
    for end in range(start + 1, limit):
        if text[end] in "}:!=" and not text.startswith(("!=", "=="), end):
            try:
                ast.parse(f"({text[start:end]})", mode="eval")
            except SyntaxError:
                continue
            return end
    return limit
