"""What a dotted name stands for, whatever a file calls it: `xp.float` may be `numpy.float`."""

from __future__ import annotations

import ast
import builtins
from typing import Collection, Iterator, NamedTuple

from vendorbox.runtime.cures.syntax.nodes import is_read, literal
from vendorbox.runtime.cures.syntax.scopes import Binding, Scopes
from vendorbox.runtime.cures.syntax.tree import Tree

# `from common import *` is how many a file gets these.
CUSTOMARY = {
    "F": "torch.nn.functional",
    "Image": "PIL.Image",
    "Variable": "torch.autograd.Variable",
    "nn": "torch.nn",
    "np": "numpy",
    "torch": "torch",
    "transforms": "torchvision.transforms",
}
# TorchScript could not compile a test of what these are, and nobody uses them for anything else.
_NEVER_DOUBTED = ("torch", "nn", "F", "Variable", "librosa")
_UNKNOWN = ""
_DEEPEST_ALIAS = 5


class Doubt(NamedTuple):
    """What only running the code can tell: whether a word of the file has this meaning."""

    word: str
    meaning: str


class Reference(NamedTuple):
    """One mention of a library's dotted name."""

    node: ast.expr
    name: str  # in full
    doubt: Doubt | None
    is_starred: bool = False  # it has that name only if the module that `*` is taken from has such a word

    @property
    def is_likely(self) -> bool:
        """Whether it is sure, or is doubted only in a word that has one usual meaning."""
        return self.doubt is None or CUSTOMARY.get(self.doubt.word) == self.doubt.meaning


