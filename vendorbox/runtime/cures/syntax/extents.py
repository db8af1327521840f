"""Where expressions begin and end, before Python 3.9.

There the tree has no ends, or wrong ones. It does place names and literals, and the tokens around those give the rest.
"""

from __future__ import annotations

import ast
import tokenize
from bisect import bisect_left, bisect_right
from typing import Any

from vendorbox.runtime.cures.syntax.nodes import COMPREHENSIONS
from vendorbox.runtime.cures.syntax.tokens import Lines, Span, tokens_of

_WORDS_BEFORE = {"UnaryOp": 1, "Starred": 1, "Await": 1, "Yield": 1, "YieldFrom": 2}


class Extents:
    """The spans of the expressions and the imports of one text."""

    def __init__(self, text: str, lines: Lines) -> None:
        self._lines = lines
        self._tokens = tokens_of(text)
        self._starts = [token.start for token in self._tokens]
        self._words = [token.text for token in self._tokens] + [""]
        self._partners: dict[int, int] = {}
        opened = []
        for index, word in enumerate(self._words):
            if word in ("(", "[", "{"):
                opened.append(index)
            elif word in (")", "]", "}"):
                self._partners[index] = opened.pop()
                self._partners[self._partners[index]] = index

    def span(self, node: ast.AST) -> Span:
        """The span that a newer Python would give the node."""
        first, last = self._range(node)
        return Span(self._tokens[first].start, self._tokens[last].end)

    def _range(self, node: Any) -> tuple[int, int]:
        """The indices of a node's first and last tokens."""
        kind = type(node).__name__
        if isinstance(node, ast.Attribute):
            first, last = self._enclosed(node.value)
            return first, last + 2
        if isinstance(node, (ast.Call, ast.Subscript)):
            first, last = self._enclosed(node.func if isinstance(node, ast.Call) else node.value)
            return first, self._partners[last + 1]
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            return self._import(node)
        parts = _parts_of(node)
        if not parts:
            return self._leaf(node)
        if isinstance(node, ast.Tuple):
            return self._tuple(parts)
        if isinstance(node, (ast.List, ast.Set, ast.Dict, *COMPREHENSIONS)):
            return self._brackets_around(parts[0])
        first, last = self._enclosed(parts[-1])
        if isinstance(node, ast.Lambda):
            return self._token_at(node), last
        if kind in _WORDS_BEFORE:
            return first - _WORDS_BEFORE[kind], last
        return self._enclosed(parts[0])[0], last

    def _enclosed(self, node: ast.AST) -> tuple[int, int]:
        """A part of a larger expression, with the parentheses that hold nothing else."""
        first, last = self._range(node)
        while self._words[last + 1] == ")" and self._partners[last + 1] == first - 1:
            first, last = first - 1, last + 1
        return first, last

    def _tuple(self, items: list[ast.AST]) -> tuple[int, int]:
        first, last = self._enclosed(items[0])
        if len(items) > 1:
            last = self._enclosed(items[-1])[1]
        if self._words[last + 1] == ",":
            last += 1
        is_enclosed = self._words[first - 1] == "(" and self._partners[first - 1] == last + 1
        return (first - 1, last + 1) if is_enclosed else (first, last)

    def _brackets_around(self, first_part: ast.AST) -> tuple[int, int]:
        opening = self._enclosed(first_part)[0] - 1
        if self._words[opening] == "**":
            opening -= 1
        return opening, self._partners[opening]

    def _leaf(self, node: Any) -> tuple[int, int]:
        first = last = self._token_at(node)
        if first in self._partners:  # an empty list, tuple or dict
            return first, self._partners[first]
        while self._is_string(last) and self._is_string(last + 1) and self._is_joined(last):
            last += 1
        return first, last

    def _is_string(self, index: int) -> bool:
        return index < len(self._tokens) and self._tokens[index].kind == tokenize.STRING

    def _is_joined(self, index: int) -> bool:
        """Whether the next string goes on from this one. On a new line outside brackets, it begins a statement."""
        line = bisect_right(self._lines.starts, self._tokens[index].end)
        if self._tokens[index + 1].start < self._lines.starts[line]:
            return True
        rest = self._lines.texts[line - 1][self._tokens[index].end - self._lines.starts[line - 1] :]
        return rest.strip() == "\\" or any(opening < index < closing for opening, closing in self._partners.items())

    def _token_at(self, node: Any) -> int:
        if node.col_offset < 0:  # Python 3.7 gives only the last line of a string that has several
            return bisect_left(self._starts, self._lines.starts[node.lineno - 1]) - 1
        return bisect_left(self._starts, self._lines.offset(node.lineno, node.col_offset))

    def _import(self, node: ast.Import | ast.ImportFrom) -> tuple[int, int]:
        first = self._token_at(node)
        keyword = self._words.index("import", first)
        if self._words[keyword + 1] == "(":
            return first, self._partners[keyword + 1]
        # Each name has its words and dots, perhaps an `as` and an alias, and a comma.
        count = sum(2 * each.name.count(".") + (4 if each.asname else 2) for each in node.names)
        return first, keyword + count - 1


def _parts_of(node: Any) -> list[ast.AST]:
    """The expressions in a node, with the first and the last in their places."""
    if isinstance(node, ast.IfExp):
        return [node.body, node.orelse]
    if isinstance(node, ast.Dict):
        return [key or value for key, value in zip(node.keys, node.values)]
    if isinstance(node, ast.JoinedStr):
        return []
    return [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
