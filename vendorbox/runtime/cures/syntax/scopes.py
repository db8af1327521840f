"""Which assignment, import or parameter gives a name its value, by Python's rules of scope."""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import Any, Iterator, NamedTuple

from vendorbox.runtime.cures.syntax.nodes import COMPREHENSIONS, FUNCTIONS, is_read
from vendorbox.runtime.cures.syntax.tree import Tree

_CAPTURES = tuple(getattr(ast, name) for name in ("MatchAs", "MatchStar", "MatchMapping") if hasattr(ast, name))
_DEFERRED = (*FUNCTIONS, ast.Lambda)


class Binding(NamedTuple):
    """One place that gives a name a value."""

    node: Any  # a target, a parameter, a definition, or an import's alias
    scope: ast.AST
    is_remote: bool  # made by another function, through `global` or `nonlocal`


class Scopes:
    """The names of one tree."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._bindings: dict[str, list[Binding]] = {}
        self._binders: dict[str, list[ast.AST]] = defaultdict(list)
        self.reads: dict[str, list[ast.Name]] = defaultdict(list)
        for name in tree.all(ast.Name):
            if is_read(name):
                self.reads[name.id].append(name)
            else:
                self._binders[name.id].append(name)
        for parameter in tree.all(ast.arg):
            self._binders[parameter.arg].append(parameter)
        for alias in tree.all(ast.alias):
            self._binders[alias.asname or alias.name.partition(".")[0]].append(alias)
        for node in tree.all(*FUNCTIONS, ast.ClassDef, ast.ExceptHandler, *_CAPTURES):
            self._binders[getattr(node, "name", None) or getattr(node, "rest", None) or ""].append(node)

    def bindings_of(self, word: str) -> list[Binding]:
        """Every binding of a word, in whichever scope."""
        if word not in self._bindings:
            self._bindings[word] = [self._binding(word, node) for node in self._binders.get(word, ())]
        return self._bindings[word]

    def reaching(self, name: ast.Name) -> list[Binding]:
        """The bindings whose value a name may have where it is read. None for a builtin, or what `*` has brought."""
        runs_in_order = True
        for depth, scope in enumerate(self.around(name)):
            if depth and isinstance(scope, ast.ClassDef):
                continue  # its names are not seen from the functions in it
            if self._declares(scope, name.id, ast.Global):
                return [each for each in self.bindings_of(name.id) if each.scope is self._tree.module]
            found = [each for each in self.bindings_of(name.id) if each.scope is scope]
            if found and runs_in_order and not isinstance(scope, (ast.Lambda, *COMPREHENSIONS)):
                in_force = self._in_force(found, name)
                if in_force or not isinstance(scope, FUNCTIONS):
                    found = in_force
            if found:
                return found
            runs_in_order = runs_in_order and not isinstance(scope, _DEFERRED)
        return []

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """The scopes in which an expression runs, from the inside out.

        Defaults, annotations, decorators, bases and a comprehension's first iterable run outside their definition.
        """
        below: Any = None
        for parent in self._tree.ancestors(node):
            if isinstance(parent, (*FUNCTIONS, ast.ClassDef, ast.Module)):
                is_inside = isinstance(node, ast.stmt)
            elif isinstance(parent, ast.Lambda):
                is_inside = node is parent.body
            else:
                is_inside = isinstance(parent, COMPREHENSIONS) and below is not parent.generators[0].iter
            if is_inside:
                yield parent
            below, node = node, parent

    def function_of(self, node: ast.AST) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
        """The innermost `def` in whose body a node runs."""
        return next((scope for scope in self.around(node) if isinstance(scope, FUNCTIONS)), None)

    def _binding(self, word: str, node: ast.AST) -> Binding:
        parents = self._tree.parents
        if isinstance(node, ast.arg):
            return Binding(node, parents[parents[node]], False)
        scopes = list(self.around(node))
        if type(parents[node]).__name__ == "NamedExpr":
            scopes = [each for each in scopes if not isinstance(each, COMPREHENSIONS)]
        if self._declares(scopes[0], word, ast.Global):
            return Binding(node, scopes[-1], True)
        if self._declares(scopes[0], word, ast.Nonlocal):
            outer = (each for each in scopes[1:] if isinstance(each, FUNCTIONS))
            return Binding(node, next((each for each in outer if self._owns(each, word)), scopes[-1]), True)
        return Binding(node, scopes[0], False)

    def _owns(self, function: ast.AST, word: str) -> bool:
        parents = self._tree.parents
        homes = (
            parents[parents[node]] if isinstance(node, ast.arg) else next(self.around(node))
            for node in self._binders[word]
        )
        return function in homes and not self._declares(function, word, ast.Nonlocal)

    def _declares(self, scope: ast.AST, word: str, kind: type[ast.Global | ast.Nonlocal]) -> bool:
        declarations = (each for each in self._tree.all(kind) if word in each.names)
        return scope is not self._tree.module and any(next(self.around(each)) is scope for each in declarations)

    def _in_force(self, bindings: list[Binding], name: ast.Name) -> list[Binding]:
        """Of the bindings in a name's own scope: the last that is sure to have run, and those that may have since."""
        here = self._tree.statement_of(name)
        around = {here, *self._tree.ancestors(here)}
        loops = [each for each in around if isinstance(each, (ast.For, ast.AsyncFor, ast.While))]
        found: list[Binding] = []
        for binding in sorted(bindings, key=lambda each: self._order(each.node)):
            statement = self._tree.statement_of(binding.node)
            is_plain = not hasattr(statement, "body") and type(self._tree.parents[binding.node]).__name__ != "NamedExpr"
            if binding.is_remote:
                continue
            if self._order(binding.node) < self._order(here) or (statement is here and not is_plain):
                is_sure = is_plain and not around.isdisjoint(self._block_of(statement))
                found = [binding] if is_sure else [*found, binding]
            elif any(loop is statement or loop in self._tree.ancestors(statement) for loop in loops):
                found.append(binding)
        return found + [each for each in bindings if each.is_remote]

    def _order(self, node: ast.AST) -> tuple[int, int]:
        if isinstance(node, ast.arg):
            return 0, 0
        statement = self._tree.statement_of(node)
        return statement.lineno, statement.col_offset

    def _block_of(self, statement: ast.stmt) -> list[ast.stmt]:
        blocks = (getattr(self._tree.parents[statement], field, []) for field in ("body", "orelse", "finalbody"))
        return next(block for block in blocks if statement in block)
