"""Statements and classes in Python text that is only read."""

import ast
from collections.abc import Iterable, Iterator
from typing import Protocol

from vendorbox.runtime.cures.syntax import tree

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Sources(Protocol):
    """The Python files of a release or of a box."""

    def sources_with(self, pattern: str) -> Iterator[str]:
        """The texts that have a match for a pattern."""


def parse(text: str) -> ast.Module:
    """A text's tree, which is empty if the text is not Python of today."""
    return tree.parse(text) or ast.Module([], [])


def statements_of(scope: ast.AST) -> Iterator[ast.AST]:
    """The statements of a module or a class, with those under `if`, `try` and `with`."""
    for child in ast.iter_child_nodes(scope):
        if isinstance(child, ast.stmt | ast.ExceptHandler):
            yield child
            if not isinstance(child, ast.ClassDef | Function):
                yield from statements_of(child)


def classes_among(sources: Sources, names: Iterable[str]) -> Iterator[ast.ClassDef]:
    """The classes with these names, and their bases. Names alone are matched, so a namesake counts too."""
    seen = set(names)
    wanted = set(seen)
    while wanted:
        texts = sources.sources_with(rf"class ({'|'.join(sorted(wanted))})\b")
        nodes = (node for text in texts for node in statements_of(parse(text)))
        found = [node for node in nodes if isinstance(node, ast.ClassDef) and node.name in wanted]
        yield from found
        wanted = {base.rpartition(".")[2] for each in found for base in bases_of(each)} - seen
        seen |= wanted


def bases_of(definition: ast.ClassDef) -> list[str]:
    """The bases of a class as it writes them, such as `pl.LightningModule`."""
    bases = (base.value if isinstance(base, ast.Subscript) else base for base in definition.bases)
    return [name for name in map(ast.unparse, bases) if all(part.isidentifier() for part in name.split("."))]