class Meanings:
    """Follows the names of one tree back to their imports."""

    def __init__(self, tree: Tree, scopes: Scopes) -> None:
        self._tree = tree
        self._scopes = scopes
        stars = (each for each in tree.all(ast.ImportFrom) if each.names[0].name == "*")
        self._stars = sorted(stars, key=lambda each: each.lineno)
        self._known: dict[tuple[ast.Name, int], list[Reference]] = {}  # many ways lead back through `x = x.f()`

    def references(self, names: Collection[str], last_words: Collection[str]) -> Iterator[Reference]:
        """Each place that reads one of these dotted names, which end in those words."""
        renamed = (each.asname for each in self._tree.all(ast.alias) if each.name.rpartition(".")[2] in last_words)
        words = self._scopes.reads.keys() & {*last_words, *filter(None, renamed)}
        nodes: list[ast.expr] = [name for word in sorted(words) for name in self._scopes.reads[word]]
        nodes += [each for each in self._tree.all(ast.Attribute) if each.attr in last_words and is_read(each)]
        nodes += [each for each in self._tree.all(ast.Call) if self._looks_up(each, last_words)]
        for node in nodes:
            found = next((each for each in self.of(node) if each.name in names), None)
            if found is None and isinstance(node, ast.Name) and self._may_come_from_a_star(node):
                name = next((each for each in names if each.endswith(f".{node.id}")), None)
                found = Reference(node, name, Doubt(node.id, name)) if name else None
            if found:
                yield found

    def of(self, node: ast.expr, depth: int = 0) -> list[Reference]:
        """Every dotted name that an expression may stand for."""
        if isinstance(node, ast.Name):
            if (node, depth) not in self._known:
                self._known[node, depth] = self._of_word(node, depth)
            return self._known[node, depth]
        if isinstance(node, ast.Attribute):
            return self._of_attribute(node, node.value, node.attr, depth)
        if not isinstance(node, ast.Call) or not node.args:
            return []
        if self.is_builtin(node.func, "getattr") and len(node.args) == len(("owner", "name")):
            attribute = literal(node.args[1])
            return self._of_attribute(node, node.args[0], attribute, depth) if isinstance(attribute, str) else []
        module = literal(node.args[0])
        if not isinstance(module, str):
            return []
        if self.is_builtin(node.func, "__import__"):
            lists = [*node.args[3:4], *(each.value for each in node.keywords if each.arg == "fromlist")]
            gives_the_last = any(getattr(each, "elts", None) for each in lists)
            return [Reference(node, module if gives_the_last else module.partition(".")[0], None)]
        is_import = any(each.name == "importlib.import_module" for each in self.of(node.func, depth))
        return [Reference(node, module, None)] if is_import else []

    def is_one_of(self, node: ast.expr, *names: str) -> bool:
        """Whether an expression is likely to stand for one of these dotted names."""
        return any(each.name in names and each.is_likely for each in self.of(node))

    def is_from(self, node: ast.expr, *libraries: str) -> bool:
        """Whether an expression is likely to stand for a name in one of these libraries."""
        found = (each for each in self.of(node) if each.is_likely and not each.is_starred)
        return any(each.name.partition(".")[0] in libraries for each in found)

    def is_builtin(self, node: ast.expr, word: str) -> bool:
        """Whether an expression is that word, and the file gives it no meaning of its own there."""
        return isinstance(node, ast.Name) and node.id == word and not self._scopes.reaching(node)

    def _looks_up(self, call: ast.Call, last_words: Collection[str]) -> bool:
        """Whether a call has one of these words in a string, as an import or a `getattr` by a literal has."""
        strings = (literal(each) for each in call.args[:2])
        return any(isinstance(each, str) and each.rpartition(".")[2] in last_words for each in strings)

    def _may_come_from_a_star(self, name: ast.Name) -> bool:
        return bool(self._stars) and not hasattr(builtins, name.id) and not self._scopes.reaching(name)

    def _of_attribute(self, node: ast.expr, owner: ast.expr, attribute: str, depth: int) -> list[Reference]:
        return [each._replace(node=node, name=f"{each.name}.{attribute}") for each in self.of(owner, depth)]

    def _of_word(self, name: ast.Name, depth: int) -> list[Reference]:
        bindings = self._scopes.reaching(name)
        if not bindings:
            return self._of_unbound(name)
        meanings = {meaning for each in bindings for meaning in self._of_binding(each, depth)}
        if name.id == "random" and self._stars:
            meanings.add(_UNKNOWN)  # NumPy has one too, which `*` puts in the place of Python's
        doubted = len(meanings) > 1
        return [Reference(name, each, Doubt(name.id, each) if doubted else None) for each in sorted(meanings) if each]

    def _of_unbound(self, name: ast.Name) -> list[Reference]:
        if not self._stars:
            return []
        usual = CUSTOMARY.get(name.id, name.id)
        if name.id in _NEVER_DOUBTED:
            return [Reference(name, usual, None)]
        found = [Reference(name, usual, Doubt(name.id, usual))]
        for star in self._stars:
            full = f"{module_of(star)}.{name.id}"
            doubt = None if star is self._stars[-1] else Doubt(name.id, full)
            found.insert(0, Reference(name, full, doubt, is_starred=True))
        return found

    def _of_binding(self, binding: Binding, depth: int) -> list[str]:
        node = binding.node
        statement = self._tree.parents[node]
        if isinstance(statement, ast.Import):
            return [node.name if node.asname else node.name.partition(".")[0]]
        if isinstance(statement, ast.ImportFrom):
            full = f"{module_of(statement)}.{node.name}"
            usual = CUSTOMARY.get(node.name, full)  # a repo's module may hand on what it has imported
            return [full] if usual.partition(".")[0] == full.partition(".")[0] else [full, usual]
        if isinstance(statement, ast.Assign) and depth < _DEEPEST_ALIAS:
            if literal(statement.value) is None:
                return []  # what stands in for an optional import has no attribute to read
            found = self.of(statement.value, depth + 1)
            names = [each.name for each in found]
            return names if found and not any(each.doubt or each.is_starred for each in found) else [*names, _UNKNOWN]
        return [_UNKNOWN]


def module_of(statement: ast.ImportFrom) -> str:
    """The module that a `from` names, with its leading dots."""
    return "." * statement.level + (statement.module or "")
