"""Follows a value through the local variables of a function: back to what made it, and on to what uses it."""

from __future__ import annotations

import ast
from typing import Iterator

from vendorbox.runtime.cures.syntax.source import Source


def origins(source: Source, node: ast.expr) -> list[ast.AST]:
    """The expressions that a name may have been assigned, or else the parameter or target. Any other is its own."""
    if not isinstance(node, ast.Name):
        return [node]
    found: list[ast.AST] = []
    for binding in source.scopes.reaching(node):
        parent = source.tree.parents[binding.node]
        if isinstance(parent, (ast.Tuple, ast.List)):  # as in `values, indices = x.topk(3)`
            parent = source.tree.parents[parent]
        found.append(parent.value if isinstance(parent, ast.Assign) else binding.node)
    return found or [node]


def later_reads(source: Source, value: ast.AST) -> Iterator[ast.Name] | None:
    """If a value is assigned to plain variables, the places that may read it from them. Otherwise None."""
    assignment = source.tree.parents[value]
    if not isinstance(assignment, ast.Assign):
        return None
    targets = [each for each in assignment.targets if isinstance(each, ast.Name)]
    if len(targets) < len(assignment.targets):
        return None
    return (
        name
        for target in targets
        for name in source.scopes.reads.get(target.id, ())
        if any(binding.node is target for binding in source.scopes.reaching(name))
    )
