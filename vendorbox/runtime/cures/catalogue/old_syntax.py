"""Cures for files that Python no longer parses. With no tree to ask, they go by the tokens."""

from __future__ import annotations

import re
from typing import Iterator

from vendorbox.runtime.cures.cure import EXACT, Cure, showing
from vendorbox.runtime.cures.edits import Edit, Repair, pass_through
from vendorbox.runtime.cures.syntax.calls import argument, method_calls
from vendorbox.runtime.cures.syntax.source import Source
from vendorbox.runtime.cures.syntax.tokens import Token, tokens_of
from vendorbox.runtime.cures.syntax.tree import parse

# Python looks for keywords before it normalises a name. So this is the name `async`, to strings and `**options` too.
ASYNC_AS_A_NAME = "\N{FEMININE ORDINAL INDICATOR}sync"

_INDENTATION_WITH_A_TAB = re.compile(r"^ *\t[ \t]*", re.MULTILINE)


def _old_asyncs(tokens: list[Token]) -> list[Token]:
    """Each `async` that is a name. The keyword stands before `def`, `for` or `with`, on their line."""
    found = []
    for index, token in enumerate(tokens):
        if token.text == "async":
            following = tokens[index + 1 : index + 2]
            if not following or following[0].text not in ("def", "for", "with") or _lacks_a_value(tokens, index):
                found.append(token)
    return found


def _lacks_a_value(tokens: list[Token], index: int) -> bool:
    """Whether what comes before a token wants an operand, as in `x.async for x in …` and `return async`."""
    before = tokens[index - 1].text if index else ""
    return before in (".", "=", ",", "(", "[", "return", "not", "or", "and", "if", "else")


def _respelt(text: str, names: list[Token]) -> str:
    characters = list(text)
    for token in names:
        characters[token.start : token.end] = ASYNC_AS_A_NAME
    return "".join(characters)


def _async_as_a_name(source: Source) -> Iterator[Repair]:
    if "async" not in source.words or source.tree.module:
        return
    names = _old_asyncs(tokens_of(source.text))
    yield from (Repair(None, [Edit(each.start, each.end, ASYNC_AS_A_NAME)]) for each in names)
    respelt = Source(_respelt(source.text, names))
    for call, method in method_calls(respelt, "cuda", "to", "copy_", "type"):
        if argument(call, "async"):
            yield pass_through(respelt, method, "tensors.taking_async", certain=False)._replace(node=None)


def _mixed_tabs(source: Source) -> Iterator[Repair]:
    if not _INDENTATION_WITH_A_TAB.search(source.text) or source.tree.module:
        return
    tokens = tokens_of(source.text)
    text = _respelt(source.text, _old_asyncs(tokens))
    if parse(text) or not parse(text.expandtabs(8)):
        return  # the fault is another cure's, or nobody's
    first_on_a_line = {token.start for token in tokens}  # and so outside any string
    for found in _INDENTATION_WITH_A_TAB.finditer(text):
        if found.end() in first_on_a_line:
            yield Repair(None, [Edit(found.start(), found.end(), found.group().expandtabs(8))])


CURES = (
    Cure(
        "mixed-tabs",
        "Tabs among spaces, as eight columns",
        "Python 3.0",
        EXACT,
        _mixed_tabs,
        "TabError|IndentationError",
        sign=lambda source: "\t" in source.glance,
    ),
    Cure(
        "async-argument",
        "`async` as a name. torch's methods get it as `non_blocking`",
        "Python 3.7",
        EXACT,
        _async_as_a_name,
        "SyntaxError",
        sign=showing(r"async\b(?!\s+(def|with)\b)", words=["async"]),
    ),
)
